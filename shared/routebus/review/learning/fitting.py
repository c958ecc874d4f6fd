"""Fitting the weights of examples to requests that those examples do not include."""

import math
import random
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from routebus.config.planning import RetrievalSettings
from routebus.ranking.lift import GROUNDS, SIGNALS, Weights
from routebus.ranking.matches import Floats
from routebus.ranking.ranking import order, score
from routebus.ranking.shortlist import Contenders

# The share of labels that is assumed wrong, so that no one of them can pull the weights far.
_MISLABELLED = 0.1
# How far each weight is expected to lie from where it starts: that of the plain score, then `SIGNALS`.
_SPREAD = np.array([0.5, 5, 5, 3, 3, 1, 2, 0.3])
_SURE_SPREAD = np.array([5.0, 3, 2])
# Wrong labels pass for wrong routes, and no doubt would make those few enough.
_MOST_CAUTION = 1.5
_LEAST_TEMPERATURE = 0.4
_UNTAUGHT_LOSS = 0.01
_ROUNDS = 12
_SETTINGS = RetrievalSettings()


@dataclass(frozen=True, slots=True)
class Contest:
    """One request's contenders: a row each in `signals`, whose first column is the score without examples."""

    signals: Floats
    right: NDArray[np.bool_]

    @classmethod
    def of(cls, found: Contenders, routes: Collection[str]) -> "Contest | None":
        if found.likeness is None:
            return None
        scores, ids = score(found)[0], found.signals.matches.index.ids
        signals = np.vstack([scores, found.likeness.signals(0, scores) * ~found.likeness.barred[0]]).T
        right = np.array([ids[slot] in routes for slot in found.signals.slots.tolist()], bool)
        listed = found.open[0]
        return cls(signals[listed], right[listed]) if right[listed].any() else None

    def untaught(self, chance: random.Random, share: float, *, right: bool) -> "Contest":
        """As if this share of the wrong routes, and perhaps the `right` one, had no examples."""
        hidden = np.array([chance.random() < share for _ in self.right])
        signals = self.signals.copy()
        signals[np.where(self.right, right, hidden), 1:] = 0
        return Contest(signals, self.right)


class _Table:
    """Contests end to end."""

    def __init__(self, contests: Sequence[Contest]) -> None:
        self.signals = np.vstack([contest.signals for contest in contests])
        self.right = np.concatenate([contest.right for contest in contests])
        self.sizes = np.array([len(contest.right) for contest in contests])
        self.starts = self.sizes.cumsum() - self.sizes

    def sums(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts)

    def behind(self, weights: Floats) -> Floats:
        scores = self.signals @ weights
        behind: Floats = scores - np.maximum.reduceat(scores, self.starts).repeat(self.sizes)
        return behind

    def top1(self, weights: Floats) -> float:
        return float(np.mean(self.sums((self.behind(weights) == 0) * self.right * 1.0) > 0))


def fit_weights(contests: Sequence[Contest], start: Weights, taught: float = 1.0) -> dict[str, float]:
    """A softmax over each request's contenders, by Newton's method, held near `start`.

    Every labelled route has examples, so the contests are also played with examples taken away. That is what
    keeps a route that nobody has used yet from losing its requests. `taught` is the share of routes that have
    examples: unless it is nearly all, the others must hold their own against every one of those.
    """
    chance, share = random.Random(0), max(0.0, 2 * taught - 1.5)
    without = [contest.untaught(chance, share, right=True) for contest in contests]
    table = _Table([*contests, *without, *(each.untaught(chance, share, right=False) for each in contests)])
    say = np.repeat([0.5, 0.25, 0.25], len(contests))
    prior = np.array([1, *(start.get(name, 0.0) for name in SIGNALS)])
    weights = prior.copy()
    for _ in range(_ROUNDS):
        odds = np.exp(table.behind(weights).clip(-50))
        chances = odds / table.sums(odds).repeat(table.sizes)
        on_right = table.sums(chances * table.right)
        believed = say * on_right / (on_right + _MISLABELLED / table.sizes)
        wanted = chances * table.right / on_right.repeat(table.sizes)
        each = believed.repeat(table.sizes)
        means = table.sums(chances[:, None] * table.signals)
        slope = (each * (wanted - chances)) @ table.signals - (weights - prior) / _SPREAD**2
        curve = (table.signals.T * (each * chances)) @ table.signals - (means.T * believed) @ means
        step = np.linalg.solve(curve + np.diag(1 / _SPREAD**2), slope)
        weights += step / max(1.0, float(np.abs(step / _SPREAD).max()))
    # Scores stay on the scale that they have without examples.
    weights[1:] /= max(weights[0], _LEAST_TEMPERATURE)
    weights[0] = 1
    _spare_untaught(_Table(without), weights)
    return dict(start) | dict(zip(SIGNALS, weights[1:].round(3).tolist(), strict=True))


