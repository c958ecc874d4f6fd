"""Values that are kept for a short while and can be erased, on NATS and in SQLite."""

import math
import sqlite3
import time
from contextlib import suppress
from typing import Self

from nats.aio.client import Client
from nats.js import api
from nats.js.errors import APIError

from routebus.base.errors import UnavailableError
from routebus.store.sqlite import Database
from routebus.store.streams import ATTEMPT_SECONDS, ensure_stream, last_message, persistently, publish
from routebus_contracts.subjects import SHELF_BUCKET

_STREAM = f"KV_{SHELF_BUCKET}"
_PREFIX = f"$KV.{SHELF_BUCKET}."
_HEADROOM = 4096
_OUTRUN = (10071, 10164)


class KVShelf:
    def __init__(self, nc: Client) -> None:
        self._nc, self._js = nc, nc.jetstream(timeout=ATTEMPT_SECONDS)
        self.max_bytes = nc.max_payload - _HEADROOM

    @classmethod
    async def open(cls, nc: Client, replicas: int = 1) -> Self:
        config = api.StreamConfig(
            name=_STREAM,
            subjects=[f"{_PREFIX}>"],
            max_msgs_per_subject=1,
            allow_msg_ttl=True,
            allow_direct=False,  # a follower's direct read can be stale
            num_replicas=replicas,
        )
        await ensure_stream(nc.jetstream(), config)
        return cls(nc)

    async def put(self, key: str, value: bytes, seconds: float) -> None:
        if len(value) > self.max_bytes:
            raise UnavailableError(f"{len(value):,} bytes are more than NATS carries")
        try:
            await persistently(publish, self._nc, _PREFIX + key, value, _lasting(seconds))
        except APIError as error:
            raise UnavailableError(f"{_STREAM} refused a write: {error.description}") from None

    async def get(self, key: str) -> bytes | None:
        message = await last_message(self._nc, _STREAM, _PREFIX + key)
        return message.data if message else None

    async def swap(self, key: str, old: bytes | None, new: bytes, seconds: float) -> bytes:
        likely_absent = old is None

        async def attempt() -> bytes:
            nonlocal likely_absent
            found = None if likely_absent else await last_message(self._nc, _STREAM, _PREFIX + key)
            guessed, likely_absent = likely_absent, False
            if found and found.data != old:
                return found.data
            expected = {"Nats-Expected-Last-Subject-Sequence": str(found.seq if found else 0)}
            try:
                await publish(self._nc, _PREFIX + key, new, _lasting(seconds) | expected)
            except APIError as error:
                if guessed:
                    return await attempt()
                if error.err_code in _OUTRUN:
                    raise TimeoutError from error
                raise
            return new

        return await persistently(attempt)

    async def erase(self, key: str) -> None:
        if message := await last_message(self._nc, _STREAM, _PREFIX + key):
            with suppress(APIError):  # already gone
                await persistently(self._js.delete_msg, _STREAM, message.seq)


def _lasting(seconds: float) -> dict[str, str]:
    return {"Nats-TTL": f"{math.ceil(seconds)}s"}


class SQLiteShelf:
    max_bytes = 512 * 1024 * 1024

    def __init__(self, database: Database) -> None:
        self._database = database
        with database.transaction("IMMEDIATE") as db:
            db.execute("CREATE TABLE IF NOT EXISTS shelf (key TEXT PRIMARY KEY, until REAL, value BLOB)")
            db.execute("CREATE INDEX IF NOT EXISTS shelf_until ON shelf (until)")
            _expire(db)

    async def put(self, key: str, value: bytes, seconds: float) -> None:
        with self._database.transaction("IMMEDIATE") as db:
            _put(db, key, value, seconds)

    async def get(self, key: str) -> bytes | None:
        with self._database.transaction("DEFERRED") as db:
            return _get(db, key)

    async def swap(self, key: str, old: bytes | None, new: bytes, seconds: float) -> bytes:
        with self._database.transaction("IMMEDIATE") as db:
            if (found := _get(db, key)) is not None and found != old:
                return found
            _put(db, key, new, seconds)
            return new

    async def erase(self, key: str) -> None:
        with self._database.transaction("IMMEDIATE") as db:
            erased = db.execute("DELETE FROM shelf WHERE key = ?", (key,)).rowcount
        if erased:
            self._database.empty_journal()


def _expire(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM shelf WHERE until <= ?", (time.time(),))


def _put(db: sqlite3.Connection, key: str, value: bytes, seconds: float) -> None:
    _expire(db)
    db.execute("INSERT OR REPLACE INTO shelf VALUES (?, ?, ?)", (key, time.time() + seconds, value))


def _get(db: sqlite3.Connection, key: str) -> bytes | None:
    row = db.execute("SELECT value FROM shelf WHERE key = ? AND until > ?", (key, time.time())).fetchone()
    return bytes(row[0]) if row else None
