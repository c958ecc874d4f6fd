"""A write is sent once, whatever its caller does, and the ledger keeps no more than it needs."""

import asyncio
import sqlite3
import subprocess
import threading
from contextlib import closing

import pytest

from routebus.base.errors import ConflictError, NotFoundError
from routebus.execution import passing
from routebus.execution.attempt import NotYet
from routebus.execution.executor import Executor
from routebus.journal.log import Capacity
from routebus.journal.store import full
from routebus.store.kv import bucket_retention
from routebus_contracts.events import ApprovalChanged
from routebus_contracts.subjects import LEDGER_BUCKET
from tests.support.bus import eventually
from tests.support.http import Reply

WRITES = "[policy]\nallow_mutations = true\n"
APPROVED = '[[policy.rules]]\neffect = "require_approval"\noperation = "shop.createOrder"\n'
ORDER = ("shop.createOrder", {"item": "bell"})
SECRET, TOKEN = "Xk29zebraQuartz", "Vb71otterGarnet"


def held_up(shop):
    shop.reply(
        Reply(json={"n": 1}, delay=(release := threading.Event())), Reply(json={"n": 2}), path="/orders"
    )
    return release


async def give_up(asking, shop):
    task = asyncio.create_task(asking)
    await eventually(lambda: shop.orders or (task.done() and task.result()))
    task.cancel()
    await asyncio.wait([task])


@pytest.mark.parametrize("way", ["call", "run"])
async def test_a_retry_gets_the_answer_that_was_missed_and_the_next_is_a_new_call(world, shop, way):
    client, release = await world.start(WRITES), held_up(shop)

    async def order(client=client):
        if way == "call":
            return await client.call(*ORDER)
        return (await client.run("create an order", arguments=ORDER[1]))[1]

    await give_up(order(), shop)
    release.set()
    assert not (await order(client.as_caller("other"))).repeated
    retry = await order()
    assert (retry.repeated, retry.results[0].data, len(shop.orders)) == (True, {"n": 1}, 2)
    assert "nothing more was sent" in retry.results[0].warnings[-1]
    assert not (await order()).repeated and len(shop.orders) == 3


async def test_identical_calls_that_are_all_awaited_are_all_sent(world, shop):
    client = await world.start(WRITES)
    executions = await asyncio.gather(*(client.call(*ORDER) for _ in range(3)))
    assert len(shop.orders) == 3 and not any(execution.repeated for execution in executions)


@pytest.mark.parametrize("key", [None, "k"])
async def test_a_call_cancelled_while_it_waits_is_not_sent_and_can_be_made_again(world, shop, key):
    client = await world.start(f"{WRITES}[executor]\nconcurrency = 2")
    release = held_up(shop)
    first = asyncio.create_task(client.call("shop.createOrder", {"item": "first"}))
    await eventually(lambda: shop.orders)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(client.call(*ORDER, idempotency_key=key), 0.3)

    async def withdrawn():
        return any(getattr(e, "error", None) and e.error.code == "cancelled" for e in await world.events())

    await eventually(withdrawn)
    release.set()
    await first
    await client.call("shop.listBikes")
    assert shop.orders == [{"item": "first"}]
    again = [await client.call(*ORDER, idempotency_key=key) for _ in range(2 if key else 1)]
    assert {execution.results[0].status for execution in again} == {"ok"} and shop.orders[1:] == [ORDER[1]]


async def test_a_key_is_looked_up_before_planning(world, shop):
    client = await world.start(WRITES)
    asked = {"arguments": ORDER[1], "idempotency_key": "k"}
    plan, first = await client.run("create an order", **asked)
    with pytest.raises(ConflictError):
        await client.run("create an order", arguments={"item": "horn"}, idempotency_key="k")
    await world.registry.remove(["shop"])
    same, second = await client.run("create an order", **asked)
    assert (second, same.id, same.calls[0].arguments, len(shop.orders)) == (first, plan.id, ORDER[1], 1)