def _spare_untaught(table: _Table, weights: Floats) -> None:
    floor = table.top1(np.eye(len(weights))[0]) - _UNTAUGHT_LOSS
    for _ in range(40):
        if table.top1(weights) >= floor:
            return
        weights[1 + SIGNALS.index("settled")] -= 0.25


@dataclass(frozen=True, slots=True)
class Choice:
    """A best route: its log-odds, what its examples add to those, and the values of `GROUNDS` behind that."""

    odds: float
    assurance: float
    grounds: list[float]
    right: bool

    @classmethod
    def of(cls, found: Contenders, routes: Collection[str]) -> "Choice":
        index, likeness = found.signals.matches.index, found.likeness
        ranking = order(index, found, _SETTINGS, None, 1)
        if not ranking.candidates:
            return cls(-math.inf, 0.0, [0.0] * len(GROUNDS), False)
        route, sure = ranking.candidates[0].route, min(max(ranking.confidence, 1e-5), 1 - 1e-5)
        odds, column = _log_odds(sure), int(found.signals.slots.searchsorted(index.slot(route)))
        if likeness is None:
            return cls(odds, 0.0, [0.0] * len(GROUNDS), route.id in routes)
        return cls(odds, likeness.assurance(0, column), likeness.grounds(0, column), route.id in routes)


@dataclass(frozen=True, slots=True)
class Choices:
    """For requests that have a route, and for those that have none or whose route was hidden."""

    routable: Sequence[Choice]
    unroutable: Sequence[Choice]


def fit_confidence(before: Choices, after: Choices, start: Weights, threshold: float) -> dict[str, float]:
    """A logistic fit, and then the least doubt that lets no more mistakes pass `threshold` than before."""
    told = [c for c in after.routable if c.right] + [c for c in after.unroutable if math.isfinite(c.odds)]
    odds, grounds = _arrays(told)
    right = np.array([choice.right for choice in told], float)
    prior = np.array([start.get(name, 0.0) for name in GROUNDS])
    weights = prior.copy()
    for _ in range(_ROUNDS):
        chances = 0.5 + 0.5 * np.tanh((odds + grounds @ weights) / 2)
        slope = (right - chances) @ grounds - (weights - prior) / _SURE_SPREAD**2
        curve = (grounds.T * (chances * (1 - chances))) @ grounds + np.diag(1 / _SURE_SPREAD**2)
        step = np.linalg.solve(curve, slope)
        weights += step / max(1.0, float(np.abs(step / _SURE_SPREAD).max()))
    weights = weights.clip(0)
    bar = _log_odds(min(max(threshold, 1e-5), 1 - 1e-5))
    doubt = _least_doubt(before.unroutable, after.unroutable, weights, bar)
    wrong = ([choice for choice in side.routable if not choice.right] for side in (before, after))
    weights[-1] = min(max(doubt, _least_doubt(next(wrong), next(wrong), weights, bar)), doubt + _MOST_CAUTION)
    return dict(start) | dict(zip(GROUNDS, weights.round(3).tolist(), strict=True))


def _least_doubt(before: Sequence[Choice], after: Sequence[Choice], weights: Floats, bar: float) -> float:
    allowed = sum(choice.odds >= bar for choice in before)
    odds, grounds = _arrays(after)
    margins = odds + grounds[:, :-1] @ weights[:-1] - bar
    taught = grounds[:, -1] < 0
    allowed = max(allowed - int((margins[~taught] >= 0).sum()), 0)
    highest = np.sort(margins[taught])[::-1]
    return max(float(highest[allowed]) + 0.01, 0.0) if allowed < len(highest) else 0.0


def _arrays(choices: Sequence[Choice]) -> tuple[Floats, Floats]:
    grounds = np.array([choice.grounds for choice in choices], float).reshape(-1, len(GROUNDS))
    return np.array([choice.odds - choice.assurance for choice in choices], float), grounds


def _log_odds(chance: float) -> float:
    return math.log(chance / (1 - chance))
