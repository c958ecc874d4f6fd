"""Learning: fit on part of the new evidence, and measure on the rest."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from statistics import fmean

from routebus.catalog.lessons import Example, Lessons
from routebus.catalog.snapshot import Snapshot
from routebus.config.planning import PlanningSettings
from routebus.ranking.lift import DEFAULTS
from routebus.ranking.weights import THRESHOLD
from routebus.reading.analyzer import Encoder
from routebus.review.learning.bench import Bench
from routebus.review.learning.evidence import Label
from routebus.review.learning.examples import Settled, merged, settle, wording
from routebus.review.learning.fitting import Choice, Choices, Contest, fit_confidence, fit_weights
from routebus.review.learning.gaps import Gaps
from routebus.review.learning.report import Measured, Outcome
from routebus_contracts.base import Message

FOLDS = 5
MOST_TRIED = 2_000
"""Half are for fitting and half for measuring; where there are few, the halves then change places."""
LEAST_FITTED = 4
"""With fewer requests to fit on, the weights stay as they are."""

_MOST_REPEATS = 3

Progress = Callable[[str, int, int], None]
"""Told the stage, how much of it is done, and its size."""
_Rounds = Sequence[tuple[Lessons, list[Label]]]


class Learned(Message, kw_only=True):
    """`evidence` counts labels by source, and `new` the wordings among them that were not yet learned.

    `objection` says why the result is not to be committed.
    """

    retrieval: str
    evidence: dict[str, int]
    unregistered: int
    new: int
    examples: int
    routes: int
    measured: Measured | None = None
    objection: str | None = None
    registry_version: int | None = None
    gaps: Gaps | None = None


@dataclass(frozen=True, slots=True)
class _Fold:
    """Two halves of some requests, and all the examples but theirs."""

    examples: dict[str, list[Example]]
    fitted: list[Label]
    measured: list[Label]

    def swapped(self) -> "_Fold":
        return _Fold(self.examples, self.measured, self.fitted)

    @property
    def telling(self) -> list[Label]:
        """A route's only example, held out, would teach that the routes with examples are the wrong ones."""
        return [each for each in self.fitted if not each.routes or any(map(self.examples.get, each.routes))]


