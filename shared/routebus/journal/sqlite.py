"""Records in SQLite, beside the registry's tables."""

import asyncio
import sqlite3
import threading
import time
from collections.abc import AsyncGenerator, Callable, Collection
from pathlib import Path
from typing import Any, TypeVar

from routebus.journal.chain import decode_record, link_to
from routebus.journal.store import Extent, NotStoredError, Retention, Stored, check_room, full
from routebus.store.sqlite import connect
from routebus_contracts.events import Link

T = TypeVar("T")
PAGE_BYTES = 1024 * 1024

_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS audit_records"
    " (position INTEGER PRIMARY KEY, at REAL NOT NULL, data TEXT NOT NULL)",
    "CREATE INDEX IF NOT EXISTS audit_records_at ON audit_records (at)",
    "CREATE TABLE IF NOT EXISTS audit_keys (key INTEGER, position INTEGER, PRIMARY KEY (key, position))"
    " WITHOUT ROWID",
    "CREATE INDEX IF NOT EXISTS audit_keys_position ON audit_keys (position)",
    "CREATE TABLE IF NOT EXISTS audit_state"
    " (one INTEGER PRIMARY KEY, first INTEGER, last INTEGER, size INTEGER, max_age REAL, max_bytes INTEGER)",
)
_SELECT = "SELECT position, CAST(data AS BLOB) FROM audit_records"


class SQLiteRecords:
    """Without `retention` it only reads, and a file that has no log yet reads as an empty one."""

    def __init__(self, path: str | Path, retention: Retention | None = None) -> None:
        self._path, self._initial = Path(path), retention
        self._connection: sqlite3.Connection | None = None
        self._lock = threading.Lock()

    async def append(self, data: bytes, link: Link, keys: Collection[int]) -> None:
        await self._run(lambda db: self._insert(db, data, keys))

    async def anchor(self) -> Link | None:
        rows = await self._query(f"{_SELECT} ORDER BY position DESC LIMIT 1")
        record = decode_record(rows[0][1]) if rows else None
        return link_to(record) if record else None

    async def extent(self) -> Extent:
        def measure(db: sqlite3.Connection) -> Extent:
            if self._initial:  # SQLite has no clock of its own, so writers apply the retention
                with db:
                    db.execute("BEGIN IMMEDIATE")
                    _expire(db)
            return _extent(db)

        return await self._run(measure)

    async def read(self, first: int, last: int) -> AsyncGenerator[Stored, None]:
        def page(db: sqlite3.Connection) -> list[Stored]:
            found, size = [], 0
            for position, data in db.execute(
                f"{_SELECT} WHERE position BETWEEN ? AND ? ORDER BY 1", (first, last)
            ):
                found.append(Stored(position, data or b" "))  # an emptied row is damage, not a piece
                if (size := size + len(data)) > PAGE_BYTES:
                    break
            return found

        while first <= last and (records := await self._run(page)):
            for stored in records:
                yield stored
            first = records[-1].position + 1

    async def lookup(self, key: int) -> list[Stored]:
        rows = await self._query(f"{_SELECT} JOIN audit_keys USING (position) WHERE key = ? ORDER BY 1", key)
        return [Stored(*row) for row in rows]

    async def position_at(self, moment: float) -> int:
        rows = await self._query(
            "SELECT position FROM audit_records WHERE at >= ? ORDER BY at LIMIT 1", moment
        )
        return int(rows[0][0]) if rows else (await self.extent()).last + 1

    async def retain(self, retention: Retention) -> None:
        def update(db: sqlite3.Connection) -> None:
            _prepare(db, retention)
            check_room(_extent(db), retention)
            with db:
                db.execute("BEGIN IMMEDIATE")
                limits = (retention.max_age, retention.max_bytes)
                db.execute("UPDATE audit_state SET max_age = ?, max_bytes = ?", limits)
                _expire(db)

        await self._run(update)

    async def aclose(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
                self._connection = None

    def _insert(self, db: sqlite3.Connection, data: bytes, keys: Collection[int]) -> None:
        with db:
            db.execute("BEGIN IMMEDIATE")
            last, size, limit = db.execute("SELECT last, size, max_bytes FROM audit_state").fetchone()
            if limit and size + len(data) > limit:
                raise full(f"{size:,} of {limit:,} bytes")
            db.execute("INSERT INTO audit_records VALUES (?, ?, ?)", (last + 1, time.time(), data.decode()))
            db.executemany("INSERT INTO audit_keys VALUES (?, ?)", [(key, last + 1) for key in keys])
            db.execute("UPDATE audit_state SET last = last + 1, size = size + ?", (len(data),))

    async def _query(self, sql: str, *values: object) -> list[Any]:
        return await self._run(lambda db: db.execute(sql, values).fetchall() if _has_log(db) else [])

    async def _run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        def locked() -> T:
            with self._lock:
                try:
                    return work(self._connection or self._connect())
                except sqlite3.Error as error:
                    raise NotStoredError(f"cannot use the audit log in {self._path}: {error}") from error

        return await asyncio.to_thread(locked)

    def _connect(self) -> sqlite3.Connection:
        db = connect(self._path, create=self._initial is not None)
        if self._initial:
            _prepare(db, self._initial)
        self._connection = db
        return db


def _has_log(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM sqlite_master WHERE name = 'audit_state'").fetchone())


def _prepare(db: sqlite3.Connection, retention: Retention) -> None:
    if _has_log(db):
        return
    with db:
        db.execute("BEGIN IMMEDIATE")
        for statement in _SCHEMA:
            db.execute(statement)
        limits = (retention.max_age, retention.max_bytes)
        db.execute("INSERT OR IGNORE INTO audit_state VALUES (1, 1, 0, 0, ?, ?)", limits)


def _extent(db: sqlite3.Connection) -> Extent:
    query = "SELECT first, last, size, max_age, max_bytes FROM audit_state"
    row = db.execute(query).fetchone() if _has_log(db) else None
    return Extent(row[0], row[1], row[2], Retention(row[3], row[4])) if row else Extent(1, 0, 0, Retention())


def _expire(db: sqlite3.Connection) -> None:
    """Drop the oldest records, always as a prefix of the log."""
    extent = _extent(db)
    if not extent.retention.max_age:
        return
    young = "SELECT position FROM audit_records NOT INDEXED WHERE at >= ? ORDER BY position LIMIT 1"
    (first,) = db.execute(young, (time.time() - extent.retention.max_age,)).fetchone() or (extent.last + 1,)
    old = "SELECT total(length(CAST(data AS BLOB))) FROM audit_records WHERE position < ?"
    size = int(db.execute(old, (first,)).fetchone()[0])
    db.execute("DELETE FROM audit_keys WHERE position < ?", (first,))
    db.execute("DELETE FROM audit_records WHERE position < ?", (first,))
    db.execute("UPDATE audit_state SET first = ?, size = size - ?", (first, size))
