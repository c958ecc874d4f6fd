"""`[executor]`, `[bus]` and `[monitoring]`: how the services run."""

from typing import Self

from pydantic import Field, model_validator

from routebus.config.secrets import ConfigPath, SecretRef
from routebus_contracts.strict import StrictModel


class ExecutorConfig(StrictModel):
    """`strict` fails a response that strays from its schema. `queue` bounds calls accepted but not begun.

    `owner` is the one named caller that may approve its own calls; `routebus up` sets it.
    It also sets `registry_login`, the server as a user who may register what MCP servers change.
    """

    owner: str | None = None
    registry_login: str | None = None
    concurrency: int = Field(default=64, ge=1, le=10_000)
    queue: int = Field(default=1_000, ge=1)
    strict: bool = False
    approval_seconds: float = Field(default=86_400, gt=0)
    result_seconds: float = Field(default=3_600, ge=1)
    retention_days: float = Field(default=7, ge=1)

    @model_validator(mode="after")
    def _claims_outlast_approvals(self) -> Self:
        if self.approval_seconds * 2 > self.retention_days * 86_400:
            raise ValueError("retention_days must be at least twice approval_seconds")
        return self


class BusConfig(StrictModel):
    """`replicas` applies when a stream is first created. `max_bytes` bounds all streams together.

    `store_dir` is a folder on the disk that NATS stores on; `routebus up` and Compose set it.
    """

    replicas: int = Field(default=1, ge=1, le=5)
    max_bytes: int | None = Field(default=None, ge=2**20)
    store_dir: ConfigPath | None = None


class MonitoringConfig(StrictModel):
    """Off without `port`; 0 picks one. Beyond loopback, `/metrics` is served only for `token`."""

    host: str = Field(default="127.0.0.1", min_length=1)
    port: int | None = Field(default=None, ge=0, le=65_535)
    token: SecretRef | None = None
