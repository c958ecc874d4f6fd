"""Reading the log, from a store or an export. Nothing here checks signatures; `verify` does."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from datetime import UTC, datetime, timedelta

from routebus.journal.chain import check_format, decode_event, decode_record
from routebus.journal.filters import EVERYTHING, Filter, LogEntry
from routebus.journal.store import Source, Stored, ids_of, key_of
from routebus_contracts.events import Seal

POLL_SECONDS = 0.25
_EPOCH = datetime.fromtimestamp(0, UTC)
_LATEST = 253_402_300_799_000_000


def time_of(seal: Seal) -> datetime:
    return _EPOCH + timedelta(microseconds=min(max(seal.at, 0), _LATEST))


class AuditReader:
    """`unreadable` counts the records and events that were passed over because they could not be decoded."""

    def __init__(self, store: Source) -> None:
        self.store = store
        self.unreadable = 0

    async def span(self, where: Filter = EVERYTHING) -> tuple[int, int]:
        """The first and last positions that may hold a match."""
        extent = await self.store.extent()
        since = await self.store.position_at(where.since.timestamp()) if where.since else 0
        return max(extent.first, since), extent.last

    async def entries(self, where: Filter = EVERYTHING, *, after: int = 0) -> AsyncGenerator[LogEntry, None]:
        """Oldest first, from beyond position `after` up to the log's end as it is now."""
        first, last = await self.span(where)
        async with aclosing(self.between(max(first, after + 1), last, where)) as entries:
            async for entry in entries:
                yield entry

    async def between(
        self, first: int, last: int, where: Filter = EVERYTHING
    ) -> AsyncGenerator[LogEntry, None]:
        async with aclosing(self.store.read(first, last)) as records:
            async for stored in records:
                for entry in self._entries(stored):
                    if where.matches(entry):
                        yield entry

    async def newest(
        self, count: int, where: Filter = EVERYTHING, *, last: int | None = None
    ) -> list[LogEntry]:
        """The last `count` matches up to position `last`, oldest first."""
        first, end = await self.span(where)
        end, width = end if last is None else min(last, end), 16
        found: list[LogEntry] = []
        while len(found) < count and end >= first:
            window: deque[LogEntry] = deque(maxlen=count - len(found))
            async for entry in self.between(max(first, end - width + 1), end, where):
                window.append(entry)
            found[:0] = window
            end, width = end - width, width * 4
        return found

    async def follow(self, where: Filter = EVERYTHING, *, backlog: int = 0) -> AsyncGenerator[LogEntry, None]:
        """The newest `backlog` matches, then every new one, without end."""
        seen = (await self.store.extent()).last
        for entry in await self.newest(backlog, where, last=seen):
            yield entry
        while True:
            last = (await self.store.extent()).last
            async with aclosing(self.between(seen + 1, last, where)) as entries:
                async for entry in entries:
                    yield entry
            seen = last
            await asyncio.sleep(POLL_SECONDS)

    async def find(self, id: str) -> list[LogEntry]:
        """The events with this id, and for a plan those of its executions too."""
        records = await self.store.lookup(key_of(id))
        return [entry for stored in records for entry in self._entries(stored) if id in ids_of(entry.event)]

    def _entries(self, stored: Stored) -> Iterable[LogEntry]:
        if not stored.data:
            return
        if (record := decode_record(stored.data)) is None:
            self.unreadable += 1
            return
        check_format(record.seal.format)
        at = time_of(record.seal)
        for raw in record.events:
            if (event := decode_event(raw)) is None:
                self.unreadable += 1
            else:
                yield LogEntry(position=stored.position, at=at, writer=record.seal.writer, event=event)
