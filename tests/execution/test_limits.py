import asyncio
import threading

import pytest

from routebus import RoutebusError
from tests.support.bus import eventually
from tests.support.http import Reply


async def start_twice(world, text):
    """On the bus, with a second executor."""
    client = await world.start(text)
    if world.nats_server:
        await world.bus.start("executor")
    return client


@pytest.mark.parametrize(("per", "allowed"), [("caller", 10), ("tool", 5)])
async def test_a_rate_holds_across_executors(world, shop, per, allowed):
    client = await start_twice(world, f'[[policy.limits]]\nper = "{per}"\ncalls = 5\nseconds = 3600')
    calls = [client.as_caller(name).call("shop.listBikes") for name in "ab" for _ in range(12)]
    refusals = [
        e for e in await asyncio.gather(*calls, return_exceptions=True) if isinstance(e, RoutebusError)
    ]
    assert len(shop.requests) == allowed and len(refusals) == 24 - allowed
    assert all(error.code == "rate_limited" and "5 calls in 3600 s" in str(error) for error in refusals)


async def test_a_rate_frees_itself_and_a_refusal_keeps_the_key(world):
    client = await world.start('[[policy.limits]]\nper = "tool"\ncalls = 1\nseconds = 1')

    async def admitted():
        try:
            return await client.call("shop.listBikes", idempotency_key="k")
        except RoutebusError as error:
            assert error.code == "rate_limited"

    await client.call("shop.listBikes")
    assert (await eventually(admitted)).results[0].status == "ok"


async def test_waiting_for_a_slot_repeats_no_event(world, shop):
    client = await world.start(
        '[[policy.limits]]\nper = "tool"\nconcurrency = 1\n'
        '[[policy.rules]]\neffect = "require_approval"\nread_only = false'
    )
    release = threading.Event()
    shop.reply(Reply(json=[], delay=release), path="/bikes")
    parked = await client.call("shop.createOrder", {"item": "bell"})
    holder = asyncio.create_task(client.call("shop.listBikes"))
    await eventually(lambda: shop.requests)
    approving = asyncio.create_task(client.approve(parked.results[0].approval_id))
    await asyncio.sleep(0.7)  # room for several tries
    release.set()
    await asyncio.gather(holder, approving)
    assert [getattr(event, "state", None) for event in await world.events(parked.id)].count("approved") == 1


async def test_concurrency_holds_across_executors(world, shop):
    client = await start_twice(world, '[[policy.limits]]\nper = "tool"\nconcurrency = 2')
    release = threading.Event()
    shop.reply(Reply(json=[], delay=release), path="/bikes")
    calls = asyncio.gather(*(client.call("shop.listBikes") for _ in range(6)))
    await eventually(lambda: len(shop.requests) >= 2)
    await asyncio.sleep(0.7)  # room for a third to arrive, if it could
    assert len(shop.requests) == 2
    release.set()
    assert [execution.results[0].status for execution in await calls] == ["ok"] * 6
