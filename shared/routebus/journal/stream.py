"""Records in a JetStream stream that refuses deletion, and refuses writes when it is full."""

import asyncio
from collections.abc import AsyncGenerator, Collection
from contextlib import aclosing, suppress
from datetime import UTC, datetime
from typing import Any

from nats.aio.client import Client

from routebus.base.errors import AuditUnavailableError, NotFoundError
from routebus.base.logs import log
from routebus.journal import jetstream, stream_index
from routebus.journal.chain import decode_record, link_to
from routebus.journal.jetstream import Delivered, RefusedError
from routebus.journal.store import Extent, NotStoredError, Retention, Stored, check_room, full
from routebus.journal.stream_index import ID_HEADER, KEYS_HEADER, SEGMENT_KEYS
from routebus.store.streams import ATTEMPT_SECONDS, NO_ROOM
from routebus_contracts.events import Link
from routebus_contracts.subjects import AUDIT, AUDIT_INDEX_STREAM, AUDIT_STREAM

PIECES_HEADER = "Routebus-Pieces"
PIECE_BYTES = 512 * 1024
DUPLICATE_SECONDS = 60
CLOCK_SKEW_SECONDS = 300
_FULL = 10077
_NAME_IN_USE = 10058


def _limits(retention: Retention) -> dict[str, Any]:
    age = retention.max_age or 0
    return {
        "max_age": int(age * 10**9),
        "max_bytes": retention.max_bytes or -1,
        "duplicate_window": int(min(age or DUPLICATE_SECONDS, DUPLICATE_SECONDS) * 10**9),
    }


