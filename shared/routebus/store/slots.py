"""Slots for limits, on NATS and in SQLite."""

import time
from contextlib import suppress
from typing import Self

from nats.aio.client import Client
from nats.js.errors import APIError

from routebus.store.kv import IF_ABSENT, bucket_config
from routebus.store.protocol import Hold
from routebus.store.sqlite import Database
from routebus.store.streams import ATTEMPT_SECONDS, ensure_stream, last_message, persistently, publish
from routebus_contracts.base import new_id
from routebus_contracts.subjects import SLOTS_BUCKET

_STREAM = f"KV_{SLOTS_BUCKET}"
_KEEP_SECONDS = 2 * 86_400


class KVSlots:
    """Taking is a create and releasing deletes that very message, so no swap is ever needed."""

    def __init__(self, nc: Client) -> None:
        self._nc, self._js = nc, nc.jetstream(timeout=ATTEMPT_SECONDS)

    @classmethod
    async def open(cls, nc: Client, replicas: int) -> Self:
        config = bucket_config(SLOTS_BUCKET, replicas, _KEEP_SECONDS).evolve(deny_delete=False)
        await ensure_stream(nc.jetstream(), config)
        return cls(nc)

    async def take(self, key: str, until: float) -> Hold:
        subject, mine = f"$KV.{SLOTS_BUCKET}.{key}", f"{until} {new_id('slot')}".encode()
        for _ in range(3):
            with suppress(APIError):
                return Hold(await persistently(publish, self._nc, subject, mine, IF_ABSENT), until)
            held = await last_message(self._nc, _STREAM, subject)
            if held and held.data:
                if held.data == mine:
                    return Hold(held.seq, until)
                if (theirs := float(held.data.split()[0])) > time.time():
                    return Hold(None, theirs)
                await self.release(held.seq)
        return Hold(None, time.time())

    async def release(self, ticket: int) -> None:
        with suppress(APIError):  # already gone
            await persistently(self._js.delete_msg, _STREAM, ticket)


class SQLiteSlots:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def take(self, key: str, until: float) -> Hold:
        with self._database.transaction("IMMEDIATE") as db:
            db.execute(
                "CREATE TABLE IF NOT EXISTS slots "
                "(ticket INTEGER PRIMARY KEY AUTOINCREMENT, key UNIQUE, until)"
            )
            db.execute("DELETE FROM slots WHERE key = ? AND until <= ?", (key, time.time()))
            if held := db.execute("SELECT until FROM slots WHERE key = ?", (key,)).fetchone():
                return Hold(None, held[0])
            return Hold(db.execute("INSERT INTO slots VALUES (NULL, ?, ?)", (key, until)).lastrowid, until)

    async def release(self, ticket: int) -> None:
        with self._database.transaction("IMMEDIATE") as db:
            db.execute("DELETE FROM slots WHERE ticket = ?", (ticket,))