def learn(
    snapshot: Snapshot,
    settings: PlanningSettings,
    labels: Sequence[Label],
    encoder: Encoder | None = None,
    progress: Progress = lambda *_: None,
) -> tuple[Lessons, Learned]:
    """The snapshot's lessons with these labels added, and how they fare. Blocks."""
    known, mode = snapshot.lessons, settings.planner.retrieval
    usable = list(_registered(labels, snapshot))
    settled = settle(_reporting(usable, "reading requests", progress))
    examples = merged(known.examples, settled)
    new = _new(settled, known, examples)
    report = Learned(
        retrieval=mode,
        evidence=Counter(label.source for label in usable),
        unregistered=len(labels) - len(usable),
        new=len(new),
        examples=sum(map(len, examples.values())),
        routes=len(examples),
    )
    if not new:
        report.objection = "there is no new evidence"
        return known, report

    trial = _Trial(Bench(snapshot, settings, encoder), snapshot, progress)
    folds = _folds(new, [each.label for each in settled.values() if not each.label.routes], examples)
    turns = [folds] if len(new) >= MOST_TRIED // 2 else [folds, [fold.swapped() for fold in folds]]
    fits = [trial.fit(turn) for turn in turns]
    mean = {name: round(fmean(fit.get(name, 0.0) for fit in fits), 3) for fit in fits for name in fit}
    lessons = Lessons(examples=examples, weights=known.weights | {mode: mean})
    tried = [
        (Lessons(examples=fold.examples, weights={mode: fit}), fold.measured)
        for turn, fit in zip(turns, fits, strict=True)
        for fold in turn
    ]
    repeats = ([each.label] * min(each.times - 1, _MOST_REPEATS) for each in new.values() if each.times)
    recurring = list(islice(chain.from_iterable(repeats), MOST_TRIED // 4))
    report.measured = trial.measure(tried, lessons, recurring)
    report.objection = report.measured.objection()
    return lessons, report


def _registered(labels: Sequence[Label], snapshot: Snapshot) -> Iterator[Label]:
    for label in labels:
        routes = tuple(filter(snapshot.route, label.routes))
        if routes or not label.routes:
            yield label if routes == label.routes else replace(label, routes=routes)


def _reporting(labels: Sequence[Label], stage: str, progress: Progress) -> Iterator[Label]:
    for done, label in enumerate(labels):
        progress(stage, done, len(labels))
        yield label


def _new(
    settled: dict[str, Settled], known: Lessons, examples: dict[str, list[Example]]
) -> dict[str, Settled]:
    """What became an example just now, in an order that has nothing to do with its route or its time."""
    had = {(route, wording(e.text)) for route, own in known.examples.items() for e in own}
    has = {(route, example) for route, own in examples.items() for example in own}
    new = [
        key
        for key, each in settled.items()
        if any((route, each.example) in has and (route, key) not in had for route in each.label.routes)
    ]
    return {key: settled[key] for key in sorted(new, key=lambda key: zlib.crc32(key.encode()))}


def _folds(
    new: dict[str, Settled], off_topic: list[Label], examples: dict[str, list[Example]]
) -> list[_Fold]:
    """Each request that is tried is held out in turn, with at most a fifth of the others."""
    tried = list(new.values())[:MOST_TRIED]
    count = min(-(-FOLDS * len(tried) // len(new)), len(tried))
    folds = []
    for number in range(count):
        own = tried[number::count]
        held = {each.example for each in own}
        rest = {route: [e for e in found if e not in held] for route, found in examples.items()}
        labels = [each.label for each in own] + off_topic[-MOST_TRIED // 2 :][number::count]
        first = number % 2
        folds.append(_Fold(rest, labels[first::2], labels[1 - first :: 2]))
    return folds


class _Trial:
    def __init__(self, bench: Bench, snapshot: Snapshot, progress: Progress) -> None:
        self._bench, self._snapshot, self._progress = bench, snapshot, progress

    def fit(self, folds: Sequence[_Fold]) -> dict[str, float]:
        planner, known = self._bench.settings.planner, self._snapshot.lessons
        mode, told = planner.retrieval, [label for fold in folds for label in fold.telling]
        start = known.weights.get(mode, DEFAULTS[mode])
        if sum(bool(label.routes) for label in told) < LEAST_FITTED:
            return start
        contests = [
            contest
            for label in self._each("fitting", [(Lessons(examples=f.examples), f.telling) for f in folds])
            if (contest := Contest.of(self._bench.contenders(label.query), label.routes))
        ]
        share = len(folds[0].examples) / sum(1 for _ in self._snapshot.routes())
        weights = fit_weights(contests, start, share) if contests else start
        before = self._choices("calibrating: before", [(known, told)])
        taught = [(Lessons(examples=f.examples, weights={mode: weights}), f.telling) for f in folds]
        threshold = THRESHOLD[mode] if planner.threshold is None else planner.threshold
        return fit_confidence(before, self._choices("calibrating: after", taught), weights, threshold)

    def measure(self, tried: _Rounds, lessons: Lessons, recurring: list[Label]) -> Measured:
        known, held = self._snapshot.lessons, [label for _, labels in tried for label in labels]
        before = self._outcomes("measuring: before", [(known, held)])
        after = self._outcomes("measuring: after", tried)
        routable, unroutable = (list(zip(*sides, strict=True)) for sides in zip(before, after, strict=True))
        again = (self._outcomes("measuring repeats", [(each, recurring)])[0] for each in (known, lessons))
        return Measured.of(routable, unroutable, list(zip(*again, strict=True)))

    def _choices(self, stage: str, rounds: _Rounds) -> Choices:
        routable, unroutable = [], []
        for label in self._each(stage, rounds):
            if label.routes:
                routable.append(Choice.of(self._bench.contenders(label.query), label.routes))
            unroutable.append(Choice.of(self._bench.contenders(label.query, label.routes), ()))
        return Choices(routable, unroutable)

    def _outcomes(self, stage: str, rounds: _Rounds) -> tuple[list[Outcome], list[Outcome]]:
        """A request whose route is hidden stands for the off-topic ones, which nobody labels."""
        routable, unroutable, routes = [], [], self._bench.settings.routes
        for label in self._each(stage, rounds):
            if label.routes:
                routable.append(
                    Outcome.of(self._bench.plan(label.query), label.routes, self._snapshot, routes)
                )
            unroutable.append(
                Outcome.of(self._bench.plan(label.query, label.routes), (), self._snapshot, routes)
            )
        return routable, unroutable

    def _each(self, stage: str, rounds: _Rounds) -> Iterator[Label]:
        """Each round's labels, with its lessons on the bench."""
        done, size = 0, sum(len(labels) for _, labels in rounds)
        for lessons, labels in rounds:
            if labels:
                self._progress(stage, done, size)
                self._bench.teach(lessons)
            for label in labels:
                yield label
                self._progress(stage, done := done + 1, size)
