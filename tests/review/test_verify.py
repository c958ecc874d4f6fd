"""Every kind of tampering, in SQLite, in a stream and in an export."""

import asyncio
import json
import sqlite3
from contextlib import closing

import msgspec
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given, settings
from hypothesis import strategies as st

from routebus.base.errors import InputError
from routebus.journal.chain import Chain, decode_record, link_to
from routebus.journal.filters import Filter
from routebus.journal.keys import public_key
from routebus.journal.open import open_sqlite_reader
from routebus.journal.sqlite import SQLiteRecords
from routebus.journal.store import Retention
from routebus.review.verify import Checkpoint, Expectations, Head, Verifier, verify_export, verify_store
from routebus_contracts.subjects import AUDIT, AUDIT_STREAM
from tests.journal.events import exported, refusal

KEY, OTHER_KEY = (Ed25519PrivateKey.from_private_bytes(bytes([n]) * 32) for n in (1, 2))


def signed(key=KEY, message="no"):
    """Writers a, b, a, b, a, b, a; then c, which begins after them. Each record holds three events."""
    chains, records = {name: Chain(key, name, None) for name in "ab"}, []
    for number, name in enumerate("abababac"):
        chain = chains.get(name) or Chain(key, name, chains["a"].head)
        events = [refusal(f"r{number}-{n}", message, caller) for n, caller in enumerate(("al", "bo", "al"))]
        record, chain.head = chain.seal([msgspec.Raw(msgspec.json.encode(event)) for event in events])
        records.append(msgspec.json.encode(record))
    return records


RECORDS = signed()


def changed(at, change):
    record = decode_record(RECORDS[at])
    change(record)
    return [*RECORDS[:at], msgspec.json.encode(record), *RECORDS[at + 1 :]]


def resigned(record):
    record.events.pop()
    record.seal.key = public_key(OTHER_KEY)
    record.seal.signature = OTHER_KEY.sign(link_to(record).digest.encode())


def without(*places):
    return [record for place, record in enumerate(RECORDS) if place not in places]


# The store is written afresh, as its administrator could do, so positions give nothing away.
TAMPERED = {
    "an edited event": ([r.replace(b'"r2-1"', b'"r2-9"') for r in RECORDS], "edited"),
    "an edited time": (changed(2, lambda r: setattr(r.seal, "at", 1)), "edited"),
    "an event taken from a record": (changed(2, lambda r: r.events.pop(1)), "edited"),
    "an event added to a record": (changed(2, lambda r: r.events.append(r.events[0])), "edited"),
    "events swapped in a record": (changed(2, lambda r: r.events.reverse()), "edited"),
    "a writer's last record signed anew": (changed(5, resigned), "edited"),
    "a removed record": (without(2), "removed"),
    "a writer's first record removed": (without(1), "removed"),
    "the last record before a new writer removed": (without(6), "removed"),
    "records swapped": ([RECORDS[n] for n in (0, 1, 4, 3, 2, 5, 6, 7)], "reordered"),
    "a repeated record": ([*RECORDS, RECORDS[3]], "reordered"),
    "bytes that are no record": ([*RECORDS, b"{}"], "unreadable"),
}


async def load(place, records):
    await place.writer()
    if place.nc:
        for record in records:
            await place.nc.jetstream().publish(f"{AUDIT}.planner.log", record)
    else:
        await into_sqlite(place.db, records)
    return place.reader().store


async def into_sqlite(path, records):
    store = SQLiteRecords(path, Retention())
    await store.extent()
    for record in records:
        await store.append(record, None, [])
    await store.aclose()


def checked(records, first=1, **expected):
    verifier = Verifier(Expectations(**expected))
    verifier.start_at(first)
    for record in records:
        verifier.check(decode_record(record), "here")
    return verifier.finish()


def kinds(outcome):
    assert outcome[0].intact == (not outcome[0].damage)
    return {damage.kind for damage in outcome[0].damage}


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    """The log's lines, whole and for one caller; and `verify(lines)`."""
    folder = tmp_path_factory.mktemp("export")

    async def lines():
        await into_sqlite(folder / "log.db", RECORDS)
        reader = open_sqlite_reader(folder / "log.db")
        found = await exported(reader), await exported(reader, Filter(caller="bo"))
        await reader.store.aclose()
        return found

    def verify(lines, **expected):
        (folder / "export.jsonl").write_bytes(b"".join(lines))
        return verify_export(folder / "export.jsonl", Expectations(**expected))

    verify.whole, verify.filtered = asyncio.run(lines())
    return verify


async def test_each_kind_of_tampering_is_found_and_named(place):
    assert kinds(await verify_store(await load(place, RECORDS), Expectations())) == set()
    for name, (records, kind) in TAMPERED.items():
        if place.nc:
            await place.nc.jetstream().delete_stream(AUDIT_STREAM)
        else:
            with closing(sqlite3.connect(place.db)) as db, db:
                db.executescript("DELETE FROM audit_records; UPDATE audit_state SET last = 0, size = 0")
        assert kind in kinds(await verify_store(await load(place, records), Expectations())), name


def test_one_edit_is_one_finding():
    assert checked(TAMPERED["an edited event"][0])[0].damaged == 1


@pytest.mark.parametrize("position", [1, 4, 8])
async def test_a_deleted_row_is_found_by_its_position(tmp_path, position):
    await into_sqlite(tmp_path / "log.db", RECORDS)
    with closing(sqlite3.connect(tmp_path / "log.db")) as db, db:
        db.execute("DELETE FROM audit_records WHERE position = ?", [position])
    found, _ = await verify_store(store := SQLiteRecords(tmp_path / "log.db"), Expectations())
    await store.aclose()
    assert found.damage[0].message == f"record {position} is missing"


