import asyncio
from contextlib import suppress

from routebus_services.background import repeating


async def test_leaving_ends_the_work_even_if_a_turn_swallows_the_cancellation():
    started, turns = asyncio.Event(), []

    async def turn():
        turns.append(asyncio.current_task())
        started.set()
        if len(turns) == 1:
            with suppress(asyncio.CancelledError):
                await asyncio.Event().wait()

    async with asyncio.timeout(10), repeating(turn, 0.01):
        await started.wait()
    assert [task.done() for task in turns] == [True]
