"""A client's part in getting an answer: fetching its parts, saying that it came, and calling it off."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from routebus.base.counts import count_down
from routebus.base.errors import RoutebusError, UnavailableError
from routebus_contracts.executions import Delivery, Execution

Ask = Callable[..., Awaitable[Delivery]]
"""Sends a `ResultRequest` with these fields."""

ERRAND_SECONDS = 5.0
_SETTLING_SECONDS = 0.1


class Courier:
    """Shared by all the views of one client."""

    def __init__(self) -> None:
        self._awaited: Counter[str] = Counter()
        self._errands: dict[asyncio.Task[None], Sequence[str]] = {}

    async def is_awaited(self, names: Sequence[str]) -> bool:
        """Whether someone here still waits for the same, so that this is no retry but a second call."""
        if not (self._awaited or self._errands):
            return False
        if any(self._awaited[name] for name in names):
            await asyncio.sleep(_SETTLING_SECONDS)  # a caller that has just hung up is being cancelled
        if errands := [task for task, about in self._errands.items() if any(name in about for name in names)]:
            await asyncio.wait(errands)
        return any(self._awaited[name] for name in names)

    @asynccontextmanager
    async def awaiting(self, names: Sequence[str]) -> AsyncIterator[bool]:
        """Yields `is_awaited`, as it was before."""
        before = await self.is_awaited(names)
        for name in names:
            self._awaited[name] += 1
        try:
            yield before
        finally:
            for name in names:
                count_down(self._awaited, name)

    async def hand_over(
        self, delivery: Delivery, ask: Ask, made_at: float, names: Sequence[str] = ()
    ) -> Execution:
        for index, count in enumerate(delivery.parts):
            if count:
                text = bytearray()
                for number in range(count):
                    text += (await ask(id=f"{delivery.id}-{index}", part=number)).part
                delivery.results[index].join(bytes(text))
        if delivery.receipt:
            # Not waited for: a caller that gave up meanwhile would be taken to have its answer.
            self.errand(_receipt(ask, delivery.id, made_at), names)
        return delivery.execution

    def errand(self, work: Coroutine[Any, Any, object], names: Sequence[str]) -> None:
        """Runs although its caller has gone. The next request with one of these names waits for it."""

        async def quietly() -> None:
            with suppress(RoutebusError):
                await work

        self._errands[task := asyncio.create_task(quietly())] = names
        task.add_done_callback(self._errands.pop)

    async def finish(self) -> None:
        await asyncio.gather(*self._errands, return_exceptions=True)


async def _receipt(ask: Ask, id: str, made_at: float) -> None:
    for _ in range(2):
        with suppress(UnavailableError):
            await ask(id=id, receipt=True, made_at=made_at, deadline=time.time() + ERRAND_SECONDS / 2)
            return
