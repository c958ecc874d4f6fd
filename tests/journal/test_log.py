"""Both stores keep, find and refuse events alike."""

import asyncio
from contextlib import aclosing, suppress
from datetime import UTC, datetime

import pytest

from routebus.base.errors import AuditUnavailableError, ConfigError
from routebus.journal import jetstream, stream_index
from routebus.journal.chain import decode_record, link_to
from routebus.journal.filters import Filter
from routebus.journal.store import Retention
from routebus.review.verify import Expectations, verify_export, verify_store
from routebus_contracts.events import Configured
from routebus_contracts.subjects import AUDIT_INDEX_STREAM, AUDIT_STREAM
from tests.journal import shop
from tests.journal.events import ending, events_in, exported, refusal
from tests.support.bus import Bus, configured, eventually

SECOND = 1 / 86_400
only_stream = pytest.mark.parametrize("place", ["stream"], indirect=True)


async def verified(reader, **expected):
    return (await verify_store(reader.store, Expectations(**expected)))[0]


async def fill(log):
    """Ever smaller events, until not even the smallest fits."""
    stored = []
    for size in range(3_000, 0, -10):
        with suppress(AuditUnavailableError):
            await log.record(event := refusal(f"r{size}", "x" * size))
            stored.append(event)
    return stored


async def test_racing_writers_lose_nothing_and_keep_their_own_order(place):
    logs = [await place.writer(role) for role in ("planner", "planner", "executor")]

    async def write(log, name):
        for turn in range(5):
            await asyncio.gather(*(log.record(refusal(f"{name}-{turn}-{n:02}")) for n in range(20)))

    await asyncio.gather(*(write(log, name) for log, name in zip(logs, "abc", strict=True)))
    ids = [event.id for event in await events_in(place.reader())]
    for name in "abc":
        assert [id for id in ids if id[0] == name] == [
            f"{name}-{t}-{n:02}" for t in range(5) for n in range(20)
        ]
    found = await verified(place.reader())
    assert (found.intact, found.events, found.records, found.writers) == (True, 300, 15, 3)


async def test_a_new_writer_vouches_for_the_record_before_it(place):
    for role in ("registry", "planner"):
        await (await place.writer(role)).record(refusal(role))
    earlier, later = [decode_record(data) async for _, data in place.reader().store.read(1, 2)]
    assert later.seal.after == link_to(earlier)


async def test_an_event_above_the_payload_limit_is_stored_whole(place, tmp_path):
    log, large = await place.writer(), refusal("large", "é" * 1_200_000)
    for event in (large, refusal("small"), large):
        await log.record(event)
    assert await log.find("large") == [large, large]
    assert (await verified(place.reader())).intact
    (path := tmp_path / "export.jsonl").write_bytes(b"".join(await exported(place.reader())))
    assert verify_export(path, Expectations())[0].intact


async def test_a_plan_id_finds_its_executions_and_a_colliding_id_does_not(place):
    log = await place.writer()
    await log.record(refusal("plumless"), ending("exec-1", plan_id="plumless"))
    await log.record(refusal("buckeroo"))  # the same CRC-32
    assert [event.id for event in await log.find("plumless")] == ["plumless", "exec-1"]
    assert [event.id for event in await log.find("buckeroo")] == ["buckeroo"]
    assert await log.find("absent") == []


async def test_filters_choose_by_time_caller_route_and_status(place):
    log, reader = await place.writer(), place.reader()
    await log.record(ending("a"), ending("b", caller="bob", status="denied"))
    between = datetime.now(UTC)
    await log.record(ending("c", route="sky.forecast"), refusal("d"))
    for where, expected in [
        (Filter(since=between), "cd"),
        (Filter(until=between), "ab"),
        (Filter(caller="bob"), "b"),
        (Filter(route="shop.*"), "ab"),
        (Filter(status="ok", since=between), "c"),
        (Filter(since=datetime(2999, 1, 1, tzinfo=UTC)), ""),
    ]:
        assert "".join(event.id for event in await events_in(reader, where)) == expected


async def test_following_gives_the_backlog_and_then_each_new_event_once(place):
    log = await place.writer()
    for number in range(40):
        await log.record(refusal(str(number), caller="bob" if number < 3 else "alice"))
    async with aclosing(place.reader().follow(Filter(caller="bob"), backlog=2)) as entries:
        seen = [await anext(entries), await anext(entries)]
        for id in ("new", "newer"):
            await log.record(refusal("other"), refusal(id, caller="bob"))
            seen.append(await anext(entries))
    assert [entry.event.id for entry in seen] == ["1", "2", "new", "newer"]


