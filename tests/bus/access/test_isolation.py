"""What a client or a worker cannot do, by asking for it or by naming it as a reply subject."""

import asyncio
import json
from uuid import uuid4

import pytest
from nats.js import api
from nats.js.errors import APIError

from routebus.base.errors import ForbiddenError, NotFoundError
from routebus.bus.requests import roll_call
from routebus.store.connection import settle
from routebus_contracts import subjects
from tests.bus.access.secured import Secured
from tests.support.access import QUERY, USERS
from tests.support.bus import eventually

OUTSIDERS = ["alice", "bob", "decision-worker"]
REGISTRY = f"$KV.{subjects.REGISTRY_BUCKET}.v.2"
EVENT = f"{subjects.AUDIT}.forged.log"
PLAN = json.dumps({"query": QUERY}).encode()


async def parked_call(secured, user="alice"):
    client = await secured.client(user)
    (result,) = (await client.call("shop.createOrder", {"item": "tea"}, idempotency_key=uuid4().hex)).results
    return result.approval_id


def guarded(approval_id):
    return [
        REGISTRY,
        EVENT,
        f"{subjects.AUDIT}.forged.index.mark",
        f"$KV.{subjects.LEDGER_BUCKET}.verdict.{approval_id}",
        f"$KV.{subjects.SLOTS_BUCKET}.forged",
        subjects.DEAD,
        f"$JS.API.STREAM.PURGE.{subjects.DEAD_STREAM}",
        f"$JS.API.STREAM.DELETE.{subjects.DEAD_STREAM}",
        *(subjects.request(operation, "ada") for operation in ("plan", "exec", "approvals")),
        subjects.request("approvals", subjects.ANONYMOUS),
    ]


async def state(secured):
    """All that is stored but the planner's events, which a client's honest part of a forgery adds to."""
    stored = await secured.stored()
    stored[subjects.AUDIT_STREAM].pop(f"{subjects.AUDIT}.planner.log", None)
    return stored


async def callers(secured):
    return {entry.event.caller async for entry in secured.audit.entries()} & {*USERS, subjects.ANONYMOUS}


@pytest.fixture
async def waiting(secured):
    """A parked call, and a dead letter for a purge to remove."""
    await (await secured.connect("executor")).request(subjects.DEAD, b"{}", timeout=30)
    return await parked_call(secured, "eve@example")


async def test_asking_directly_is_refused_at_once_and_changes_nothing(secured, waiting):
    before = await state(secured)
    reading = [f"$JS.API.STREAM.MSG.GET.{name}" for name in before]
    internal = [subjects.WORK, subjects.DONE, subjects.STATUS, subjects.ANALYZE, f"{subjects.DECIDE}.first"]
    for user in OUTSIDERS:
        nc = await secured.connect(user)
        for subject in [*guarded(waiting), *reading, *internal, subjects.request("exec", "eve@example")]:
            with pytest.raises(ForbiddenError, match=f"user {user} may not publish"):
                await nc.request(subject, b"{}", timeout=3_600)
    assert await state(secured) == before


async def forge_replies(secured, user, targets):
    """Each answer is aimed at a target. A last, honest request shows that the earlier ones were served."""
    nc = await secured.connect(user)
    for operation, body in [("plan", PLAN), ("tools", b"{}"), ("result", b'{"id": "none"}'), ("exec", b"!")]:
        for target in targets:
            await nc.publish(subjects.request(operation, user), body, reply=target)
        await nc.request(subjects.request(operation, user), body, timeout=30)
    await asyncio.sleep(0.5)


async def test_a_clients_reply_subject_reaches_nothing_but_itself(secured, waiting):
    before = await state(secured)
    heard = await secured.listen("eve@example", "_INBOX.>")
    await forge_replies(secured, "alice", [*guarded(waiting), "_INBOX.eve@example.x"])
    after = await state(secured)
    for stored in (before, after):
        del stored[subjects.AUDIT_STREAM][f"{subjects.AUDIT}.executor.log"]  # alice's refusals
    assert after == before
    assert await callers(secured) == {"alice", "eve@example"}
    assert heard == [] and secured.shop.requests == []


async def test_the_same_forgery_works_where_clients_share_an_account(tmp_path, stack):
    """The reason for an account each, and proof that the test above can fail."""
    secured = Secured(stack, tmp_path, edit=_share_an_account)
    await secured.start()
    await forge_replies(secured, "alice", [subjects.request("exec", "bob")])

    async def acted_as_bob():
        return "bob" in await callers(secured)

    assert await eventually(acted_as_bob)


