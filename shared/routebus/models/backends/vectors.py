"""Untrusted embeddings made into unit vectors, and a cache of them."""

import threading
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from routebus.base.errors import InvalidDecisionError

Vectors = NDArray[np.float64]


def unit_vectors(raw: Any, count: int) -> Vectors:
    try:
        # One more than is wanted shows a surplus without draining an endless generator.
        found = np.asarray(raw if isinstance(raw, np.ndarray) else list(islice(raw, count + 1)))
    except (TypeError, ValueError, RuntimeError) as error:
        raise InvalidDecisionError(
            "the embedder must return vectors of numbers, all of one dimension"
        ) from error
    if found.ndim != 2 or found.dtype.kind not in "fiu" or len(found) != count:
        raise InvalidDecisionError(
            f"the embedder must return one vector of numbers for each of {count} texts"
        )
    vectors: Vectors = found.astype(np.float64)
    if not np.isfinite(vectors).all():
        raise InvalidDecisionError("the embedder returned a vector that is not finite")
    largest = np.abs(vectors).max(axis=1, keepdims=True, initial=0)
    if not largest.all():
        raise InvalidDecisionError("the embedder returned a zero vector")
    vectors /= largest  # the norm can then neither overflow nor vanish
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors


class VectorCache:
    """The most recently used vectors, by text. Worker threads share it."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._vectors: OrderedDict[str, Vectors] = OrderedDict()
        self._lock = threading.Lock()

    def find(self, texts: Iterable[str]) -> dict[str, Vectors]:
        with self._lock:
            found = {text: self._vectors[text] for text in texts if text in self._vectors}
            for text in found:
                self._vectors.move_to_end(text)
        return found

    def keep(self, vectors: Mapping[str, Vectors]) -> None:
        with self._lock:
            # A copy, because a row would keep its whole batch alive.
            self._vectors.update({text: vector.copy() for text, vector in vectors.items()})
            while len(self._vectors) > self._size:
                self._vectors.popitem(last=False)