@pytest.mark.parametrize("records", [RECORDS[:-1], RECORDS[:3], [], without(5), without(1, 3, 5)])
def test_only_a_checkpoint_exposes_a_cut_tail_or_a_removed_writer(records):
    assert kinds(checked(records)) == set()
    assert kinds(checked(records, checkpoint=checked(RECORDS)[1])) == {"cut"}


def test_a_log_may_grow_after_its_checkpoint():
    assert kinds(checked(RECORDS, checkpoint=checked(RECORDS[:4])[1])) == set()


def test_a_log_rewritten_whole_is_exposed_by_a_pinned_key_or_a_checkpoint():
    forged = signed(OTHER_KEY, "yes")
    assert kinds(checked(forged)) == set()
    assert not checked(forged)[0].keys_pinned
    assert kinds(checked(forged, keys={public_key(KEY)})) == {"untrusted"}
    assert kinds(checked(RECORDS, keys={public_key(KEY)})) == set()
    assert kinds(checked(signed(KEY, "yes"), checkpoint=checked(RECORDS)[1])) == {"cut"}


def test_a_record_signed_anew_with_the_right_key_is_exposed_by_a_checkpoint():
    def rewrite(record):
        record.events.pop()
        record.seal.signature = KEY.sign(link_to(record).digest.encode())

    assert kinds(checked(changed(7, rewrite))) == set()
    assert kinds(checked(changed(7, rewrite), checkpoint=checked(RECORDS)[1])) == {"edited"}


def test_retention_excuses_only_what_is_old_enough_to_have_expired():
    whole = checked(RECORDS)[1]
    assert kinds(checked(RECORDS[6:], first=7, checkpoint=whole)) == {"removed", "cut"}
    kept_an_hour = whole.model_copy(update={"max_age": 3_600})
    assert kinds(checked(RECORDS[6:], first=7, checkpoint=kept_an_hour)) == {"cut"}
    ancient = Head(writer="gone", sequence=3, digest="d", at=1, key="k")
    old = Checkpoint(format=1, at=whole.at, max_age=3_600, heads=[*whole.heads, ancient])
    assert kinds(checked(RECORDS[2:], first=3, checkpoint=old)) == set()


def test_a_checkpoint_outlives_its_records_while_their_writers_carry_on():
    early = checked(RECORDS[:2])[1].model_copy(update={"max_age": 1e-6})
    assert kinds(checked(RECORDS[2:], first=3, checkpoint=early)) == set()
    late = checked(RECORDS)[1].model_copy(update={"max_age": 1e-6})
    assert kinds(checked(RECORDS[2:5], first=3, checkpoint=late)) == {"cut"}


def test_an_export_verifies_alone_and_agrees_with_the_store(export):
    found, checkpoint = export(export.whole, keys={public_key(KEY)}, checkpoint=checked(RECORDS)[1])
    assert (found.intact, found.events, found.records, found.writers) == (True, 24, 8, 3)
    assert checkpoint.heads == checked(RECORDS)[1].heads


def test_an_export_survives_being_saved_on_windows(export):
    assert export([b"\xef\xbb\xbf", *(line[:-1] + b"\r\n" for line in export.whole), b"\r\n \r\n"])[0].intact


def test_removing_repeating_or_moving_any_line_of_an_export_is_found(export):
    lines = export.whole
    for at in range(len(lines)):
        assert kinds(export(lines[:at] + lines[at + 1 :])), at
        assert kinds(export(lines[: at + 1] + lines[at:])), at
        assert kinds(export(lines[:at])), at
        if at:
            assert kinds(export([*lines[: at - 1], lines[at], lines[at - 1], *lines[at + 1 :]])), at
    for at in range(0, len(lines), 3):
        assert kinds(export(lines[:at] + lines[at + 3 :])), at


@settings(max_examples=150)
@given(data=st.data(), letter=st.sampled_from(b'01579abxZ"{, '))
def test_changing_any_byte_of_an_export_is_found_or_changes_nothing_that_it_says(export, data, letter):
    def meaning(line):
        fields = json.loads(line)
        fields.get("seal", {}).pop("signature", None)  # base64 has spare bits
        return fields

    lines = list(export.whole)
    at = data.draw(st.integers(0, len(lines) - 1))
    offset = data.draw(st.integers(0, len(lines[at]) - 2))
    lines[at] = lines[at][:offset] + bytes([letter]) + lines[at][offset + 1 :]
    assert kinds(export(lines)) or meaning(lines[at]) == meaning(export.whole[at])


def test_a_filtered_export_proves_its_events_and_never_passes_for_the_whole(export):
    assert len(export.filtered) == 8 and b'"al"' not in b"".join(export.filtered)
    assert kinds(export(export.filtered)) == {"removed"}
    assert kinds(export(export.filtered[::2], partial=True)) == set()
    assert kinds(export([line.replace(b'"no"', b'"ok"') for line in export.filtered], partial=True)) == {
        "edited"
    }
    assert kinds(export(export.filtered[::-1], partial=True)) >= {"reordered"}


def test_a_file_that_is_no_export_is_bad_input_and_not_damage(export):
    with pytest.raises(InputError, match="UTF-8 JSON Lines"):
        export([b"".join(export.whole).decode().encode("utf-16")])
