"""Opening a SQLite file, and a write-once store in one of its tables."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from routebus.base.errors import InputError, UnavailableError

BUSY_SECONDS = 30


def connect(path: str | Path, *, create: bool = True) -> sqlite3.Connection:
    """A connection with no implicit transactions, to a file that other processes may be using.

    Without `create`, the file must exist and opening it changes nothing.
    """
    if create and str(path) not in ("", ":memory:"):
        _keep_private(Path(path))
    target = path if create else f"{Path(path).absolute().as_uri()}?mode=rw"
    db = sqlite3.connect(
        target, uri=not create, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
    )
    deadline = time.monotonic() + BUSY_SECONDS
    while create:
        try:
            db.execute("PRAGMA journal_mode=WAL")
            break
        except sqlite3.Error as error:
            # Changing the journal mode ignores the busy timeout, and racing openers of a new file all try it.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                db.close()
                raise
            time.sleep(0.01)
    return db


def _keep_private(path: Path) -> None:
    """SQLite gives its journal files the mode of this one. A group that may write was meant to."""
    with suppress(OSError):  # SQLite names what is wrong with the path
        # Closing a descriptor of a file that is open would drop this process's locks on it.
        if not path.exists():
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
        for file in (path, Path(f"{path}-wal"), Path(f"{path}-shm")):
            if file.is_file() and (mode := file.stat().st_mode) & 0o077:
                file.chmod(mode & (0o770 if mode & 0o020 else 0o700))


class Database:
    """One connection that threads share."""

    def __init__(self, path: str | Path) -> None:
        self._lock = threading.Lock()
        try:
            self._connection = connect(path)
            self._connection.execute("PRAGMA secure_delete = ON")
        except sqlite3.Error as error:
            raise InputError(f"cannot open {path} as a SQLite registry: {error}") from None

    @contextmanager
    def transaction(self, mode: Literal["IMMEDIATE", "DEFERRED"]) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._connection:
                self._connection.execute(f"BEGIN {mode}")
                yield self._connection
        except sqlite3.OperationalError as error:
            raise UnavailableError(f"SQLite: {error}") from error

    def empty_journal(self) -> None:
        """It still holds what was just deleted. While others are reading, their closing will do it."""
        with self._lock, suppress(sqlite3.OperationalError):
            self._connection.execute("PRAGMA busy_timeout = 200")
            try:
                self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            finally:
                self._connection.execute(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000}")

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

    def retention(self) -> float | None:
        """Seconds. The file holds it, so that no configuration can prune what another one keeps."""
        with self._database.transaction("DEFERRED") as db:
            if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'retention'").fetchone():
                return None
            row = db.execute("SELECT seconds FROM retention WHERE name = ?", (self._table,)).fetchone()
        return float(row[0]) if row else None

    def retain(self, seconds: float, *, may_shorten: bool = False) -> None:
        with self._database.transaction("IMMEDIATE") as db:
            db.execute("CREATE TABLE IF NOT EXISTS retention (name TEXT PRIMARY KEY, seconds REAL)")
            db.execute(
                "INSERT INTO retention VALUES (?, ?) ON CONFLICT (name) "
                "DO UPDATE SET seconds = excluded.seconds WHERE ? OR seconds < excluded.seconds",
                (self._table, seconds, may_shorten),
            )

    def prune(self) -> None:
        """Rows are in order of age, so this reads only those that it deletes."""
        if seconds := self.retention():
            first_kept = f"SELECT rowid FROM {self._table} WHERE at >= ? ORDER BY rowid LIMIT 1"
            with self._database.transaction("IMMEDIATE") as db:
                delete = f"DELETE FROM {self._table} WHERE rowid < coalesce(({first_kept}), 9e18)"
                db.execute(delete, (time.time() - seconds,))
