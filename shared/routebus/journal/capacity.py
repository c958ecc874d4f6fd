"""Refusing new work shortly before the log is full.

The store's own limit is only a backstop. nats-server 2.9 accepts a message that nearly fits and then deletes
the oldest one, and a call that is already under way still needs room for its outcome.
"""

import math
import time

from routebus.journal.store import Extent, NotStoredError, Retention, Store, full

RESERVE = 1 / 16
"""The share of `max_bytes` that only outcomes may use."""

_TRUSTED_SECONDS = 2.0
_RECORD_OVERHEAD = 1024


class Room:
    def __init__(self, store: Store) -> None:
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
