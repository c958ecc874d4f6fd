"""Whether this gateway can serve."""

import asyncio
import time
from contextlib import suppress

import nats.errors
from nats.aio.client import Client
from starlette.requests import Request
from starlette.responses import Response

from routebus.bus.presence import roll_call
from routebus_contracts.discovery import ServiceStatus
from routebus_services.gateway.responses import json_response

_NEEDED = ("planner", "executor")
_FRESH_SECONDS = 1


async def alive(_: Request) -> Response:
    return json_response({"alive": True})


def _absent(found: list[ServiceStatus]) -> list[str]:
    return [name for name in _NEEDED if all(status.service != name for status in found)]


class Readiness:
    """Anyone may ask, so the bus is asked at most once a second."""

    def __init__(self, nc: Client) -> None:
        self._nc, self._lock = nc, asyncio.Lock()
        self._missing: list[str] = []
        self._stale_at = 0.0

    async def respond(self, _: Request) -> Response:
        async with self._lock:
            if time.monotonic() >= self._stale_at:
                self._missing = await self._look()
                self._stale_at = time.monotonic() + _FRESH_SECONDS
        return json_response(
            {"ready": not self._missing, "missing": self._missing}, 503 if self._missing else 200
        )

    async def _look(self) -> list[str]:
        with suppress(nats.errors.Error):
            if self._nc.is_connected:
                return _absent(await roll_call(self._nc, 0.8, lambda found: not _absent(found)))
        return ["nats"]
