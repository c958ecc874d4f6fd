"""What a route gains, or loses, by how much a request resembles its examples.

A route with no examples gets nothing. One with examples gains when the request is like them and loses when
it is not, the more so the more it has: that keeps both kinds on one scale.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from routebus.ranking.asks import Role
from routebus.ranking.familiar import MINOR
from routebus.ranking.index import FULL_RARITY
from routebus.ranking.matches import Floats, Matches
from routebus.ranking.signals import Signals

Weights = Mapping[str, float]

SIGNALS = ("words", "settled_words", "meaning", "settled_meaning", "taught", "settled", "behind")
GROUNDS = ("sure_words", "sure_meaning", "doubt")
# `scripts/fit_lift.py` fits these. `routebus learn` starts from them, and stores its own.
DEFAULTS: dict[str, dict[str, float]] = {
    "lexical": {
        "words": 18.2,
        "settled_words": 15.0,
        "taught": 0.3,
        "settled": -7.6,
        "behind": 0.59,
        "sure_words": 5.9,
        "doubt": 0.3,
    },
    "hybrid": {
        "words": 2.7,
        "settled_words": 9.5,
        "meaning": 6.6,
        "settled_meaning": 4.5,
        "taught": -0.5,
        "settled": -8.9,
        "behind": 0.52,
        "sure_words": 3.6,
        "sure_meaning": 2.1,
        "doubt": 0.8,
    },
}

_HALF_SETTLED = 4
_FURTHEST_BEHIND = 20
_STRENGTH = np.array(
    [
        {Role.VALUE: 0.4, Role.NUMBER: 0, Role.RELATED: 0, Role.PREFIX: MINOR, Role.PAIR: MINOR}.get(role, 1)
        for role in Role
    ]
    + [0.0]
)


def like_examples(matches: Matches) -> Floats | None:
    """Each ask's likeness to every endpoint's examples, if any has some."""
    index = matches.index
    if index.familiar is None:
        return None
    strengths = _STRENGTH[matches.roles] * (matches.rarity / FULL_RARITY)
    said = matches.roles <= Role.COMMON
    # A phrase of small words is one key, and the terms beside it are only what it was taken to mean.
    if phrases := [at for at, key in enumerate(matches.keys) if " " in key and said[0, at]]:
        said[0] = np.isin(np.arange(len(matches.keys)), phrases)
    alike = index.familiar.likeness(matches.keys, strengths, said)
    if len(index.taught) == len(index.ids):
        return alike
    found = np.zeros((len(matches.asks), len(index.ids)))
    found[:, index.taught] = alike
    return found


@dataclass(slots=True)
class Likeness:
    """For each ask and contender. Only the first rows may have `meaning`; `examples` counts a route's."""

    words: Floats
    meaning: Floats
    examples: NDArray[np.intp]
    barred: NDArray[np.bool_]
    weights: Mapping[str, Weights]

    @classmethod
    def of(cls, signals: Signals, words: Floats, meaning: Floats) -> "Likeness":
        index, slots = signals.matches.index, signals.slots
        # However alike the words, no example makes a write of a request whose verb asks for something else.
        barred = (signals.plane("other_action") >= 1) & index.writes[slots]
        weights = DEFAULTS | index.snapshot.lessons.weights
        return cls(words[:, slots], meaning, index.examples[slots], barred, weights)

    def mode(self, row: int) -> str:
        return "hybrid" if row < len(self.meaning) else "lexical"

    def signals(self, row: int, scores: Floats) -> Floats:
        """A row for each of `SIGNALS`, given the ask's scores without examples."""
        taught, settled = self.examples > 0, self.examples / (self.examples + _HALF_SETTLED)
        words = self.words[row]
        meaning = self.meaning[row] if row < len(self.meaning) else np.zeros(len(words))
        # A description matters less once there are examples, so a route makes up some of what it lacks.
        behind = np.minimum(scores.max(initial=0) - scores, _FURTHEST_BEHIND)
        return np.array(
            [words, settled * words, meaning, settled * meaning, taught, settled, settled * behind]
        )

    def lift(self, row: int, scores: Floats) -> Floats:
        weights = self.weights[self.mode(row)]
        lift: Floats = np.array([weights.get(name, 0.0) for name in SIGNALS]) @ self.signals(row, scores)
        return np.minimum(lift, 0, out=lift, where=self.barred[row])

    def grounds(self, row: int, column: int) -> list[float]:
        """One value for each of `GROUNDS`. A route that has examples, and is unlike them, is doubted."""
        if not self.examples[column]:
            return [0.0, 0.0, 0.0]
        if self.barred[row, column]:
            return [0.0, 0.0, -1.0]
        meaning = float(self.meaning[row, column]) if row < len(self.meaning) else 0.0
        return [float(self.words[row, column]), meaning, -1.0]

    def assurance(self, row: int, column: int) -> float:
        """What a route's examples add to the log-odds that it is right."""
        weights, grounds = self.weights[self.mode(row)], self.grounds(row, column)
        return sum(weights.get(name, 0.0) * value for name, value in zip(GROUNDS, grounds, strict=True))