def _share_an_account(accounts):
    for part, values in accounts.pop("CLIENT_bob").items():
        accounts["CLIENT_alice"][part] += [each for each in values if "to" not in each]


async def test_a_workers_reply_subject_stays_in_its_account(secured, waiting):
    """JetStream answers a worker's calls itself, and the planner hears its answers."""
    before = await state(secured)
    nc = await secured.connect("decision-worker")
    info = f"$JS.API.STREAM.INFO.{subjects.DECIDE_STREAM}"
    for subject in (info, f"{subjects.DECIDED}.alive.first", f"{subjects.DECIDED}.planner.job"):
        for target in guarded(waiting):
            await nc.publish(subject, b"{}", reply=target)
    await nc.request(info, timeout=30)

    async def answer_with_a_reply_subject(ping):
        await nc.publish(ping.reply, b"{}", reply=REGISTRY)

    await nc.subscribe(subjects.PING, cb=answer_with_a_reply_subject)
    await settle(nc)
    await roll_call(secured.admin, 0.5)
    assert await state(secured) == before
    assert await callers(secured) == {"eve@example"}


async def test_a_worker_cannot_put_its_queue_on_disk(secured):
    js = (await secured.connect("decision-worker")).jetstream()
    with pytest.raises(ForbiddenError):
        await js.add_stream(name="MINE", storage=api.StorageType.FILE)
    with pytest.raises(APIError):
        await js.add_stream(name=subjects.DECIDE_STREAM, storage=api.StorageType.FILE)


async def test_nobody_reads_anothers_requests_or_replies(secured):
    everything = [">", "_INBOX.>", "_INBOX.alice.>", "_R_.>", "routebus.>", "routebus.plan.*", "$KV.>"]
    spies = [
        await secured.listen(user, *everything) for user in ("eve@example", "bob", "decision-worker", "ada")
    ]
    own = await secured.listen("alice", "_INBOX.>")
    _, execution = await (await secured.client("alice")).run(QUERY)
    assert await eventually(lambda: any(b"Tourer" in message.data for message in own))
    assert spies == [[]] * 4
    with pytest.raises(NotFoundError):
        await (await secured.client("bob")).result(execution.id)


async def test_refusals_say_what_is_missing(secured):
    alice, approval_id = await secured.client("alice"), await parked_call(secured, "bob")
    with pytest.raises(ForbiddenError, match="takes an approver"):
        await alice.approve(approval_id)
    with pytest.raises(ForbiddenError, match="takes an approver"):
        await alice.unknown_calls()
    with pytest.raises(ForbiddenError, match="cannot act as Bob"):
        await alice.as_caller("Bob").call("shop.listBikes")
    with pytest.raises(ForbiddenError, match="takes an admin"):
        await roll_call(await secured.connect("alice"), 2)
    with pytest.raises(ForbiddenError, match="someone else must approve"):
        await (await secured.client("bob")).approve(approval_id)
    for user in ("bob", "ada", "gateway"):
        with pytest.raises(ForbiddenError, match="no anonymous caller"):
            await (await secured.client(user, caller=subjects.ANONYMOUS)).approve(approval_id)
    assert secured.shop.requests == []


async def test_a_refusal_leaves_the_connections_other_requests_alone(secured):
    alice = await secured.client("alice")
    plan, refused = await asyncio.gather(alice.plan(QUERY), alice.approvals(), return_exceptions=True)
    assert plan.calls and isinstance(refused, ForbiddenError)


async def test_each_service_writes_only_its_own_part(secured):
    verdict = f"$KV.{subjects.LEDGER_BUCKET}.verdict.x"
    refused = {
        "analyzer": [REGISTRY, verdict, f"{subjects.AUDIT}.analyzer.log"],
        "planner": [REGISTRY, verdict, f"{subjects.AUDIT}.executor.log", subjects.request("exec", "alice")],
        "executor": [REGISTRY, f"{subjects.AUDIT}.planner.log", subjects.request("approvals", "bob")],
        "gateway": [REGISTRY, verdict, f"{subjects.AUDIT}.gateway.log"],
        "registry": [verdict, f"{subjects.AUDIT}.executor.log", subjects.request("exec", "registry")],
    }
    for user, forbidden in refused.items():
        nc = await secured.connect(user)
        for subject in [
            *forbidden,
            *(f"$JS.API.STREAM.{v}.{subjects.AUDIT_STREAM}" for v in ("DELETE", "UPDATE")),
        ]:
            with pytest.raises(ForbiddenError):
                await nc.request(subject, timeout=3_600)
