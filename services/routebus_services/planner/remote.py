"""The planner's view of the other services."""

import time
from collections.abc import Sequence
from contextlib import suppress

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg

from routebus.base.errors import UnavailableError
from routebus.base.logs import request_id
from routebus.bus.decisions import RemoteBackend
from routebus.bus.requests import request as ask
from routebus.bus.requests import roll_call
from routebus.planning.drivers import Analyzing, Deciding
from routebus_contracts import codec, subjects
from routebus_contracts.analysis import AnalysisRequest, QueryIntent
from routebus_contracts.base import Json
from routebus_contracts.discovery import Reach, Searched, ServiceStatus
from routebus_contracts.plans import PlanRequest

_MARGIN = 0.1
"""Seconds kept back from a deadline, to fall back and store the plan."""

_PRESENT_FOR = 3.5


def remote_analyzer(nc: Client, timeout: float) -> Analyzing:
    async def analyze(request: PlanRequest, shortlist: Sequence[Json]) -> QueryIntent:
        wait = min(timeout, request.deadline - time.time()) if request.deadline else timeout
        asked = AnalysisRequest(request=request, shortlist=list(shortlist), plan_id=request_id.get() or None)
        return await ask(nc, subjects.ANALYZE, asked, QueryIntent, service="analyzer", wait=wait)

    return analyze


def within_deadline(backend: RemoteBackend) -> Deciding:
    return lambda request, deadline: backend.decide(request, deadline and deadline - _MARGIN)


class Executors:
    """What the executors that are up say they can reach."""

    def __init__(self, nc: Client) -> None:
        self._nc = nc
        self._heard: dict[str, tuple[float, Reach]] = {}

    async def listen(self) -> None:
        async def hear(message: Msg) -> None:
            with suppress(codec.CodecError):
                self._note(codec.decode(message.data, ServiceStatus))

        await self._nc.subscribe(subjects.STATUS, cb=hear)

    async def tell(self, search: Searched) -> None:
        """Sent before the plan's reply, so that it reaches each executor before the caller's call does."""
        with suppress(nats.errors.Error):
            await self._nc.publish(subjects.SEARCHED, codec.encode(search))

    async def reach(self) -> Reach:
        if not self._present():
            for status in await roll_call(self._nc, 1, lambda found: any(s.reach for s in found)):
                self._note(status)
        if not (present := self._present()):
            raise UnavailableError("no executor is running; start one with `routebus serve executor`")
        # Any executor may take the call, so replicas are meant to share one configuration.
        return Reach(
            declared=sorted({tool for reach in present for tool in reach.declared}),
            allowed_hosts=sorted({host for reach in present for host in reach.allowed_hosts}),
            tripped=sorted({tool for reach in present for tool in reach.tripped}),
        )

    def _note(self, status: ServiceStatus) -> None:
        if status.reach is None:
            self._heard.pop(status.id, None)
        else:
            self._heard[status.id] = time.monotonic(), status.reach
        self._present()

    def _present(self) -> list[Reach]:
        since = time.monotonic() - _PRESENT_FOR
        self._heard = {id: heard for id, heard in self._heard.items() if heard[0] > since}
        return [reach for _, reach in self._heard.values()]
