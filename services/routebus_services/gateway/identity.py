"""Who a request is from."""

import hashlib
import re
from typing import get_args

from routebus.base.errors import ConfigError, RoutebusError
from routebus.config.gateway import Role
from routebus.config.load import Config
from routebus.config.secrets import reveal
from routebus_contracts.base import Message

_SECRET = re.compile(r"[!-~]{16,1024}")
_EVERY_ROLE: list[Role] = list(get_args(Role))


class UnauthorizedError(RoutebusError):
    code = "unauthorized"


class Identity(Message, kw_only=True):
    caller: str
    roles: list[Role]


def _digest(secret: str) -> bytes:
    """Tokens are looked up by digest, so the time that takes says nothing about them."""
    return hashlib.sha256(secret.encode()).digest()


class Identities:
    def __init__(self, config: Config) -> None:
        self._known: dict[bytes, Identity] = {}
        for token in config.gateway.tokens:
            if not _SECRET.fullmatch(secret := reveal(token.secret)):
                raise ConfigError(
                    f"the token {token.secret} must be 16 to 1,024 ASCII characters with no space; "
                    "make one with `openssl rand -hex 32`"
                )
            if _digest(secret) in self._known:
                raise ConfigError(f"the token {token.secret} is the same as another; each needs its own")
            roles = _EVERY_ROLE if "admin" in token.roles else token.roles
            self._known[_digest(secret)] = Identity(caller=token.caller, roles=roles)

    def of(self, authorization: str) -> Identity:
        if not self._known:
            raise UnauthorizedError("the gateway has no token to accept; add [[gateway.tokens]]")
        scheme, _, secret = authorization.partition(" ")
        if scheme.lower() != "bearer":
            raise UnauthorizedError("send a token, as `Authorization: Bearer TOKEN`")
        if identity := self._known.get(_digest(secret.strip())):
            return identity
        raise UnauthorizedError("this token is not one of the gateway's")
