import asyncio
import threading
import time
from datetime import UTC, datetime

import pytest

from routebus import RoutebusError
from routebus.bus.requests import roll_call
from routebus.bus.work import newest_letters
from routebus.execution.ledger import Claim, Job, Ledger
from routebus.store.kv import KVStore
from routebus.store.shelf import KVShelf
from routebus_contracts import codec, subjects
from routebus_contracts.executions import CallRequest, Work
from tests.support.bus import configured, eventually
from tests.support.http import Reply

WRITES = "[policy]\nallow_mutations = true\n"
ORDER = ("shop.createOrder", {"item": "bell"})


async def test_a_claim_whose_owner_died_ends_unknown_and_is_never_sent(bus, shop, tmp_path):
    await bus.start("executor", config=configured(tmp_path, WRITES))
    ledger, deadline = Ledger(KVStore(bus.nc, subjects.LEDGER_BUCKET), KVShelf(bus.nc)), time.time() + 60
    call = CallRequest(route=ORDER[0], arguments=ORDER[1])
    job = Job(id="exec-1", caller="anonymous", calls=[call], accepted_at=datetime.now(UTC), deadline=deadline)
    await ledger.create("job", job.id, job)
    await ledger.create("claim", job.call_id(0), Claim(lease_until=time.time() + 0.5))
    await bus.nc.jetstream().publish(subjects.WORK, codec.encode(Work(id=job.id, deadline=deadline)))
    (result,) = (await bus.client.result(job.id)).results
    assert (result.status, result.error.code, shop.requests) == ("unknown", "executor_lost", [])


async def test_redelivery_repeats_no_write(bus, shop, tmp_path):
    await bus.start("executor", "executor", config=configured(tmp_path, WRITES))
    execution, js = await bus.client.call(*ORDER), bus.nc.jetstream()
    for _ in range(5):
        await js.publish(subjects.WORK, codec.encode(Work(id=execution.id, deadline=time.time() + 60)))

    async def emptied():
        return (await js.stream_info(subjects.WORK_STREAM)).state.messages == 0

    await eventually(emptied)
    assert len(shop.orders) == 1


async def test_poison_goes_to_the_dead_letters(bus):
    assert await newest_letters(bus.nc, 5) == []
    await bus.start("executor")
    await bus.nc.jetstream().publish(subjects.WORK, b"not work")
    (letter,) = await eventually(lambda: newest_letters(bus.nc, 5))
    assert letter.body == "not work"
    assert (await bus.client.call("shop.listBikes")).results[0].status == "ok"


async def test_overload_is_busy_and_a_hanging_tool_starves_no_other(bus, shop, tmp_path):
    await bus.register(await shop.tool("depot"))
    await bus.start("executor", config=configured(tmp_path, "[executor]\nconcurrency = 4\nqueue = 12"))
    release = threading.Event()
    shop.reply(Reply(json=[], delay=release), path="/bikes")
    calls = [asyncio.create_task(bus.client.call("shop.listBikes")) for _ in range(30)]
    refused = await eventually(lambda: (done := [c for c in calls if c.done()]) and len(done) >= 24 and done)
    assert {call.exception().code for call in refused} == {"busy"}
    assert (await bus.client.call("depot.getBike", {"id": 7})).results[0].status == "ok"
    release.set()
    accepted = await asyncio.gather(*(call for call in calls if call not in refused))
    assert {execution.results[0].status for execution in accepted} == {"ok"}


async def test_planning_avoids_a_tool_whose_breaker_has_tripped(bus, shop, tmp_path):
    await bus.register(await shop.tool("depot"))
    text = f'[tools.shop]\nbase_url = "{shop.url}/broken"\n'
    text += "retries = 0\nbreaker_failures = 2\nbreaker_seconds = 600"
    await bus.start(config=configured(tmp_path, text))
    shop.reply(Reply(503), path="/broken/bikes")
    codes = [(await bus.client.call("shop.listBikes")).results[0].error.code for _ in range(3)]
    assert codes[-1] == "circuit_open" and len(shop.requests) == 2

    async def avoided():
        plan = await bus.client.plan("list the shop's bikes in stock", runnable=True)
        return {candidate.route.partition(".")[0] for candidate in plan.candidates} == {"depot"}

    await eventually(avoided)


