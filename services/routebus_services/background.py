"""Work that a service repeats for as long as it runs."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import nats.errors

from routebus.base.errors import RoutebusError
from routebus.base.logs import log
from routebus.store.room import Room
from routebus_contracts.base import Json


@asynccontextmanager
async def repeating(action: Callable[[], Awaitable[object]], seconds: float) -> AsyncIterator[None]:
    """Call `action` again and again in the background; a failure only waits for the next turn."""
    leaving = False

    async def loop() -> None:
        while True:
            try:
                await action()
            except (RoutebusError, nats.errors.Error) as error:
                log.warning("background.failed", error=str(error))
            except Exception:
                log.exception("background.crashed")
            # Python 3.11's `wait_for`, which nats-py uses, drops a cancellation that comes with its result.
            if leaving:
                return
            await asyncio.sleep(seconds)

    task = asyncio.create_task(loop())
    try:
        yield
    finally:
        leaving = True
        task.cancel()
        await asyncio.wait([task])


@asynccontextmanager
async def watching(details: Json, room: Room) -> AsyncIterator[None]:
    """Keep up with how full the store is, and note it in the `details` that a service gives at roll calls."""

    async def look() -> None:
        await room.look()
        details["store"], details["store_detail"] = room.level

    await look()
    async with repeating(look, 1):
        yield
