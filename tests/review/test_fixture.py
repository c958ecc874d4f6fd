"""Logs that were recorded by earlier code stay readable, verifiable and replayable."""

import json
import shutil
from pathlib import Path
from typing import get_args

import msgspec
import pytest

from routebus import SQLiteRegistry
from routebus.base.errors import StorageFormatError
from routebus.journal.chain import decode_event, decode_record, link_to
from routebus.journal.export import groups
from routebus.journal.open import open_export_reader, open_sqlite_reader, open_stream_reader
from routebus.journal.store import Retention, ids_of, key_of
from routebus.journal.stream import StreamRecords
from routebus.review.history import History
from routebus.review.replay import plan_again, replay
from routebus.review.story import tell
from routebus.review.verify import Expectations, read_checkpoint, verify_export, verify_store
from routebus.store.connection import connect
from routebus_contracts.events import AnyEvent, LookedUp
from tests.journal.events import events_in, exported
from tests.review import altered_plans

FIXTURE = Path(__file__).parents[1] / "fixtures" / "audit-1"
EXPORT = FIXTURE / "export.jsonl"
NEWER_THAN_THE_FIXTURE = {LookedUp}
RETIRED_FIELDS = {"clauses"}
"""Worked out from the request alone. They stay in the signed bytes, but nothing reads them."""


@pytest.fixture
def db(tmp_path):
    return shutil.copy(FIXTURE / "log.db", tmp_path)


@pytest.fixture(params=["export", "sqlite", "stream"])
async def reader(request, db):
    if request.param == "stream":
        nc = await connect(request.getfixturevalue("nats_server").url)
        await (store := StreamRecords(nc, "planner")).ensure(Retention(), 1)
        for data in (group.stored().data for group in groups(EXPORT)):
            record = decode_record(data)
            keys = {key_of(id) for raw in record.events for id in ids_of(decode_event(raw))}
            await store.append(data, link_to(record), keys)
        yield open_stream_reader(nc)
        await nc.close()
    else:
        yield (opened := open_sqlite_reader(db) if request.param == "sqlite" else open_export_reader(EXPORT))
        await opened.store.aclose()


async def test_it_verifies_and_exports_to_the_same_bytes(reader):
    expected = Expectations(checkpoint=read_checkpoint(FIXTURE / "checkpoint.json"))
    for found, _ in (await verify_store(reader.store, expected), verify_export(EXPORT, expected)):
        assert (found.intact, found.events, found.writers) == (True, 27, 3)
    assert b"".join(await exported(reader)) == EXPORT.read_bytes()


async def test_every_kind_of_event_is_read_with_all_of_its_fields(reader):
    def holds(read, stored):
        if isinstance(stored, dict):
            return all(
                key in read and holds(read[key], stored[key]) for key in stored.keys() - RETIRED_FIELDS
            )
        return all(map(holds, read, stored)) if isinstance(stored, list) else read == stored

    events = await events_in(reader)
    assert {type(event) for event in events} == set(get_args(AnyEvent)) - NEWER_THAN_THE_FIXTURE
    for event, line in zip(events, EXPORT.read_bytes().splitlines(), strict=True):
        assert holds(json.loads(msgspec.json.encode(event)), json.loads(line)["event"])
        assert event in [step.event for step in (await tell(reader, event.id)).steps]


async def test_every_plan_and_ruling_can_be_replayed(reader, db):
    with SQLiteRegistry(db) as registry:
        report = await replay(History(reader, registry.log))
    assert (report.total, report.unavailable) == (6, 0)
    assert report.rulings.identical == report.rulings.total == 5


async def test_a_recorded_plan_gets_other_calls_only_where_that_is_listed():
    listed = json.loads(altered_plans.LISTING.read_bytes())
    assert await altered_plans.altered() == listed, "if meant, run `python -m tests.review.altered_plans`"


async def test_a_planner_that_loses_arguments_alters_recorded_plans(monkeypatch):
    def forgetful(*args):
        now = plan_again(*args)
        for call in now.plan.calls:
            call.arguments = {}
        return now

    monkeypatch.setattr(altered_plans, "plan_again", forgetful)
    assert "get order 7" in [plan["request"] for plan in await altered_plans.altered()]


async def test_a_newer_format_is_refused_by_name(tmp_path):
    (newer := tmp_path / "newer.jsonl").write_bytes(
        EXPORT.read_bytes().replace(b'{"format":1', b'{"format":2')
    )
    with pytest.raises(StorageFormatError, match="format 2"):
        await events_in(open_export_reader(newer))