async def test_a_response_above_the_limit_is_refused_by_name(bus, shop, tmp_path, monkeypatch):
    monkeypatch.setattr("routebus.execution.executor._MAX_RESULT_BYTES", 1_000_000)
    await bus.start("executor", config=configured(tmp_path, WRITES))
    for size, status in ((900_000, "ok"), (2_000_000, "failed")):
        shop.reply(Reply(json={"id": 7, "name": "x" * size}), path="/bikes/7")
        (result,) = (await bus.client.call("shop.getBike", {"id": 7})).results
        assert result.status == status
        assert len(result.data["name"]) == size if status == "ok" else result.error.code == "too_large"
    assert (await bus.client.call("shop.getBike", {"id": 7}, fields=["id"])).results[0].data == {"id": 7}
    shop.reply(Reply(json="x" * 2_000_000), path="/orders")
    (write,) = (await bus.client.call(*ORDER)).results
    assert (write.status, write.data, write.error.code) == ("ok", None, "too_large")


async def test_a_draining_executor_finishes_its_write(bus, shop, tmp_path):
    await bus.start("executor", config=configured(tmp_path, WRITES))
    release = threading.Event()
    shop.reply(Reply(json={"n": 1}, delay=release), path="/orders")
    call = asyncio.create_task(bus.client.call(*ORDER))
    await eventually(lambda: shop.orders)
    stopping = asyncio.create_task(bus.stop())
    await asyncio.sleep(0.3)
    assert not stopping.done()
    release.set()
    assert (await call).results[0].data == {"n": 1}
    await stopping


async def test_a_call_that_outlasts_its_caller_can_be_fetched(bus, shop, tmp_path):
    await bus.start("executor", config=configured(tmp_path, WRITES))
    release, hasty = threading.Event(), bus.client.as_caller("anonymous")
    shop.reply(Reply(json={"n": 1}, delay=release), path="/orders")
    hasty.timeout = 2
    with pytest.raises(RoutebusError, match=r"routebus result exec-|idempotency key k"):
        await hasty.call(*ORDER, idempotency_key="k")
    release.set()
    assert (await bus.client.call(*ORDER, idempotency_key="k")).results[0].data == {"n": 1}
    assert len(shop.orders) == 1


async def test_policy_reloads_and_a_bad_file_changes_nothing(bus, tmp_path):
    await bus.start("executor", config=configured(tmp_path, "[policy]"))
    denied = await bus.client.call(*ORDER)
    (tmp_path / "routebus.toml").write_text(WRITES)

    async def allowed():
        return (await bus.client.explain(*ORDER)).effect == "allow"

    async def complaint():
        return any(status.details.get("policy_error") for status in await roll_call(bus.nc, 0.2))

    await eventually(allowed)
    (tmp_path / "routebus.toml").write_text("[policy]\nallow_mutation = false")
    await eventually(complaint)
    done = await bus.client.call(*ORDER)
    assert (denied.results[0].status, done.results[0].status) == ("denied", "ok")
    before, after = [(await bus.events(execution.id))[0].policy_version for execution in (denied, done)]
    assert before != after and (await bus.events(after))[0].content == {"policy": {"allow_mutations": True}}


async def test_a_call_that_crashes_the_executor_ends_and_says_so(bus, shop, tmp_path, monkeypatch):
    monkeypatch.setattr("routebus.bus.work._POLL_SECONDS", 0.05)
    monkeypatch.setattr("routebus.execution.executor.prepare", None)
    await bus.start("executor", config=configured(tmp_path, WRITES))
    (result,) = (await bus.client.call(*ORDER)).results
    assert (result.status, result.error.code, shop.orders) == ("not_sent", "executor_crashed", [])
    assert "TypeError" in (await eventually(lambda: newest_letters(bus.nc, 5)))[0].reason
