"""The first stage: BM25F over the whole catalog, which leaves a short list for each thing asked."""

from collections.abc import Callable, Sequence
from itertools import chain, compress, repeat
from operator import not_

import numpy as np
from numpy.typing import NDArray

from routebus.catalog.routes import Route
from routebus.ranking.asks import Ask, Role
from routebus.ranking.index import FULL_RARITY, Index
from routebus.ranking.postings import FULL_WEIGHT, Integers
from routebus.ranking.weights import ROLES
from routebus.text.actions import READS, Action

Floats = NDArray[np.float64]
Allowed = Callable[[Route], bool] | None

_FULL_ROLE = 64
UNIT = _FULL_ROLE * FULL_RARITY * FULL_WEIGHT
"""What one plain, rare word would score if an endpoint repeated it without end."""


def role_weights() -> Floats:
    """For each role, and then for an absent key."""
    return np.rint([_FULL_ROLE * ROLES.get(role.name.lower(), 1.0) for role in Role] + [0])


ROLE_WEIGHTS = role_weights()


class Matches:
    """Every row of the index that holds a key of the request. `asks[0]` is the whole request.

    `roles[ask, key]` is `ABSENT` where the ask lacks the key. No endpoint holds the `unknown` keys.
    """

    ABSENT = len(Role)

    def __init__(self, index: Index, asks: Sequence[Ask], *, scan: bool = False) -> None:
        self.index, self.asks = index, asks
        self.keys = list(asks[0].roles)
        self.roles = np.array([[*asks[0].roles.values()], *map(self._roles_in, asks[1:])], np.intp)
        starts, self.counts = index.postings.find(self.keys, scan=scan)
        self.unknown = list(compress(self.keys, map(not_, self.counts.tolist())))
        self.rarity = index.rarity.take(self.counts)
        self.strengths = ROLE_WEIGHTS.take(self.roles) * self.rarity
        self._ends = self.counts.cumsum()
        self._rows = (starts - self._ends + self.counts).repeat(self.counts)
        self._rows += np.arange(len(self._rows))
        self._slots = index.postings.slots.take(self._rows).astype(np.intp)
        self._impacts = index.impacts.take(self._rows)

    def _roles_in(self, ask: Ask) -> list[int]:
        return list(map(ask.roles.get, self.keys, repeat(self.ABSENT)))

    def scores(self, number: int) -> Floats:
        """Every endpoint's score for one ask, in units; zero for those that the ask rules out."""
        values = self.strengths[number].repeat(self.counts) * self._impacts
        scores = np.bincount(self._slots, values, len(self.index.ids)).astype(float, copy=False)
        if (eligible := permitted(self.index, self.asks[number])) is not None:
            scores *= eligible
        return scores

    def hits(self, slots: Integers) -> tuple[Integers, Integers, NDArray[np.uint8], NDArray[np.uint8]]:
        """For each key that one of these endpoints holds: which key, which of them, its weight and places."""
        column = np.zeros(len(self.index.ids), np.int32)
        column[slots] = np.arange(1, len(slots) + 1)
        columns = column.take(self._slots)
        hits = columns.nonzero()[0]
        rows, postings = self._rows.take(hits), self.index.postings
        keys = self._ends.searchsorted(hits, "right")
        return keys, columns.take(hits) - 1, postings.weights.take(rows), postings.places.take(rows)


def permitted(index: Index, ask: Ask) -> NDArray[np.bool_] | None:
    """A request only to read never gets what destroys, nor a request to list what creates."""
    if not ask.actions or not ask.actions.issubset(READS):
        return None
    return index.listable if Action.LIST in ask.actions else index.harmless


def best(index: Index, scores: Floats, count: int, allowed: Allowed) -> list[int]:
    """The slots of the highest scores above zero, best first."""
    found: list[int] = []
    seen, reach = 0, count
    while True:
        ordered = _highest(scores, reach)
        fresh = ordered[seen:]
        found += fresh if allowed is None else (slot for slot in fresh if allowed(index.profiles[slot].route))
        if len(found) >= count or len(ordered) < reach:
            return found[:count]
        seen, reach = reach, reach * 8


def _highest(scores: Floats, count: int) -> list[int]:
    # A sample's cut is never above the real one, and leaves few scores to sort.
    sample = scores[:: max(1, len(scores) // (32 * count))]
    sample = sample[sample > 0]  # selecting among many equal values is slow
    slots = (scores >= max(_cut(sample, count), 1)).nonzero()[0]
    if len(slots) > 4 * count:
        slots = slots[scores[slots] >= _cut(scores[slots], count)]
    found: list[int] = slots.take((-scores.take(slots)).argsort(kind="stable")[:count]).tolist()
    return found


def _cut(values: Floats, count: int) -> float:
    """The least of the `count` highest. It reorders `values`."""
    if len(values) <= count:
        return 0
    values.partition(-count)
    return values.item(-count)


def union(*lists: Sequence[int]) -> list[int]:
    return list(dict.fromkeys(chain(*lists)))
