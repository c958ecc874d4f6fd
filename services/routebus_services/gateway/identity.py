"""Who a request is from: one of the gateway's tokens, or one that the identity provider signed."""

import hashlib
import re
from typing import get_args

import msgspec

from routebus.base.errors import ConfigError, ForbiddenError
from routebus.config.gateway import OidcConfig, Role
from routebus.config.load import Config
from routebus.config.rules import argument_at
from routebus.config.secrets import reveal
from routebus.policy.reload import LivePolicy
from routebus_contracts.base import Json
from routebus_contracts.callers import GROUP, Caller
from routebus_contracts.subjects import ANONYMOUS, OWNER
from routebus_services.gateway.provider import Provider, UnauthorizedError

_SECRET = re.compile(r"[!-~]{16,1024}")
_EVERY_ROLE: list[Role] = list(get_args(Role))


class ScopeError(ForbiddenError):
    code = "insufficient_scope"


class Identity(msgspec.Struct, frozen=True):
    """The token stops here: only `caller` goes on to the bus."""

    caller: Caller
    roles: list[Role]


def _identity(name: str, groups: tuple[str, ...], roles: list[Role]) -> Identity:
    admin = "admin" in roles
    return Identity(Caller(name, groups, admin), _EVERY_ROLE if admin else roles)


def _digest(secret: str) -> bytes:
    """Tokens are looked up by digest, so the time that takes says nothing about them."""
    return hashlib.sha256(secret.encode()).digest()


class Identities:
    def __init__(self, config: Config) -> None:
        self._oidc, self.policy = config.gateway.oidc, LivePolicy(config)
        self._reserved = {ANONYMOUS, OWNER, config.executor.owner}
        self.provider = self._oidc and Provider(self._oidc)
        self._known: dict[bytes, Identity] = {}
        for token in config.gateway.tokens:
            if not _SECRET.fullmatch(secret := reveal(token.secret)):
                raise ConfigError(
                    f"the token {token.secret} must be 16 to 1,024 ASCII characters with no space; "
                    "make one with `openssl rand -hex 32`"
                )
            if _digest(secret) in self._known:
                raise ConfigError(f"the token {token.secret} is the same as another; each needs its own")
            self._known[_digest(secret)] = _identity(token.caller, (), token.roles)

    async def of(self, authorization: str) -> Identity:
        if not (self._known or self.provider):
            raise UnauthorizedError(
                "the gateway has no token to accept; add [[gateway.tokens]] or [gateway.oidc]"
            )
        scheme, _, secret = authorization.partition(" ")
        if scheme.lower() != "bearer":
            raise UnauthorizedError("send a token, as `Authorization: Bearer TOKEN`")
        if identity := self._known.get(_digest(secret.strip())):
            return identity
        if not (self._oidc and self.provider):
            raise UnauthorizedError("this token is not one of the gateway's")
        return self._claimed(await self.provider.claims(secret.strip()), self._oidc)

    def _claimed(self, claims: Json, oidc: OidcConfig) -> Identity:
        granted = {s for name in ("scope", "scp") for text in _texts(claims, name) for s in text.split()}
        if lacking := [scope for scope in oidc.scopes if scope not in granted]:
            raise ScopeError(f"this token lacks the scope {' '.join(lacking)}")
        caller = self._caller(claims, oidc)
        named, authority = _texts(claims, oidc.roles_claim), self.policy.current
        holders = {"approver": oidc.approvers, "admin": oidc.admins}
        roles = [role for role in _EVERY_ROLE if role in named or authority.among(holders[role], caller)]
        return _identity(caller.name, caller.groups, roles)

    def _caller(self, claims: Json, oidc: OidcConfig) -> Caller:
        name = argument_at(claims, oidc.caller_claim)
        if not isinstance(name, str) or not name.strip() or not name.isprintable():
            raise UnauthorizedError(f"this token has no name in its {oidc.caller_claim} claim")
        if name in self._reserved or name.startswith(GROUP):
            raise ForbiddenError(
                f"the name {name[:100]} is reserved, and the identity provider cannot give it"
            )
        if oidc.caller_claim == "email" and claims.get("email_verified") in (False, "false"):
            raise ForbiddenError("the identity provider has not verified this email address")
        # Without its groups, a caller would slip past every rule that denies one of them.
        if argument_at(claims, f"_claim_names.{oidc.groups_claim}") or claims.get("hasgroups"):
            raise ForbiddenError("this token leaves its groups out; have the identity provider send fewer")
        try:
            return msgspec.convert({"name": name, "groups": _texts(claims, oidc.groups_claim)}, Caller)
        except msgspec.ValidationError as error:
            raise ForbiddenError(f"this token's name or groups are beyond the limits: {error}") from None


def _texts(claims: Json, name: str) -> list[str]:
    value = argument_at(claims, name)
    values = value if isinstance(value, list) else [] if value is None else [value]
    if not all(isinstance(text, str) for text in values):
        raise UnauthorizedError(f"this token's {name} claim is neither a text nor a list of texts")
    return sorted({str(text) for text in values if text})
