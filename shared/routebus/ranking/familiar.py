"""How much a request's words resemble each route's example requests."""

import zlib
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from routebus.ranking import keys
from routebus.text.words import terms, words
from routebus_contracts.base import digest

Floats = NDArray[np.float64]

MINOR = 0.5
"""What a pair of terms or a prefix counts, beside a term."""
# Beyond its strongest routes a word says next to nothing, and would cost every plan its whole list.
_MOST_ROUTES = 200
# Among many examples, one has little say in the whole. A request in its very words is still like it.
_REPEATED = 0.7


class Familiar:
    """One unit vector for each route, over the keys of its `examples`. Immutable.

    A key counts by the square root of its use in a route, and by how few routes share that use.
    """

    def __init__(self, examples: Mapping[str, Sequence[str]]) -> None:
        self.examples = examples
        hashes, values, sizes = array("I"), array("f"), []
        self._worded: dict[int, tuple[int, ...]] = {}
        for position, texts in enumerate(examples.values()):
            for text in texts:
                found = _keys(text)
                hashes.extend(_hashes(found))
                wording = sum(
                    _hashes(key for key, value in found.items() if value == 1 and not key.isdigit())
                )
                if wording and len(owners := self._worded.get(wording, ())) < _MOST_ROUTES:
                    self._worded[wording] = (*owners, position)
                values.extend(found.values())
                sizes.append(len(found))
        size = len(examples)
        example = np.arange(len(sizes)).repeat(sizes)
        owner = np.arange(size).repeat([len(texts) for texts in examples.values()])
        # The last key is in no route, and stands for every key that is not found.
        known, key = np.unique(np.append(np.frombuffer(hashes, np.uint32), 1 << 32), return_inverse=True)
        cells, cell = np.unique(key[:-1] * size + owner[example], return_inverse=True)
        cell_key, cell_route = np.divmod(cells, size)

        uses = np.bincount(cell).astype(float)
        spread = np.bincount(cell_key, uses, len(known)) ** 2 / np.bincount(
            cell_key, uses**2, len(known)
        ).clip(1)
        self._rarity = 1 - np.log(spread.clip(1)) / np.log(size + 1)
        weighted = np.frombuffer(values, np.float32) * self._rarity[key[:-1]]
        weighted /= np.sqrt(np.bincount(example, weighted**2))[example]
        squares = np.bincount(cell, weighted) * self._rarity[cell_key]
        weights = np.sqrt(squares / np.bincount(cell_route, squares)[cell_route])

        order = np.lexsort((-weights, cell_key))
        counts = np.bincount(cell_key, minlength=len(known))
        self._known, self._starts, self._counts = (
            known,
            counts.cumsum() - counts,
            counts.clip(0, _MOST_ROUTES),
        )
        self._routes, self._weights = cell_route[order].astype(np.int32), weights[order].astype(np.float32)

    @cached_property
    def version(self) -> str:
        """Names these examples to whoever embeds them."""
        return digest(self.examples)[:16]

    def likeness(self, asked: Sequence[str], strengths: Floats, said: NDArray[np.bool_]) -> Floats:
        """The cosine of each row of `strengths`, which weighs the keys `asked`, with each route.

        `said` marks the keys that are the row's own words, and no value.
        """
        wanted = np.fromiter(_hashes(asked), np.int64, len(asked))
        at = self._known.searchsorted(wanted)
        at[self._known[at] != wanted] = -1
        counts = self._counts[at]
        rows = (self._starts[at] - counts.cumsum() + counts).repeat(counts)
        rows += np.arange(len(rows))
        routes, weights = self._routes.take(rows), self._weights.take(rows)
        found = np.zeros((len(strengths), len(self.examples)))
        for row, vector, wording in zip(
            found, strengths * self._rarity[at], (said @ wanted).tolist(), strict=True
        ):
            if length := float(vector @ vector) ** 0.5:
                row += np.bincount(routes, (vector / length).repeat(counts) * weights, len(row))
            for position in self._worded.get(wording, ()):
                row[position] = max(row[position], _REPEATED)
        return found


def _keys(text: str) -> dict[str, float]:
    found = terms(text) or keys.verbatim(words(text))
    minor = [*keys.pairs(found), *filter(None, map(keys.prefix, found))]
    return dict(zip(minor, repeat(MINOR))) | dict.fromkeys(found, 1.0)


def _hashes(found: Iterable[str]) -> Iterator[int]:
    """The same in every process, so that sums run in one order and a replay gives the same scores."""
    return map(zlib.crc32, map(str.encode, found))