def age(world, days, *kinds):
    with closing(sqlite3.connect(world.folder / "routebus.db")) as db, db:
        for kind in kinds:
            db.execute("UPDATE ledger SET at = at - ? WHERE key LIKE ?", (days * 86_400, f"{kind}%"))


@pytest.mark.parametrize("world", ["local"], indirect=True)
async def test_a_key_that_has_expired_meets_no_claim_of_its_old_call(world, shop):
    client = await world.start(APPROVED)
    await client.approve((await client.call(*ORDER, idempotency_key="k")).results[0].approval_id)
    age(world, 7.1, "job", "approval")
    client = await world.start(WRITES)
    (result,) = (await client.call("shop.createOrder", {"item": "horn"}, idempotency_key="k")).results
    assert (result.data, len(shop.orders)) == ({"ordered": "horn"}, 2)


async def test_retention_belongs_to_the_store(world, shop):
    client = await world.start(f"{WRITES}[executor]\nretention_days = 90")
    await client.call(*ORDER, idempotency_key="k")
    if not world.nats_server:
        age(world, 30, "")
    for text in ("", "[executor]\nretention_days = 3\n"):
        await (await world.start(text + WRITES)).call(*ORDER, idempotency_key="k")
    assert len(shop.orders) == 1
    if world.nats_server:
        assert await bucket_retention(world.bus.nc, LEDGER_BUCKET) == 90 * 86_400
        assert await bucket_retention(world.bus.nc, LEDGER_BUCKET, 86_400) == 86_400


def on_disk(world, text):
    """Reading a SQLite file here would drop this process's locks on it, so another one looks."""
    return subprocess.run(["grep", "-rqa", text, world.folder]).returncode == 0


async def test_secrets_leave_the_disk_once_they_have_served(world, shop):
    client = await world.start(APPROVED)
    shop.reply(
        lambda request: Reply(json={"id": 4, "token": TOKEN, "echo": request.json["card"]}), path="/orders"
    )
    order = ("shop.createOrder", {"item": "bell", "card": SECRET})
    parked = await client.call(*order, idempotency_key="k")
    assert on_disk(world, SECRET)
    await client.as_caller("ops").approve(parked.results[0].approval_id)
    assert (await client.result(parked.id)).results[0].data == {"id": 4, "token": TOKEN, "echo": SECRET}
    await eventually(lambda: not on_disk(world, SECRET) and not on_disk(world, TOKEN), 10)
    (again,) = (await client.call(*order, idempotency_key="k")).results
    assert again.data == {"id": 4, "token": "[redacted]", "echo": "[redacted]"} and again.warnings
    with pytest.raises(ConflictError):
        await client.call("shop.createOrder", {"item": "bell", "card": "other"}, idempotency_key="k")
    assert shop.orders == [order[1]]


async def test_a_response_is_kept_for_less_long_than_its_claim(world, shop):
    client = await world.start(f"{WRITES}[executor]\nresult_seconds = 1")
    read, keyed = [await client.call("shop.listBikes", idempotency_key=key) for key in (None, "r")]
    write = await client.call(*ORDER, idempotency_key="k")

    async def forgotten():
        return not (await client.result(write.id)).results[0].data

    await eventually(forgotten)
    (repeat,) = (await client.call(*ORDER, idempotency_key="k")).results
    assert (repeat.status, len(shop.orders)) == ("ok", 1) and "no longer kept" in repeat.warnings[0]
    assert (await client.result(keyed.id)).results[0].error.code == "result_expired"
    with pytest.raises(NotFoundError, match="past its retention"):
        await client.result(read.id)


async def test_a_read_is_kept_from_its_answer_however_late_its_copy_is_stored(world, monkeypatch):
    monkeypatch.setattr(passing, "_BEHIND_SECONDS", 0.8)
    client = await world.start("[executor]\nresult_seconds = 1")
    read = await client.call("shop.listBikes")
    await asyncio.sleep(1.05)
    with pytest.raises(NotFoundError, match="past its retention"):
        await client.result(read.id)


