"""Reads that pass through an executor with no job: what they must still keep."""

import asyncio
import threading
import time

import pytest

from routebus import RoutebusError
from routebus.bus import requests
from routebus.execution import passing
from routebus_contracts import subjects
from routebus_contracts.executions import CallRequest, Delivery, ExecutionRequest
from tests.support.bus import configured, eventually
from tests.support.http import Reply

BIKE = ("shop.getBike", {"id": 7})


async def stored(bus, stream):
    return (await bus.nc.jetstream().stream_info(stream)).state.last_seq


async def kinds(bus, id):
    return [type(event).__name__ for event in await bus.events(id)]


async def send(bus, route, arguments, **fields):
    call = CallRequest(route=route, arguments=arguments)
    request = ExecutionRequest(calls=[call], idempotency_key="k", keyless=True, whole=True, **fields)
    return await requests.request(
        bus.nc, subjects.request("exec", "anonymous"), request, Delivery, service="executor", wait=30
    )


async def test_a_read_is_audited_and_can_be_fetched_by_its_caller_alone(bus):
    await bus.start("executor", "executor")
    execution = await bus.client.call(*BIKE)
    assert execution.results[0].status == "ok" and await kinds(bus, execution.id) == ["Checked", "Finished"]
    assert [await stored(bus, name) for name in (subjects.WORK_STREAM, f"KV_{subjects.LEDGER_BUCKET}")] == [
        0,
        0,
    ]
    assert [await bus.client.result(execution.id) for _ in range(4)] == [execution] * 4
    with pytest.raises(RoutebusError, match="has no execution"):
        await bus.client.as_caller("other").result(execution.id)


async def test_a_slow_read_is_made_once_however_often_its_client_asks(bus, shop, monkeypatch):
    monkeypatch.setattr(requests, "_RESEND_SECONDS", 0.5)
    await bus.start("executor", "executor")
    shop.reply(Reply(json=[], delay=(release := threading.Event())), path="/bikes")
    calling = asyncio.create_task(bus.client.call("shop.listBikes"))
    await eventually(lambda: shop.requests)
    assert await stored(bus, subjects.AUDIT_STREAM) >= 2, "the policy and the ruling come first"
    await asyncio.sleep(2.5)
    release.set()
    execution = await calling
    assert (execution.results[0].status, len(shop.requests)) == ("ok", 1)
    assert await kinds(bus, execution.id) == ["Checked", "Finished"]


async def test_a_read_whose_executor_died_is_made_by_another(bus, shop, monkeypatch):
    async def die(self, job, read, until):
        read.close()
        await self._shelf.put(f"reading.{job.id}", passing.to_json(passing.Passed(job=job)), 1)
        raise passing.in_progress(job)

    monkeypatch.setattr(passing.PassingReads, "run", die)
    await bus.start("executor")
    assert ((await bus.client.call(*BIKE)).results[0].status, len(shop.requests)) == ("ok", 1)


async def test_a_read_cannot_take_the_id_of_a_write(bus, tmp_path):
    await bus.start("executor", config=configured(tmp_path, "[policy]\nallow_mutations = true"))
    write = await send(bus, "shop.createOrder", {"item": "bell"}, deadline=time.time() + 30)
    assert (await send(bus, *BIKE)).id != write.id
    assert await kinds(bus, write.id) == ["Checked", "Finished"]


@pytest.mark.parametrize(("effect", "status"), [("deny", "denied"), ("require_approval", "pending_approval")])
async def test_policy_stops_it_and_counts_it_once(bus, shop, tmp_path, effect, status):
    text = f'[[policy.rules]]\neffect = "{effect}"\noperation = "shop.listBikes"\n'
    await bus.start(
        "executor",
        config=configured(tmp_path, f"{text}[[policy.limits]]\nper = 'caller'\ncalls = 2\nseconds = 600"),
    )
    stopped = await bus.client.call("shop.listBikes")
    assert (stopped.results[0].status, shop.requests) == (status, [])
    assert (await kinds(bus, stopped.id)).count("Checked") == 1
    assert (await bus.client.call(*BIKE)).results[0].status == "ok"
    with pytest.raises(RoutebusError, match="allows 2 calls"):
        await bus.client.call(*BIKE)


async def test_a_read_goes_by_a_change_that_was_committed_just_before_it(bus, shop):
    await bus.start("executor")
    tool = await shop.tool()
    for round in range(10):
        tool.endpoint("getBike").path = f"/v{round}/bikes/{{id}}"
        version = await bus.register(tool)
        checked, _ = await bus.events((await bus.client.call(*BIKE)).id)
        assert (shop.requests.pop().target, shop.requests) == (f"/v{round}/bikes/7", [])
        assert checked.registry_version == version
    tool.endpoint("getBike").method, tool.endpoint("getBike").read_only = "DELETE", False
    await bus.register(tool)
    assert (await bus.client.call(*BIKE)).results[0].status != "ok"
    await bus.register(await shop.tool())
    assert (await bus.client.call(*BIKE)).results[0].status == "ok" and shop.requests.pop().method == "GET"
    await bus.registry.remove(["shop"])
    assert ((await bus.client.call(*BIKE)).results[0].status, shop.requests) == ("not_sent", [])


async def test_an_executor_that_stops_stores_what_it_has_just_read(bus, monkeypatch):
    monkeypatch.setattr(passing, "_BEHIND_SECONDS", 1)
    await bus.start("executor")
    executions = await asyncio.gather(*(bus.client.call(*BIKE) for _ in range(8)))
    await bus.stop()
    await bus.start("executor")
    assert [await bus.client.result(each.id) for each in executions] == executions
