"""Verifying a store or an export."""

from contextlib import aclosing
from pathlib import Path

from routebus.journal.export_file import groups, not_an_export
from routebus.journal.reader import time_of
from routebus.journal.records import decode_record
from routebus.journal.store import Source
from routebus.review.checkpoint import Checkpoint
from routebus.review.verifier import Expectations, Verification, Verifier
from routebus_contracts.events import Record


async def verify_store(store: Source, expected: Expectations) -> tuple[Verification, Checkpoint]:
    """The findings, and a checkpoint of what was read. Keep the checkpoint only if the log is intact."""
    extent = await store.extent()
    verifier = Verifier(expected, extent.retention.max_age)
    verifier.start_at(extent.first)

    async def move_to(position: int, where: str) -> None:
        # Retention may overtake the reading.
        if position > verifier.position + 1 and (await store.extent()).first >= position:
            verifier.start_at(position)
        verifier.move_to(position, where)

    async with aclosing(store.read(extent.first, extent.last)) as records:
        async for position, data in records:
            await move_to(position, where := f"record {position}")
            if record := decode_record(data):
                verifier.check(record, where)
            elif data:
                verifier.report("unreadable", where, "it is not an audit record")
    await move_to(extent.last + 1, "the end")
    return verifier.finish()


def verify_export(path: Path, expected: Expectations) -> tuple[Verification, Checkpoint]:
    verifier = Verifier(expected)
    ended = readable = False
    number = 0
    for group in groups(path):
        number, where = group.number, f"line {group.number}"
        if not group.lines:
            verifier.report("unreadable", where, "it is not an exported event")
            continue
        first = group.lines[0]
        if not readable:
            verifier.start_at(first.position - first.skipped)
        readable, ended = True, group.lines[-1].end
        if not (seal := first.seal):
            verifier.report(
                "edited", where, "the event has no seal: its record's first line is gone or moved"
            )
            continue
        verifier.move_to(first.position, where, first.skipped)
        if any((line.at, line.writer) != (time_of(seal), seal.writer) for line in group.lines):
            verifier.report("edited", where, "an event's time or writer is not the one that was signed")
        verifier.check(Record(seal=seal, events=[line.event for line in group.lines]), where, first.omitted)
    if number and not readable:
        raise not_an_export(path)
    if not ended:
        verifier.report("cut", "the end", "the export's last line is missing")
    return verifier.finish()
