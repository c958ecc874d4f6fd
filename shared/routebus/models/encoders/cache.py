"""Vectors on disk, by model and text, shared by every process on the machine."""

import hashlib
import os
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from routebus.base.logs import log
from routebus.reading.keyword import Encoder

FILE_NAME = "vectors-v1.sqlite"
_CHUNK = 256
_SCHEMA = "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)"


def default_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "routebus"


class CachedEncoder:
    """An encoder that embeds a text once. A cache that cannot be used costs time, never an answer."""

    def __init__(self, encoder: Encoder, folder: Path | str | None = None) -> None:
        self.name = encoder.name
        self._encoder = encoder
        self._model = getattr(encoder, "revision", encoder.name)
        self._path: Path | None = Path(folder or default_folder()) / FILE_NAME

    def __call__(self, texts: Sequence[str], /) -> NDArray[np.float32]:
        # In chunks, so that an interrupted start keeps its work and replicas use each other's.
        rows = [row for at in range(0, len(texts), _CHUNK) for row in self._chunk(texts[at : at + _CHUNK])]
        return np.stack([np.frombuffer(row, "<f4") for row in rows]) if rows else np.zeros((0, 0), np.float32)

    def _chunk(self, texts: Sequence[str]) -> list[bytes]:
        keys = [hashlib.sha256(f"{self._model}\0{t}".encode(errors="replace")).digest() for t in texts]
        select = f"SELECT key, vector FROM vectors WHERE key IN ({','.join('?' * len(keys))})"
        known = dict(self._execute(select, keys))
        if missing := {key: text for key, text in zip(keys, texts, strict=True) if key not in known}:
            vectors = self._encoder(list(missing.values()))
            new = {key: row.astype("<f4").tobytes() for key, row in zip(missing, vectors, strict=True)}
            insert = f"INSERT OR IGNORE INTO vectors VALUES {','.join(['(?,?)'] * len(new))}"
            self._execute(insert, [value for pair in new.items() for value in pair])
            known |= new
        return [known[key] for key in keys]

    def _execute(self, statement: str, values: list[bytes]) -> list[tuple[bytes, bytes]]:
        if not (path := self._path):
            return []
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as database:
                database.execute(_SCHEMA)
                return database.execute(statement, values).fetchall()
        except (OSError, sqlite3.Error) as error:
            self._path = None
            log.warning("vectors.cache_unusable", path=str(path), reason=str(error))
            return []
