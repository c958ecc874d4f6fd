"""A write-once store in one SQLite table."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from routebus.base.errors import InputError, UnavailableError


class Database:
    """One connection that threads share."""

    def __init__(self, path: str | Path) -> None:
        self._lock = threading.Lock()
        try:
            self._connection = sqlite3.connect(
                path, timeout=30, isolation_level=None, check_same_thread=False
            )
            self._use_wal()
        except sqlite3.Error as error:
            raise InputError(f"cannot open {path} as a SQLite registry: {error}") from None

    def _use_wal(self) -> None:
        # Changing the journal mode ignores the busy timeout, and racing openers of a new file all try it.
        for attempts_left in reversed(range(200)):
            try:
                self._connection.execute("PRAGMA journal_mode=WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or not attempts_left:
                    raise
                time.sleep(0.02)

    @contextmanager
    def transaction(self, mode: Literal["IMMEDIATE", "DEFERRED"]) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._connection:
                self._connection.execute(f"BEGIN {mode}")
                yield self._connection
        except sqlite3.OperationalError as error:
            raise UnavailableError(f"SQLite: {error}") from error

    def close(self) -> None:
        self._connection.close()


class SQLiteStore:
    def __init__(self, database: Database, table: Literal["registry", "ledger"]) -> None:
        self._database = database
        self._table = table
        self._insert = f"INSERT OR IGNORE INTO {table} VALUES (?, ?, ?)"
        self._select = f"SELECT value FROM {table} WHERE key = ?"
        with database.transaction("DEFERRED") as db:
            exists = db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (table,)).fetchone()
        if not exists:
            with database.transaction("IMMEDIATE") as db:
                db.execute(f"CREATE TABLE IF NOT EXISTS {table} (key TEXT PRIMARY KEY, value BLOB, at REAL)")

    async def create(self, key: str, value: bytes) -> bytes:
        with self._database.transaction("IMMEDIATE") as db:
            db.execute(self._insert, (key, value, time.time()))
            return bytes(db.execute(self._select, (key,)).fetchone()[0])

    async def create_many(self, values: Mapping[str, bytes]) -> None:
        with self._database.transaction("IMMEDIATE") as db:
            db.executemany(self._insert, ((key, value, time.time()) for key, value in values.items()))

    async def get(self, key: str) -> bytes | None:
        return (await self.get_many([key]))[0]

    async def get_many(self, keys: Sequence[str]) -> list[bytes | None]:
        with self._database.transaction("DEFERRED") as db:
            rows = [db.execute(self._select, (key,)).fetchone() for key in keys]
        return [row and row[0] for row in rows]

    async def keys(self, prefix: str) -> list[str]:
        query = f"SELECT key FROM {self._table} WHERE key > ? AND key < ?"
        with self._database.transaction("DEFERRED") as db:
            return [key for (key,) in db.execute(query, (f"{prefix}.", f"{prefix}/"))]

    def forget_before(self, moment: float) -> None:
        """Apply retention. Rows are in order of age, so this reads only those that it deletes."""
        first_kept = f"SELECT rowid FROM {self._table} WHERE at >= :moment ORDER BY rowid LIMIT 1"
        with self._database.transaction("IMMEDIATE") as db:
            db.execute(
                f"DELETE FROM {self._table} WHERE rowid < coalesce(({first_kept}), 9e18)", {"moment": moment}
            )
