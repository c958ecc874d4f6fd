"""The JSON Lines export: one event a line, in the bytes that were signed, so it can be verified alone."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from datetime import datetime

import msgspec

from routebus.base.errors import StorageFormatError
from routebus.journal.chain import hashes_of
from routebus.journal.filters import EVERYTHING, Entry, Filter
from routebus.journal.reader import AuditReader, time_of
from routebus.journal.records import check_format, decode_event, decode_record
from routebus_contracts.events import Record, Seal

_encode = msgspec.json.Encoder().encode


class Line(msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A record's first line has its `seal`, which holds the format's version.

    `omitted` has the hashes of the record's events that a filter left out, by their place in it. `skipped`
    counts the positions just before it that hold no record of their own. `end` marks the file's last line.
    """

    position: int
    at: datetime
    writer: str
    event: msgspec.Raw
    seal: Seal | None = None
    omitted: dict[int, str] = {}
    skipped: int = 0
    end: bool = False


async def json_lines(reader: AuditReader, where: Filter = EVERYTHING) -> AsyncGenerator[bytes, None]:
    held: Line | None = None
    skipped = 0
    async with aclosing(reader.store.read(*await reader.span(where))) as records:
        async for position, data in records:
            if not data:
                skipped += 1
                continue
            if (record := decode_record(data)) is None:
                raise StorageFormatError(f"record {position} is damaged; run `routebus audit verify`")
            for line in _lines(position, record, where, skipped):
                if held:
                    yield _encode(held) + b"\n"
                held = line
            skipped = 0
    if held:
        held.end = True
        yield _encode(held) + b"\n"


def _lines(position: int, record: Record, where: Filter, skipped: int) -> Iterator[Line]:
    seal, at = record.seal, time_of(record.seal)
    check_format(seal.format)

    def wanted(raw: msgspec.Raw) -> bool:
        event = decode_event(raw)
        return bool(event and where.matches(Entry(position=position, at=at, writer=seal.writer, event=event)))

    kept = {n: raw for n, raw in enumerate(record.events) if where == EVERYTHING or wanted(raw)}
    for count, raw in enumerate(kept.values()):
        line = Line(position=position, at=at, writer=seal.writer, event=raw)
        if count == 0:
            line.seal, line.skipped = seal, skipped
            if len(kept) < len(record.events):
                line.omitted = {n: hash for n, hash in enumerate(hashes_of(record.events)) if n not in kept}
        yield line
