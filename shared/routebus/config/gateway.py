"""`[gateway]`: where the HTTP API listens, and who may use it."""

from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, StringConstraints, ValidationError, model_validator

from routebus.base.errors import ConfigError
from routebus.config.groups import CallerPattern
from routebus.config.secrets import SecretRef
from routebus.config.tools import HttpUrl
from routebus_contracts import subjects
from routebus_contracts.strict import StrictModel

DEFAULT_PORT = 4280

Role = Literal["approver", "admin"]
_HostName = Annotated[str, StringConstraints(to_lower=True, pattern=r"^[A-Za-z0-9_.-]+$")]


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def _caller(name: str) -> str:
    if name == subjects.ANONYMOUS:
        raise ValueError(f"must not be {name}, which may approve its own calls")
    return subjects.token(name)


class Token(StrictModel):
    caller: Annotated[str, AfterValidator(_caller)]
    secret: SecretRef
    roles: list[Role] = []


def is_protected(url: str) -> bool:
    parts = urlsplit(url)
    return parts.scheme == "https" or (parts.scheme == "http" and is_loopback(parts.hostname or ""))


def _protected(url: str) -> str:
    if not is_protected(url):
        raise ValueError("must start with https://, unless it is on loopback")
    return url


class OidcConfig(StrictModel):
    """A claim may be a dotted path. `approvers` and `admins` give those roles by caller or group."""

    issuer: Annotated[HttpUrl, AfterValidator(_protected)]
    audience: str = Field(min_length=1)
    scopes: list[Annotated[str, StringConstraints(pattern=r"^[!#-\[\]-~]+$")]] = []
    caller_claim: str = "sub"
    groups_claim: str = "groups"
    roles_claim: str = "roles"
    approvers: list[CallerPattern] = []
    admins: list[CallerPattern] = []
    client_id: str = "routebus-console"
    client_secret: SecretRef | None = None


class GatewayConfig(StrictModel):
    """Without `port`: `DEFAULT_PORT`, or a free one if that is taken.

    `names` are its DNS names, and `url` is the address at which people open it.
    """

    host: str = Field(default="127.0.0.1", min_length=1)
    port: int | None = Field(default=None, ge=0, le=65_535)
    names: list[_HostName] = []
    url: HttpUrl | None = None
    tokens: list[Token] = []
    oidc: OidcConfig | None = None
    timeout: float = Field(default=60, gt=0, le=3_600)
    max_request_bytes: int = Field(default=1024 * 1024, ge=1_024)

    @model_validator(mode="after")
    def _strangers_need_tokens(self) -> Self:
        if not (self.tokens or self.oidc) and (self.names or not is_loopback(self.host)):
            raise ValueError(
                "to be reached from beyond loopback, the gateway needs [[gateway.tokens]] or [gateway.oidc]"
            )
        return self

    @property
    def public_url(self) -> str | None:
        """`url`, or else the site of an audience that is the MCP endpoint's address."""
        audience = self.oidc.audience if self.oidc else ""
        if not self.url and audience.startswith(("https://", "http://")):
            return "{0.scheme}://{0.netloc}".format(urlsplit(audience))
        return self.url and self.url.rstrip("/")

    @property
    def console_url(self) -> str:
        """Where a link to the console leads."""
        host = self.names[0] if self.names else "127.0.0.1" if self.host in ("0.0.0.0", "::") else self.host
        return self.public_url or f"http://{f'[{host}]' if ':' in host else host}:{self.port or DEFAULT_PORT}"

    def listen_on(self, host: str | None, port: int | None) -> None:
        """Apply command-line options."""
        try:
            self.host = host or self.host
        except ValidationError as error:
            raise ConfigError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
        self.port = self.port if port is None else port
