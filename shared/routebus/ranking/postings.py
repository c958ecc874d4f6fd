"""For each key, the endpoints that hold it, in a few flat arrays."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from routebus.ranking.documents import Document

Integers = NDArray[np.intp]
FULL_WEIGHT = 256


@dataclass(frozen=True, slots=True)
class Postings:
    """Key `hashes[n]` has the rows from `starts[n]` to `starts[n + 1]`.

    Keys are held as 64-bit hashes, which needs no vocabulary. Hashes differ between processes, and so does
    the order of rows; nothing depends on either, since whatever is summed over rows is a whole number.
    """

    hashes: NDArray[np.int64]
    starts: Integers
    slots: NDArray[np.int32]
    weights: NDArray[np.uint8]
    places: NDArray[np.uint8]

    def find(self, keys: Sequence[str], *, scan: bool = False) -> tuple[Integers, Integers]:
        """Each key's first row and number of rows. `scan` looks at every row in place of searching."""
        wanted = np.fromiter(map(hash, keys), np.int64, len(keys))
        if scan or not len(self.hashes):
            every = np.repeat(self.hashes, np.diff(self.starts))
            rows = [np.flatnonzero(every == key) for key in wanted]
            first = [found[0] if len(found) else 0 for found in rows]
            return np.array(first, np.intp), np.array(list(map(len, rows)), np.intp)
        at = self.hashes[:-1].searchsorted(wanted)
        starts = self.starts.take(at)
        return starts, (self.starts[1:].take(at) - starts) * (self.hashes.take(at) == wanted)


class Batch:
    """New endpoints' rows, gathered compactly until they are merged."""

    def __init__(self) -> None:
        self._hashes, self._counts, self._places = array("q"), array("f"), array("B")
        self._sizes: list[int] = []

    def add(self, document: Document) -> None:
        counts = document.counts
        self._hashes.extend(map(hash, counts))
        self._counts.extend(counts.values())
        self._places.extend(map(document.places.get, counts, repeat(0)))
        self._sizes.append(len(counts))

    def merged(self, slots: Integers, earlier: Postings | None, moved: Integers) -> Postings:
        """`slots` places this batch's endpoints; `moved` gives each earlier slot's new one, or -1."""
        hashes = np.frombuffer(self._hashes, np.int64)
        order = hashes.argsort()
        counts = np.frombuffer(self._counts, np.float32)
        saturated = np.clip(np.rint(FULL_WEIGHT * counts / (counts + 1)), 1, FULL_WEIGHT - 1)
        columns: list[NDArray[Any]] = [
            hashes[order],
            np.repeat(slots.astype(np.int32), self._sizes)[order],
            saturated.astype(np.uint8)[order],
            np.frombuffer(self._places, np.uint8)[order],
        ]
        if earlier is not None:
            kept = _kept(earlier, moved)
            at = kept[0].searchsorted(columns[0])
            columns = [np.insert(old, at, new) for old, new in zip(kept, columns, strict=True)]
        hashes = columns[0]
        is_first = np.ones(len(hashes) + 1, bool)
        is_first[1:-1] = hashes[1:] != hashes[:-1]
        starts = np.flatnonzero(is_first)
        return Postings(hashes[starts[:-1]], starts, *columns[1:])


def _kept(postings: Postings, moved: Integers) -> list[NDArray[Any]]:
    slots = moved.astype(np.int32).take(postings.slots)
    hashes = np.repeat(postings.hashes, np.diff(postings.starts))
    columns: list[NDArray[Any]] = [hashes, slots, postings.weights, postings.places]
    if (moved >= 0).all():
        return columns
    stays = slots >= 0
    return [column[stays] for column in columns]
