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
from routebus.review.replay import replay
from routebus.review.story import tell
from routebus.review.verify import Expectations, read_checkpoint, verify_export, verify_store
from routebus.store.connection import connect
from routebus_contracts.events import AnyEvent, Planned
from tests.journal.events import events_in, exported

FIXTURE = Path(__file__).parents[1] / "fixtures" / "audit-1"
EXPORT = FIXTURE / "export.jsonl"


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
            return all(key in read and holds(read[key], value) for key, value in stored.items())
        return all(map(holds, read, stored)) if isinstance(stored, list) else read == stored

    events = await events_in(reader)
    assert {type(event) for event in events} == set(get_args(AnyEvent))
    for event, line in zip(events, EXPORT.read_bytes().splitlines(), strict=True):
        assert holds(json.loads(msgspec.json.encode(event)), json.loads(line)["event"])
        assert event in [step.event for step in (await tell(reader, event.id)).steps]


async def test_it_replays_whatever_the_ranking_has_become(reader, db):
    with SQLiteRegistry(db) as registry:
        report = await replay(History(reader, registry.log))
    assert report.identical + report.other_version == report.total == 6
    assert report.rulings.identical == report.rulings.total == 5
    pinned = {
        event.id for event in await events_in(reader) if isinstance(event, Planned) and event.request.only
    }
    assert len(pinned) == 4 and pinned.isdisjoint(example.id for example in report.examples)


async def test_a_newer_format_is_refused_by_name(tmp_path):
    (newer := tmp_path / "newer.jsonl").write_bytes(
        EXPORT.read_bytes().replace(b'{"format":1', b'{"format":2')
    )
    with pytest.raises(StorageFormatError, match="format 2"):
        await events_in(open_export_reader(newer))
