"""The JSON Lines export: one event a line, in the bytes that were signed, so it can be verified alone."""

import codecs
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path

import msgspec

from routebus.base.errors import InputError, StorageFormatError, TooLargeError
from routebus.journal.chain import UNREADABLE, check_format, decode_event, decode_record, hashes_of
from routebus.journal.filters import EVERYTHING, Filter, LogEntry
from routebus.journal.reader import AuditReader, time_of
from routebus.journal.store import Extent, Retention, Stored, ids_of, key_of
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
        return bool(
            event and where.matches(LogEntry(position=position, at=at, writer=seal.writer, event=event))
        )

    kept = {n: raw for n, raw in enumerate(record.events) if where == EVERYTHING or wanted(raw)}
    for count, raw in enumerate(kept.values()):
        line = Line(position=position, at=at, writer=seal.writer, event=raw)
        if count == 0:
            line.seal, line.skipped = seal, skipped
            if len(kept) < len(record.events):
                line.omitted = {n: hash for n, hash in enumerate(hashes_of(record.events)) if n not in kept}
        yield line


MAX_LINE_BYTES = 64 * 1024 * 1024

_decode = msgspec.json.Decoder(Line).decode


@dataclass
class Group:
    """The lines of one record, from line `number` of the file. It has none where that line is unreadable."""

    number: int
    lines: list[Line] = field(default_factory=list)

    def stored(self) -> Stored | None:
        if not self.lines or not (seal := self.lines[0].seal):
            return None
        record = Record(seal=seal, events=[line.event for line in self.lines])
        return Stored(self.lines[0].position, msgspec.json.encode(record))


def groups(path: Path) -> Iterator[Group]:
    group = None
    for number, text in _texts(path):
        try:
            line = _decode(text)
        except UNREADABLE:
            line = None
        if group and group.lines and line and not line.seal and line.position == group.lines[0].position:
            group.lines.append(line)
            continue
        if group:
            yield group
        group = Group(number, [line] if line else [])
    if group:
        yield group


def _texts(path: Path) -> Iterator[tuple[int, bytes]]:
    try:
        with path.open("rb") as file:
            for number, text in enumerate(iter(partial(file.readline, MAX_LINE_BYTES + 1), b""), 1):
                if len(text) > MAX_LINE_BYTES:
                    raise TooLargeError(f"{path}: line {number} is longer than {MAX_LINE_BYTES >> 20} MiB")
                if text := text.removeprefix(codecs.BOM_UTF8).strip():
                    yield number, text
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def not_an_export(path: Path) -> InputError:
    return InputError(
        f"no line of {path} is an exported event; it must be UTF-8 JSON Lines, one event a line, "
        "as `routebus audit export` writes them"
    )


class ExportFile:
    """An export as a place to read records from. It has no index, so every read is a scan."""

    def __init__(self, path: Path) -> None:
        self._path = path

    @cached_property
    def _extent(self) -> Extent:
        last = seen = 0
        for group in groups(self._path):
            seen, last = seen + 1, max(last, group.lines[0].position if group.lines else 0)
        if seen and not last:
            raise not_an_export(self._path)
        return Extent(1, last, self._path.stat().st_size, Retention())

    async def extent(self) -> Extent:
        return self._extent

    async def read(self, first: int, last: int) -> AsyncGenerator[Stored, None]:
        position = 1
        for group in groups(self._path):
            position = group.lines[0].position if group.lines else position
            if first <= position <= last:
                yield group.stored() or Stored(position, b" ")

    async def lookup(self, key: int) -> list[Stored]:
        def holds(group: Group) -> bool:
            events = filter(None, (decode_event(line.event) for line in group.lines))
            return any(key_of(id) == key for event in events for id in ids_of(event))

        await self.extent()  # refuses a file that is no export
        return [stored for group in groups(self._path) if holds(group) and (stored := group.stored())]

    async def position_at(self, moment: float) -> int:
        return 1

    async def aclose(self) -> None:
        """No file is held open."""
