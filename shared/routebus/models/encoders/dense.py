"""Nearest-route search over the vectors of an index's passages, which are cached on disk."""

import hashlib
import os
import sqlite3
import threading
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from routebus.base.errors import InputError, UnavailableError
from routebus.base.logs import log
from routebus.ranking.familiar import Familiar
from routebus.ranking.index import Index
from routebus.reading.analyzer import Encoder
from routebus.store.sqlite import connect
from routebus_contracts.base import digest
from routebus_contracts.questions import Compare, Compared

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
            with closing(connect(path)) as database:
                database.execute(_SCHEMA)
                return database.execute(statement, values).fetchall()
        except (OSError, sqlite3.Error) as error:
            self._path = None
            log.warning("vectors.cache_unusable", path=str(path), reason=str(error))
            return []


_DIGITS = 3


@dataclass(frozen=True, slots=True)
class _Table:
    """One row of `matrix` for each passage; a route's rows start at its entry in `starts`."""

    routes: list[str]
    positions: dict[str, int]
    texts: list[str]
    starts: NDArray[np.intp]
    matrix: NDArray[np.float32]


@dataclass(frozen=True, slots=True)
class _Means:
    """The direction of each route's examples. `table.texts` holds a digest of each route's."""

    version: str
    table: _Table


class DenseIndex:
    """`compare` answers from the last finished `sync`, so a new route is at first found by its words."""

    def __init__(self, encoder: Encoder, cache_dir: Path | str | None = None) -> None:
        self.encoder = encoder
        self._embed = CachedEncoder(encoder, cache_dir)
        self._table: _Table | None = None
        self._means: _Means | None = None
        self._synced: Index | None = None
        self._syncing = threading.Lock()

    def sync(self, index: Index) -> None:
        """Embed the passages that are new. Blocks; safe in a thread."""
        with self._syncing:
            if index is self._synced:
                return
            passages = {route.id: index.passages(route) for route in index.snapshot.routes()}
            routes = sorted(passages)
            texts = [text for route in routes for text in passages[route]]
            starts = np.cumsum([0, *(len(passages[route]) for route in routes)])[:-1]
            positions = {route: position for position, route in enumerate(routes)}
            self._table = _Table(routes, positions, texts, starts, self._matrix(texts))
            self._means = self._averaged(index.familiar) if index.familiar else None
            self._synced = index

    def _matrix(self, texts: list[str]) -> NDArray[np.float32]:
        known = dict(zip(self._table.texts, self._table.matrix, strict=True)) if self._table else {}
        new = sorted({text for text in texts if text not in known}, key=lambda text: (len(text), text))
        known.update(zip(new, self._embed(new), strict=True))
        return np.array([known[text] for text in texts], np.float32)

    def _averaged(self, familiar: Familiar) -> _Means:
        if self._means and self._means.version == familiar.version:
            return self._means
        before = self._means and self._means.table
        known = dict(zip(before.texts, before.matrix, strict=True)) if before else {}
        names = {route: digest(texts) for route, texts in familiar.examples.items()}
        new = [route for route, name in names.items() if name not in known]
        for at in range(0, len(new), _CHUNK):
            groups = [familiar.examples[route] for route in new[at : at + _CHUNK]]
            vectors = self._embed([text for texts in groups for text in texts])
            sums = np.add.reduceat(vectors, np.cumsum([0, *map(len, groups)])[:-1])
            sums /= np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-12)
            known.update(zip(map(names.__getitem__, new[at : at + _CHUNK]), sums, strict=True))
        positions = {route: position for position, route in enumerate(names)}
        matrix = np.array([known[name] for name in names.values()], np.float32)
        table = _Table(list(names), positions, list(names.values()), np.arange(len(names)), matrix)
        return _Means(familiar.version, table)

    def compare(self, question: Compare) -> Compared:
        if (table := self._table) is None:
            raise UnavailableError("the catalog is still being embedded")
        means = self._means
        tables = [table, means.table] if means and means.version == question.examples else [table]
        if not table.routes:
            return Compared(similarities=[{} for _ in question.vectors])
        scores = [[_scores(each, vector) for vector in question.vectors] for each in tables]
        # A route that is near by one measure is given by both.
        routes = dict.fromkeys(question.routes)
        for each, rows in zip(tables, scores, strict=True):
            routes.update((route, None) for row in rows for route in _nearest(each, row, question.limit))
        found = [[_of(each, row, routes) for row in rows] for each, rows in zip(tables, scores, strict=True)]
        return Compared(similarities=found[0], familiar=found[1] if found[1:] else [])


def _scores(table: _Table, vector: bytes) -> NDArray[np.float32]:
    if len(vector) != table.matrix[0].nbytes:
        raise InputError("the query vector is from another encoder; give analyzer and planner the same one")
    scores: NDArray[np.float32] = table.matrix @ np.frombuffer(vector, "<f4")
    if len(table.texts) > len(table.routes):
        scores = np.maximum.reduceat(scores, table.starts)
    return scores


def _nearest(table: _Table, scores: NDArray[np.float32], limit: int) -> list[str]:
    if (limit := min(limit, len(scores))) <= 0:
        return []
    near = np.flatnonzero(scores >= np.partition(scores, -limit)[-limit])
    return [table.routes[at] for at in near[np.argsort(-scores[near], kind="stable")[:limit]].tolist()]


def _of(table: _Table, scores: NDArray[np.float32], routes: Iterable[str]) -> dict[str, float]:
    chosen = [table.positions[route] for route in routes if route in table.positions]
    return {
        table.routes[at]: round(score, _DIGITS)
        for at, score in zip(chosen, scores[chosen].tolist(), strict=True)
    }
