"""One running copy of a service, as the roll call and monitoring see it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

from nats.aio.client import Client

from routebus.config.load import Config
from routebus_contracts.base import new_id
from routebus_contracts.discovery import Reach, ServiceStatus

VERSION = version("routebus")


@dataclass
class Service:
    name: str
    nc: Client
    config: Config
    backend: str | None = None
    id: str = ""
    details: dict[str, Any] = field(default_factory=dict)
    reach: Callable[[], Reach] | None = None

    def __post_init__(self) -> None:
        self.id = self.id or new_id(self.name)

    def status(self) -> ServiceStatus:
        reach = self.reach() if self.reach else None
        return ServiceStatus(
            service=self.name, id=self.id, version=VERSION, reach=reach, details=self.details
        )
