"""Writing events. Whatever arrives during one round trip goes out in the next, under one signature."""

import asyncio
import math
import time
from collections import deque
from typing import NamedTuple

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from routebus.base.errors import AuditUnavailableError, InputError
from routebus.journal.chain import Chain
from routebus.journal.reader import AuditReader
from routebus.journal.store import Extent, NotStoredError, RecordStore, Retention, full, ids_of, key_of
from routebus_contracts.events import AnyEvent, ApprovalChanged, Configured, Finished
from routebus_contracts.jsontext import to_json

RESERVE = 1 / 16
"""The share of `max_bytes` that only outcomes may use."""

_TRUSTED_SECONDS = 2.0
_RECORD_OVERHEAD = 1024


class Capacity:
    """Refuses new work shortly before the log is full.

    The store's own limit is only a backstop: a call that is already under way needs room for its outcome.
    """

    def __init__(self, store: RecordStore) -> None:
        self._store = store
        self._extent = Extent(1, 0, 0, Retention())
        self._allowance = self._until = 0.0

    @property
    def max_age(self) -> float | None:
        return self._extent.retention.max_age

    async def refusal(self, size: int, *, outcomes: bool) -> NotStoredError | None:
        """None if `size` bytes may be written. The nearer the limit, the more often the store is asked."""
        size += _RECORD_OVERHEAD
        if size > self._allowance or time.monotonic() > self._until:
            self._extent, self._until = await self._store.extent(), time.monotonic() + _TRUSTED_SECONDS
            used, limit = self._extent.size, self._extent.retention.max_bytes
            # Other writers spend the same room, so each takes a small part of it on trust.
            self._allowance = min(limit * (1 - RESERVE) - used, limit * RESERVE) / 16 if limit else math.inf
            if limit and used + size > limit * (1 if outcomes else 1 - RESERVE):
                return full(f"{used:,} of {limit:,} bytes")
        self._allowance -= size
        return None


BATCH_BYTES = 256 * 1024
BATCH_CALLS = 256


class _Waiting(NamedTuple):
    events: list[msgspec.Raw]
    keys: list[int]
    outcome: bool
    stored: asyncio.Future[None]

    @property
    def size(self) -> int:
        return sum(map(len, self.events)) + 8 * len(self.keys)


class AuditLog:
    def __init__(self, store: RecordStore, key: Ed25519PrivateKey, role: str) -> None:
        self._store, self._key, self._role = store, key, role
        self._chain: Chain | None = None
        self._waiting: deque[_Waiting] = deque()
        self._flusher: asyncio.Task[None] | None = None
        self._closed = False
        self._capacity = Capacity(store)
        self._in_force: dict[str, Configured] = {}
        self._stated_at = time.monotonic()

    async def record(self, *events: AnyEvent) -> None:
        """RecordStore the events together. After AuditUnavailableError they may or may not be in the log."""
        if self._closed:
            raise AuditUnavailableError("the audit log is closed; the service is stopping")
        if not events:
            return
        outcome = all(map(_ends_something, events))
        events = self._with_configuration(events)
        try:
            encoded = [msgspec.Raw(to_json(event)) for event in events]
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"the request cannot be recorded, as JSON cannot hold it: {error}") from None
        stored = asyncio.get_running_loop().create_future()
        keys = [key_of(id) for event in events for id in ids_of(event)]
        self._waiting.append(_Waiting(encoded, keys, outcome, stored))
        if self._flusher is None:
            self._flusher = asyncio.create_task(self._flush())
        await stored

    async def find(self, id: str) -> list[AnyEvent]:
        """The events with this id, and for a plan those of its executions too, oldest first."""
        return [entry.event for entry in await AuditReader(self._store).find(id)]

    async def aclose(self) -> None:
        self._closed = True
        if self._flusher:
            await self._flusher
        await self._store.aclose()

    def _with_configuration(self, events: tuple[AnyEvent, ...]) -> tuple[AnyEvent, ...]:
        """Repeat the configuration now and then, or it would expire before the plans made with it."""
        again: tuple[AnyEvent, ...] = ()
        if (max_age := self._capacity.max_age) and (
            now := time.monotonic()
        ) - self._stated_at > max_age / 100:
            again, self._stated_at = tuple(self._in_force.values()), now
        for event in events:
            if isinstance(event, Configured):
                self._in_force[event.kind] = event
        return again + events

    async def _flush(self) -> None:
        try:
            while self._waiting:
                batch = self._next_batch()
                try:
                    if admitted := await self._admit(batch):
                        await self._append(admitted)
                except Exception as error:
                    # Those queued behind a failure share it, which bounds every caller's wait.
                    _settle([*batch, *self._waiting], error)
                    self._waiting.clear()
                else:
                    _settle(batch, None)
        finally:
            self._flusher = None

    def _next_batch(self) -> list[_Waiting]:
        batch, size = list[_Waiting](), 0
        while self._waiting and size < BATCH_BYTES and len(batch) < BATCH_CALLS:
            batch.append(self._waiting.popleft())
            size += batch[-1].size
        return batch

    async def _admit(self, batch: list[_Waiting]) -> list[_Waiting]:
        """Those that there is room for. The others are refused."""
        for outcomes in (False, True):
            refusal = batch and await self._capacity.refusal(sum(w.size for w in batch), outcomes=outcomes)
            if not refusal:
                return batch
            _settle([waiting for waiting in batch if waiting.outcome == outcomes], refusal)
            batch = [waiting for waiting in batch if waiting.outcome]
        return []

    async def _append(self, batch: list[_Waiting]) -> None:
        chain = self._chain or Chain(self._key, self._role, await self._store.anchor())
        record, link = chain.seal([event for waiting in batch for event in waiting.events])
        # If nobody can say whether the record was stored, this chain must end: reusing its place might fork
        # the chain and skipping it might leave a gap. Either way, what was stored stays valid.
        self._chain = None
        try:
            await self._store.append(to_json(record), link, {key for w in batch for key in w.keys})
        except NotStoredError:
            self._chain = chain
            raise
        chain.head, self._chain = link, chain


def _ends_something(event: AnyEvent) -> bool:
    return isinstance(event, Finished) or (isinstance(event, ApprovalChanged) and event.state != "pending")


def _settle(batch: list[_Waiting], error: Exception | None) -> None:
    for waiting in batch:
        if waiting.stored.done():
            continue
        if error is None:
            waiting.stored.set_result(None)
        elif isinstance(error, AuditUnavailableError):
            waiting.stored.set_exception(AuditUnavailableError(str(error)))
        else:
            waiting.stored.set_exception(AuditUnavailableError(f"the audit log cannot be written: {error!r}"))