class StreamRecords:
    def __init__(self, nc: Client, role: str = "reader") -> None:
        self._nc, self._role = nc, role
        self._last: Link | None = None
        self._unfiled = 0
        self._indexer: asyncio.Task[None] | None = None

    async def ensure(self, retention: Retention, replicas: int) -> None:
        """Create the streams if they are absent. An existing stream keeps its limits."""
        guarded = {"deny_delete": True, "deny_purge": True, "discard": "new", "num_replicas": replicas}
        await self._create(AUDIT_STREAM, f"{AUDIT}.*.log", guarded | _limits(retention))
        age = (await self.extent()).retention.max_age
        await self._create(AUDIT_INDEX_STREAM, stream_index.SUBJECTS, guarded | _limits(Retention(age)))

    async def append(self, data: bytes, link: Link, keys: Collection[int]) -> None:
        """A record too large for one message goes in pieces; the last makes it count and names the others."""
        size = min(PIECE_BYTES, self._nc.max_payload // 2)
        *leading, final = (data[start : start + size] for start in range(0, len(data), size))
        id = link.digest[:32]
        headers = {ID_HEADER: id, KEYS_HEADER: stream_index.header_for(keys)}
        if leading:
            sent = [
                await self._publish(piece, {ID_HEADER: f"{id}.{number}", PIECES_HEADER: "more"})
                for number, piece in enumerate(leading)
            ]
            headers[PIECES_HEADER] = " ".join(map(str, sent))
        position = await self._publish(final, headers)
        self._last = link
        self._unfiled += len(keys)
        # The position's turn covers logs that are written by many short-lived processes.
        due = self._unfiled >= SEGMENT_KEYS or position % SEGMENT_KEYS == 0
        if due and (self._indexer is None or self._indexer.done()):
            self._unfiled, self._indexer = 0, asyncio.create_task(self._index())

    async def anchor(self) -> Link | None:
        """This writer's own last record, or else the stream's. A chain can do without one."""
        if self._last is None:
            with suppress(TimeoutError, AuditUnavailableError):
                async with asyncio.timeout(ATTEMPT_SECONDS):
                    newest = await jetstream.get(self._nc, AUDIT_STREAM, last_by_subj=f"{AUDIT}.*.log")
                    if record := newest and decode_record((await self._whole(newest)).data):
                        return link_to(record)
        return self._last

    async def extent(self) -> Extent:
        info = await self._info(AUDIT_STREAM)
        if info is None:
            raise NotFoundError("this server has no audit log yet; start the services with `routebus up`")
        state, config = info["state"], info["config"]
        limits = Retention(config["max_age"] / 10**9 or None, max(config["max_bytes"], 0) or None)
        return Extent(max(state["first_seq"], 1), state["last_seq"], state["bytes"], limits)

    async def read(self, first: int, last: int) -> AsyncGenerator[Stored, None]:
        async with aclosing(jetstream.scan(self._nc, AUDIT_STREAM, first, last)) as messages:
            async for message in messages:
                yield await self._whole(message)

    async def lookup(self, key: int) -> list[Stored]:
        extent = await self.extent()
        positions = await stream_index.positions(self._nc, key, extent.first, extent.last)
        messages = [await jetstream.get(self._nc, AUDIT_STREAM, seq=position) for position in positions]
        return [await self._whole(message) for message in messages if message]

    async def position_at(self, moment: float) -> int:
        start = datetime.fromtimestamp(min(max(moment - CLOCK_SKEW_SECONDS, 0), 2**32), UTC).isoformat()
        options = {"deliver_policy": "by_start_time", "opt_start_time": start}
        consumer = await jetstream.create_consumer(self._nc, AUDIT_STREAM, options)
        await jetstream.drop_consumer(self._nc, AUDIT_STREAM, consumer["name"])
        return int(consumer["delivered"]["stream_seq"])

    async def retain(self, retention: Retention) -> None:
        check_room(await self.extent(), retention)
        for name, limits in ((AUDIT_STREAM, retention), (AUDIT_INDEX_STREAM, Retention(retention.max_age))):
            if info := await self._info(name):
                await jetstream.call(self._nc, f"STREAM.UPDATE.{name}", info["config"] | _limits(limits))

    async def aclose(self) -> None:
        if self._indexer:
            await asyncio.wait([self._indexer], timeout=ATTEMPT_SECONDS)
            self._indexer.cancel()

    async def _publish(self, data: bytes, headers: dict[str, str]) -> int:
        # The server closes the connection for good on a message above its limit.
        if len(data) + sum(map(len, headers.values())) + 128 > self._nc.max_payload:
            raise NotStoredError("an audit record does not fit this server's max_payload; raise it to 1 MB")
        try:
            ack = await jetstream.ask(self._nc, f"{AUDIT}.{self._role}.log", data, headers)
        except RefusedError as error:
            if error.number in NO_ROOM:
                raise NotStoredError(f"the store is full: NATS says {error.description}") from None
            raise full(error.description) if error.number == _FULL else error from None
        if ack.get("duplicate"):
            # Some servers remember the id of a message that they then failed to store.
            held = await jetstream.get(self._nc, AUDIT_STREAM, seq=ack["seq"]) if ack["seq"] else None
            if not held or held.headers.get(ID_HEADER) != headers[ID_HEADER]:
                raise AuditUnavailableError("the audit stream lost a write while it recovered; try again")
        return int(ack["seq"])

    async def _whole(self, message: Delivered) -> Stored:
        pieces = message.headers.get(PIECES_HEADER, "")
        if pieces == "more":
            return Stored(message.position, b"")
        data = []
        for position in map(int, filter(str.isdecimal, pieces.split())):
            if piece := await jetstream.get(self._nc, AUDIT_STREAM, seq=position):
                data.append(piece.data)
            elif position < (await self.extent()).first:
                return Stored(message.position, b"")
        return Stored(message.position, b"".join([*data, message.data]) or b" ")

    async def _index(self) -> None:
        try:
            extent = await self.extent()
            await stream_index.catch_up(self._nc, self._role, extent.first, extent.last)
        except Exception as error:
            log.warning("audit.index_behind", reason=str(error))

    async def _info(self, name: str) -> Any:
        try:
            return await jetstream.call(self._nc, f"STREAM.INFO.{name}")
        except RefusedError as error:
            if error.number == jetstream.NO_STREAM:
                return None
            raise

    async def _create(self, name: str, subject: str, config: dict[str, Any]) -> None:
        if await self._info(name):
            return
        try:
            await jetstream.call(
                self._nc, f"STREAM.CREATE.{name}", {"name": name, "subjects": [subject]} | config
            )
        except RefusedError as error:
            if error.number != _NAME_IN_USE and not await self._info(name):
                raise
