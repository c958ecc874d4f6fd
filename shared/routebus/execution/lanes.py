"""Sharing an executor among tools, so that slow ones hold up no other."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from contextvars import ContextVar

from routebus.base.counts import count_down

_held: ContextVar[frozenset[str]] = ContextVar("routebus_lanes", default=frozenset())


class LaneTaken(Exception):
    """The call must wait its turn on this tool."""

    def __init__(self, tool: str) -> None:
        self.tool = tool


class Lanes:
    """A tool may have half of `concurrency`, and a sixteenth even when others have taken all of it.

    `connections` gives a tool's own bound. Calls wait here and not there, since here none is claimed yet.
    """

    def __init__(self, concurrency: int, connections: Callable[[str], int]) -> None:
        self._concurrency, self._connections = concurrency, connections
        self._running: Counter[str] = Counter()
        self._waiting: dict[str, deque[asyncio.Future[bool]]] = {}
        self.occupied = 0
        """The calls that are running or waiting."""
        self.closed = False

    @asynccontextmanager
    async def turn(self, tool: str, give_up: float = 0) -> AsyncIterator[None]:
        """Raises `LaneTaken` if there is no room by `give_up`. A task that has its turn keeps it."""
        if tool in _held.get():
            yield
            return
        self.occupied += 1
        try:
            await self._enter(tool, give_up)
            previous = _held.set(_held.get() | {tool})
            try:
                yield
            finally:
                _held.reset(previous)
                self._leave(tool)
        finally:
            self.occupied -= 1

    def close(self) -> None:
        """Let nobody wait any more."""
        self.closed = True
        for queue in self._waiting.values():
            while queue:
                queue.popleft().set_result(False)
        self._waiting.clear()

    def _has_room(self, tool: str) -> bool:
        running = self._running[tool]
        if running >= min(max(self._concurrency // 2, 1), self._connections(tool)):
            return False
        return running < max(self._concurrency // 16, 1) or self._running.total() < self._concurrency

    async def _enter(self, tool: str, give_up: float) -> None:
        if tool not in self._waiting and self._has_room(tool):
            self._running[tool] += 1
            return
        if self.closed or (seconds := give_up - time.time()) <= 0:
            raise LaneTaken(tool)
        self._waiting.setdefault(tool, deque()).append(called := asyncio.get_running_loop().create_future())
        try:
            await asyncio.wait([called], timeout=seconds)
        except asyncio.CancelledError:
            if called.done() and called.result():
                self._leave(tool)
            raise
        finally:
            if not called.done():
                self._waiting[tool].remove(called)
                if not self._waiting[tool]:
                    del self._waiting[tool]
        if not (called.done() and called.result()):
            raise LaneTaken(tool)

    def _leave(self, tool: str) -> None:
        count_down(self._running, tool)
        for name in sorted(self._waiting, key=self._running.__getitem__):
            queue = self._waiting[name]
            while queue and self._has_room(name):
                self._running[name] += 1
                queue.popleft().set_result(True)
            if not queue:
                del self._waiting[name]
