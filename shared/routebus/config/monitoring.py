"""`[monitoring]`: where a service answers health checks and Prometheus."""

from pydantic import Field

from routebus.config.secrets import SecretRef
from routebus_contracts.base import StrictModel


class MonitoringConfig(StrictModel):
    """Off without `port`; 0 picks one. Beyond loopback, `/metrics` is served only for `token`."""

    host: str = Field(default="127.0.0.1", min_length=1)
    port: int | None = Field(default=None, ge=0, le=65_535)
    token: SecretRef | None = None