async def test_after_a_restore_a_waiting_call_is_unknown_and_cannot_be_approved(world, shop):
    client = await world.start(APPROVED)
    parked = await client.call(*ORDER, idempotency_key="k")
    assert [await client.void_approvals() for _ in range(2)] == [1, 0]
    with pytest.raises(ConflictError):
        await client.approve(parked.results[0].approval_id)
    assert (await client.call(*ORDER, idempotency_key="k")).results[0].status == "unknown"
    assert (len(await client.unknown_calls()), await client.approvals(), shop.orders) == (1, [], [])


async def test_large_parked_calls_are_listed_whole_in_pages(world):
    client = await world.start(APPROVED)
    items = [letter * 530_000 for letter in "ab"] + ["c"]
    for item in items:
        await client.call("shop.createOrder", {"item": item})
    assert [approval.arguments["item"] for approval in await client.approvals()] == items
    first = await client.approvals_page()
    assert (len(first.approvals), first.total) == (1, 3)


async def test_a_try_that_arrives_after_its_retry_was_answered_is_no_new_call(world, shop):
    client = await world.start(WRITES)
    delayed, answered = client.for_agent(), client.for_agent()
    await answered.call(*ORDER)
    for late in (delayed, answered):
        assert (await late.call(*ORDER)).repeated and len(shop.orders) == 1
    assert not (await client.for_agent().call(*ORDER)).repeated and len(shop.orders) == 2


@pytest.mark.parametrize("world", ["local"], indirect=True)
async def test_a_call_that_ends_while_it_is_being_parked_leaves_no_approval(world, shop, monkeypatch):
    client, park = await world.start(APPROVED), Executor._park

    async def outrun(executor, attempt, call):
        await executor.withdraw(attempt.job, "cancelled", "by another executor")
        await park(executor, attempt, call)

    monkeypatch.setattr(Executor, "_park", outrun)
    execution = await client.call(*ORDER)
    assert (execution.results[0].status, await client.approvals()) == ("not_sent", [])
    states = [event.state for event in await world.events(execution.id) if isinstance(event, ApprovalChanged)]
    assert states == ["pending", "expired"]


@pytest.mark.parametrize("world", ["local"], indirect=True)
async def test_a_verdict_is_logged_although_its_call_was_just_cancelled(world, shop, monkeypatch):
    client, park = await world.start(APPROVED), Executor._park

    async def approved_in_vain(executor, attempt, call):
        await park(executor, attempt, call)
        await executor.approvals.decide(attempt.id, "approved", "ops", "")
        await executor.withdraw(attempt.job, "cancelled", "by its caller")
        raise NotYet(0)

    monkeypatch.setattr(Executor, "_park", approved_in_vain)
    execution = await client.call(*ORDER)
    states = [event.state for event in await world.events(execution.id) if isinstance(event, ApprovalChanged)]
    assert (execution.results[0].status, states, shop.orders) == ("not_sent", ["pending", "approved"], [])


@pytest.mark.parametrize("world", ["local"], indirect=True)
async def test_a_verdict_is_logged_although_the_log_has_no_room_for_new_work(world, shop, monkeypatch):
    client = await world.start(APPROVED)
    parked = await client.call(*ORDER)

    async def nearly_full(capacity, size, *, outcomes):
        return None if outcomes else full("nearly")

    monkeypatch.setattr(Capacity, "refusal", nearly_full)
    assert (await client.approve(parked.results[0].approval_id)).results[0].status == "not_sent"
    *_, verdict, finished = await world.events(parked.id)
    assert (verdict.state, finished.status, shop.orders) == ("approved", "not_sent", [])


@pytest.mark.parametrize("world", ["local"], indirect=True)
async def test_a_request_that_joined_another_by_its_words_leaves_a_sound_mark(world, shop):
    client, release = await world.start(WRITES), held_up(shop)
    first, second = [await client.plan("create an order", arguments={"item": item}) for item in "ab"]
    await give_up(client.execute(first, asked="the same words"), shop)
    release.set()
    second.id = ""
    assert (await client.execute(second, asked="the same words")).repeated
    assert not (await client.call("shop.createOrder", {"item": "b"}, fields=second.calls[0].fields)).repeated
    assert shop.orders == [{"item": "a"}, {"item": "b"}]
