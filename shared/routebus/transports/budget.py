"""Bounding the memory that large responses take: only a few are read and handled at a time."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass

SMALL_BYTES = 2**20
LARGE_AT_ONCE = 2


@dataclass
class _Share:
    large: asyncio.Semaphore
    taken: bool = False
    over: bool = False


_share: ContextVar[_Share | None] = ContextVar("routebus_budget", default=None)


class Budget:
    def __init__(self) -> None:
        self._large = asyncio.Semaphore(LARGE_AT_ONCE)

    @asynccontextmanager
    async def share(self) -> AsyncIterator[None]:
        """Around one call, until its response has been let go."""
        previous = _share.set(share := _Share(self._large))
        try:
            yield
        finally:
            _share.reset(previous)
            share.over = True
            if share.taken:
                self._large.release()


async def afford(size: int) -> None:
    """Call while reading a response. Past a small size, the rest waits in the tool's socket for its turn."""
    # A session's tasks keep the context of the call that opened it, long after that call is over.
    if size > SMALL_BYTES and (share := _share.get()) and not (share.taken or share.over):
        await share.large.acquire()
        if share.taken or share.over:
            share.large.release()
        else:
            share.taken = True
