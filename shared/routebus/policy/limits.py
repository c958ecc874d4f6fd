"""Rate and concurrency limits that hold across executors.

A limit of N is N shared slots. A call takes a free one: for the whole period under a rate limit, and until
it ends under a concurrency limit. A crashed holder's slot comes free when its time is up.
"""

import time
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, suppress

from routebus.base.errors import BusyError, UnavailableError
from routebus.config.policy import Limit
from routebus.store.protocol import Slots
from routebus_contracts.base import digest
from routebus_contracts.callers import Caller

_RECHECK_SECONDS = 0.1


class LimitReachedError(BusyError):
    code = "rate_limited"


class Limiter:
    def __init__(self, slots: Slots) -> None:
        self._slots = slots
        self._taken_until: dict[str, dict[int, float]] = {}

    async def charge(self, limits: Iterable[Limit], caller: Caller, tools: Iterable[str]) -> None:
        """Count one call on each tool, or count none and raise."""
        taken: list[tuple[str, int, int]] = []
        try:
            for tool in tools:
                for number, limit, name in _applying(limits, caller, tool):
                    if limit.calls is None:
                        continue
                    name, until = f"rate-{name}", time.time() + limit.seconds
                    if not (slot := await self._take(name, limit.calls, until, remember=limit.seconds)):
                        wait = max(min(self._taken_until[name].values()) - time.time(), 0.1)
                        rate = f"{limit.calls} calls in {limit.seconds:g} s for each {limit.per}"
                        message = f"limit #{number} allows {rate}; try again in {wait:.1f} s"
                        raise LimitReachedError(message)
                    taken.append((name, *slot))
        except BaseException:
            await self._release(taken)
            raise

    @asynccontextmanager
    async def running(
        self, limits: Iterable[Limit], caller: Caller, tool: str, until: float
    ) -> AsyncIterator[None]:
        taken: list[tuple[str, int, int]] = []
        try:
            for number, limit, name in _applying(limits, caller, tool):
                if limit.concurrency is None:
                    continue
                name = f"busy-{name}"
                if not (slot := await self._take(name, limit.concurrency, until, remember=_RECHECK_SECONDS)):
                    message = f"limit #{number} allows {limit.concurrency} calls at once"
                    raise LimitReachedError(message)
                taken.append((name, *slot))
            yield
        finally:
            await self._release(taken)

    async def _take(self, name: str, count: int, until: float, remember: float) -> tuple[int, int] | None:
        # Remembering which slots are held makes a refusal cost no round trip.
        known = self._taken_until.setdefault(name, {})
        for number in range(count):
            now = time.time()
            if known.get(number, 0) > now:
                continue
            known[number] = now + _RECHECK_SECONDS
            hold = await self._slots.take(f"{name}.{number}", until)
            known[number] = min(hold.until, now + remember)
            if hold.ticket is not None:
                return number, hold.ticket
        return None

    async def _release(self, taken: Iterable[tuple[str, int, int]]) -> None:
        for name, number, ticket in taken:
            with suppress(UnavailableError):  # it frees itself in time
                await self._slots.release(ticket)
            self._taken_until[name].pop(number, None)


def _applying(limits: Iterable[Limit], caller: Caller, tool: str) -> Iterator[tuple[int, Limit, str]]:
    for number, limit in enumerate(limits, 1):
        for subject in limit.allowances(caller, tool):
            yield number, limit, digest([limit.model_dump(exclude_defaults=True), subject])[:32]
