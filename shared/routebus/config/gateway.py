"""`[gateway]`: where the HTTP API listens, and who may use it."""

from contextlib import suppress
from ipaddress import ip_address
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, ValidationError, model_validator

from routebus.base.errors import ConfigError
from routebus.config.secrets import SecretRef
from routebus_contracts import subjects
from routebus_contracts.base import StrictModel

DEFAULT_PORT = 4280

Role = Literal["approver", "admin"]
_HostName = Annotated[str, StringConstraints(to_lower=True, pattern=r"^[A-Za-z0-9_.-]+$")]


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


class GatewayConfig(StrictModel):
    """Without `port`: `DEFAULT_PORT`, or a free one if that is taken. `names` are its DNS names."""

    host: str = Field(default="127.0.0.1", min_length=1)
    port: int | None = Field(default=None, ge=0, le=65_535)
    names: list[_HostName] = []
    tokens: list[Token] = []
    timeout: float = Field(default=60, gt=0, le=3_600)
    max_request_bytes: int = Field(default=1024 * 1024, ge=1_024)

    @model_validator(mode="after")
    def _strangers_need_tokens(self) -> Self:
        if not self.tokens and (self.names or not is_loopback(self.host)):
            raise ValueError("to be reached from beyond loopback, the gateway needs [[gateway.tokens]]")
        return self

    def listen_on(self, host: str | None, port: int | None) -> None:
        """Apply command-line options."""
        try:
            self.host = host or self.host
        except ValidationError as error:
            raise ConfigError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
        self.port = self.port if port is None else port
