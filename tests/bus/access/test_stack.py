"""What each user is meant to do works, with no permission missing."""

import asyncio
import json

import nats
import pytest

from routebus.bus.requests import roll_call
from routebus.bus.work import newest_letters
from routebus.journal import stream, stream_index
from routebus.journal.open import open_stream_reader
from routebus.registry.jetstream import open_log
from routebus.store.connection import servers
from routebus_contracts import subjects
from tests.support.access import QUERY
from tests.support.bus import eventually


@pytest.fixture(autouse=True)
def _nothing_is_refused(secured):
    yield
    assert "Violation" not in secured.server.log.read_text()


async def test_a_request_goes_from_plan_through_approval_to_the_log(secured):
    alice, bob = await secured.client("alice"), await secured.client("bob")
    plan, execution = await alice.run(QUERY)
    assert plan.calls[0].explanation.candidate_selection == "decision_backend"
    assert execution.results[0].data[0]["name"] == "Tourer"
    await alice.feedback(plan.id, correct=True)
    assert (await alice.explain("shop.createOrder")).effect == "require_approval"

    (parked,) = (await alice.call("shop.createOrder", {"item": "tea"})).results
    assert [(each.id, each.caller) for each in await bob.approvals()] == [(parked.approval_id, "alice")]
    assert (await bob.approve(parked.approval_id)).results[0].status == "ok"
    done = await alice.result(parked.approval_id)
    assert done.results[0].data == {"ordered": "tea"}
    assert [request.method for request in secured.shop.requests] == ["GET", "POST"]
    assert await bob.unknown_calls() == []

    assert (await secured.audit.find(plan.id))[0].event.caller == "alice"
    events = [entry.event.model_dump() for entry in await secured.audit.find(done.id)]
    assert {event["caller"] for event in events} == {"alice"}
    assert any("bob" in event.values() for event in events)


async def test_a_search_is_linked_to_its_call(secured):
    alice = await secured.client("alice")
    plan, done = await alice.plan(QUERY, search=True), await alice.call("shop.listBikes", search="latest")
    assert {entry.event.search for entry in await secured.audit.find(done.id)} == {plan.id}


async def test_the_roll_call_reaches_every_worker_in_their_account(secured):
    await secured.serve("decision-worker")
    found = await roll_call(secured.admin, 30, lambda found: len(found) == 5)
    wanted = ["analyzer", "decision-worker", "decision-worker", "executor", "planner"]
    assert sorted(status.service for status in found) == wanted


async def test_any_nats_client_works_with_its_usual_inbox(secured):
    nc = await nats.connect(servers(secured.access.login("eve@example")))
    secured.stack.push_async_callback(nc.close)
    reply = await nc.request("routebus.plan.eve@example", json.dumps({"query": QUERY}).encode(), timeout=30)
    assert json.loads(reply.data)["calls"][0]["endpoint"] == "listBikes"


async def test_the_gateway_speaks_for_callers_and_reads_the_registry_and_log(secured):
    plan = await (await secured.client("gateway", caller="carol")).plan(QUERY)
    nc = await secured.connect("gateway")
    assert (await open_stream_reader(nc).find(plan.id))[0].event.caller == "carol"
    async with open_log(nc, secured.config) as registry:
        assert list((await registry.snapshot()).entries) == ["shop"]
    assert await roll_call(nc, 30, bool)


async def test_the_rarer_paths_have_their_permissions(secured, monkeypatch):
    """Indexing the log, taking and releasing a limit's slot, and burying a dead letter."""
    for module in (stream, stream_index):
        monkeypatch.setattr(module, "SEGMENT_KEYS", 2)
    alice = await secured.client("alice")

    async def indexed_by_both():
        await alice.plan(QUERY)
        await asyncio.gather(alice.call("shop.listBikes"), alice.call("shop.listBikes"))
        writers = {subject.split(".")[2] for subject in (await secured.stored())[subjects.AUDIT_INDEX_STREAM]}
        return writers >= {"planner", "executor"}

    await eventually(indexed_by_both)
    slots = await secured.admin.jetstream().stream_info(f"KV_{subjects.SLOTS_BUCKET}")
    assert slots.state.last_seq > slots.state.messages

    await (await secured.connect("executor")).request(subjects.WORK, b"not a job", timeout=30)
    (letter,) = await eventually(lambda: newest_letters(secured.admin, 5))
    assert letter.body == "not a job"