async def test_a_full_log_refuses_new_work_keeps_every_event_and_still_takes_outcomes(place):
    log, reader = await place.writer(max_bytes=40_000), place.reader()
    stored = await fill(log)
    late, outcome = await asyncio.gather(
        log.record(refusal("late")), log.record(ending("e")), return_exceptions=True
    )
    assert outcome is None
    assert "the audit log is full" in str(late) and "max_bytes" in str(late)
    assert await events_in(reader) == [*stored, ending("e")]
    await reader.store.retain(Retention(max_bytes=80_000))
    await log.record(refusal("after"))
    found = await verified(reader)
    assert (found.intact, found.writers, found.events) == (True, 1, len(stored) + 2)


async def test_a_size_limit_below_the_log_is_refused_rather_than_met_by_deleting(place):
    await (await place.writer()).record(refusal("kept", "x" * 5_000))
    with pytest.raises(ConfigError, match="more than max_bytes"):
        await place.reader().store.retain(Retention(max_bytes=2_000))
    assert [event.id for event in await events_in(place.reader())] == ["kept"]


async def test_a_full_stream_stops_plans_and_calls_before_they_run(nats_server, tmp_path):
    config = configured(tmp_path, f"{shop.TOOLS}[audit]\nmax_bytes = 40_000\n")
    async with Bus(nats_server.url, config) as bus:
        await bus.register(shop.tool("shop"))
        await bus.start()
        answered = []
        with pytest.raises(AuditUnavailableError, match="the audit log is full"):
            for _ in range(200):
                answered.append((await bus.client.plan("status of order 7")).id)
        for _ in range(20):
            (result,) = (await bus.client.call("shop.get_order", {"order_id": 7})).results
            if result.status != "ok":
                break
        assert (result.status, result.error.code, result.data) == ("not_sent", "audit_unavailable", None)
        assert answered and set(answered) <= {event.id for event in await events_in(bus.audit)}
        assert (await verified(bus.audit)).intact


async def test_retention_drops_old_events_and_repeats_the_configuration(place):
    log, reader = await place.writer(max_age_days=SECOND), place.reader()
    policy = Configured(id="policy-1", caller="operator", kind="policy", content={})
    await log.record(policy, refusal("old"))

    async def expired():
        await log.record(refusal("new"))
        return not await log.find("old") and policy in await events_in(reader)

    await eventually(expired)
    await reader.store.retain(Retention(max_age=3_600))
    await log.record(refusal("newest"))
    found = await verified(reader)
    assert (found.intact, found.start_missing) == (True, True)
    await reader.store.retain(Retention())
    assert [damage.kind for damage in (await verified(reader)).damage] == ["removed"]
    assert (await verified(reader, expired=True)).intact


@only_stream
async def test_the_stream_refuses_to_delete_or_purge(place):
    await (await place.writer()).record(refusal("kept"))
    for api, body in (("MSG.DELETE", {"seq": 1}), ("PURGE", None)):
        with pytest.raises(jetstream.RefusedError):
            await jetstream.call(place.nc, f"STREAM.{api}.{AUDIT_STREAM}", body)
    assert await events_in(place.reader()) == [refusal("kept")]


@only_stream
async def test_the_id_index_can_be_deleted_and_is_rebuilt(place):
    async def write(log, start):
        for first in range(start, start + 2_500, 100):
            await log.record(*(refusal(f"id-{number}") for number in range(first, first + 100)))
        await eventually(lambda: stream_index._filed_through(place.nc, 1))

    log = await place.writer()
    await write(log, 0)
    assert await log.find("id-7") == [refusal("id-7")]
    await place.nc.jetstream().delete_stream(AUDIT_INDEX_STREAM)
    assert await log.find("id-7") == [refusal("id-7")]
    await write(await place.writer(), 2_500)
    for id in ("id-7", "id-2499", "id-4999"):
        assert await log.find(id) == [refusal(id)]


@only_stream
async def test_a_killed_server_loses_no_acknowledged_event(place, nats_server):
    log = await place.writer()

    async def write():
        for number in range(60):
            await log.record(refusal(str(number)))

    writing = asyncio.create_task(write())
    await eventually(lambda: log.find("3"))
    nats_server.kill()
    await asyncio.gather(writing, asyncio.to_thread(nats_server.start), log.record(refusal("60")))
    assert sorted(int(event.id) for event in await events_in(place.reader())) == list(range(61))
    assert (await verified(place.reader())).intact
