"""Ranking routes for a request."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import repeat
from operator import attrgetter

import msgspec
import numpy as np
from msgspec.structs import replace

from routebus.base.steps import Steps
from routebus.catalog.routes import Route
from routebus.config.planning import RetrievalSettings
from routebus.ranking import shapes
from routebus.ranking.asks import Role
from routebus.ranking.confidence import confidence, evidence
from routebus.ranking.index import Index
from routebus.ranking.matches import UNIT, Allowed, Floats, best
from routebus.ranking.shortlist import Contenders, gather
from routebus.ranking.suppliers import first_supplier
from routebus.ranking.weights import SCORE, THRESHOLD
from routebus.reading.worded import Worded
from routebus.text.actions import READS, Action
from routebus_contracts.analysis import Clause, QueryIntent
from routebus_contracts.plans import PlanRequest, ScoreComponent

_DIGITS = 4
_PREFERENCE = 100.0
_SUPPLIED = 2
_route = attrgetter("route")


class Ranked(msgspec.Struct):
    """`lift` is the part of the score that comes from example requests."""

    route: Route
    score: float
    components: Iterable[ScoreComponent]
    lift: float = 0.0


@dataclass(slots=True)
class ClauseRanking:
    clause: Clause
    candidates: list[Ranked]
    confidence: float


@dataclass(slots=True)
class Ranking:
    candidates: list[Ranked]
    confidence: float
    threshold: float
    clauses: list[ClauseRanking]
    warnings: list[str] = field(default_factory=list)


def rank(
    index: Index,
    request: PlanRequest,
    intent: QueryIntent,
    worded: Worded,
    settings: RetrievalSettings,
    *,
    allowed: Allowed,
    limit: int,
    exhaustive: bool = False,
) -> Steps[Ranking]:
    """The best `limit` routes for the whole request and for each clause. A longer list begins the same."""
    found = yield from gather(index, request, intent, worded, settings, allowed, exhaustive)
    return order(index, found, settings, allowed, limit)


def order(
    index: Index, found: Contenders, settings: RetrievalSettings, allowed: Allowed, limit: int
) -> Ranking:
    default = THRESHOLD[mode(found, 0)]
    threshold = default if settings.threshold is None else settings.threshold
    scores = score(found)
    rows = [_ranked(index, found, row, scores[row], limit) for row in range(len(scores))]
    candidates, sure = rows[0]
    parts = rows[1:] or rows
    clauses = [ClauseRanking(c, *part) for c, part in zip(found.clauses, parts, strict=True)]
    if candidates:
        leads = [ranked[0] for ranked, clause_sure in rows[1:] if ranked and clause_sure >= default]
        candidates = _interleaved(index, found, candidates, leads, allowed)[:limit]
        candidates += _beyond(index, found, candidates, allowed, limit)
    return Ranking(candidates, sure, threshold, clauses, found.warnings)


def mode(found: Contenders, row: int) -> str:
    return "hybrid" if row < found.hybrid else "lexical"


def score(found: Contenders) -> Floats:
    """A row for each ask, with minus infinity for what it may not choose."""
    signals, rows = found.signals, range(len(found.open) if found.hybrid else 1)
    weights = [list(map(SCORE[mode(found, row)].get, signals.names, repeat(0.0))) for row in rows]
    scores: Floats = np.add.reduce(signals.stacked * np.array(weights).T[:, :, None])
    if found.preference is not None:
        scores += _PREFERENCE * found.preference
    scores[~found.open] = -np.inf
    return scores.round(_DIGITS)


def unpreferred(found: Contenders, scores: Floats) -> Floats:
    """One ask's scores less the caller's preference."""
    return scores if found.preference is None else scores - _PREFERENCE * found.preference


def lead(scores: Floats, order: list[int]) -> float:
    return scores.item(order[0]) - scores.item(order[1]) if len(order) > 1 else np.inf


def _ranked(
    index: Index, found: Contenders, row: int, scores: Floats, limit: int
) -> tuple[list[Ranked], float]:
    likeness, lifts = found.likeness, None
    if likeness:
        lifts = likeness.lift(row, unpreferred(found, scores)).round(_DIGITS)
        scores = (scores + lifts).round(_DIGITS)
    columns = (-scores).argsort(kind="stable")[: max(limit, 2)]
    order, values = columns.tolist(), scores.take(columns).tolist()
    del values[len(values) - values.count(-np.inf) :]
    lifted = [0.0] * len(values) if lifts is None else lifts.take(columns).tolist()
    routes = map(_route, map(index.profiles.__getitem__, found.signals.slots.take(columns).tolist()))
    components = map(_Components, repeat(found), repeat(row), order, lifted)
    ranked = list(map(Ranked, routes, values, components, lifted))
    if not ranked:
        return [], 0.0
    # Whoever names an endpoint has read the request better than a count of words can.
    if found.preference is not None and found.preference[order[0]] > 1:
        return ranked[:limit], 1.0
    # With the delete absent or hidden, a read of the same thing would pass for success.
    deleting = found.signals.matches.asks[row].actions == {Action.DELETE}
    if deleting and index.profiles[found.signals.slots[order[0]]].action in READS:
        return ranked[:limit], 0.0
    assurance = likeness.assurance(row, order[0]) if likeness else 0.0
    known = evidence(found.signals, row, order[0], lead(scores, order))
    return ranked[:limit], confidence(known, mode(found, row), assurance)


def _interleaved(
    index: Index, found: Contenders, ranked: list[Ranked], leads: list[Ranked], allowed: Allowed
) -> list[Ranked]:
    """The best route, then each clause's, then the rest; the first few are followed by their suppliers."""
    in_order = list(map(_route, ranked))
    routes = list(dict.fromkeys([in_order[0], *map(_route, leads), *in_order]))
    # A name in the request is something to look an id up by.
    for route in routes[:_SUPPLIED]:
        supplied = index.profiles[index.slot(route)].needs & shapes.ID and found.signals.has_text()
        source = first_supplier(index, route, allowed) if supplied else None
        if source and source not in routes[: routes.index(route)]:
            routes = [each for each in routes if each is not source]
            routes.insert(routes.index(route) + 1, source)
    if routes == in_order:
        return ranked
    merged = {each.route: each for each in (*reversed(leads), *ranked)}
    # Scores never rise down the list: a route that is moved up is given the score of the one that it passes.
    listed, top = (
        [merged.get(route) or Ranked(route, ranked[-1].score, []) for route in routes],
        ranked[0].score,
    )
    levels = sorted([each.score if each.score <= top else top for each in listed], reverse=True)
    return [
        each if each.score == level else replace(each, score=level)
        for each, level in zip(listed, levels, strict=True)
    ]


def _beyond(
    index: Index, found: Contenders, ranked: list[Ranked], allowed: Allowed, limit: int
) -> list[Ranked]:
    """When the short list is too short for the caller: the next matches by words, at the lowest score."""
    if len(ranked) >= limit:
        return []
    listed = {each.route for each in ranked}
    routes = (index.profiles[slot].route for slot in best(index, found.lexical, limit, allowed))
    return [Ranked(route, ranked[-1].score, []) for route in routes if route not in listed][
        : limit - len(ranked)
    ]


class _Components(msgspec.Struct):
    """The parts of a score, worked out only for a route that becomes a call."""

    found: Contenders
    row: int
    column: int
    lift: float

    def __iter__(self) -> Iterator[ScoreComponent]:
        signals, weights = self.found.signals, SCORE[mode(self.found, self.row)]
        matches = signals.matches
        strengths, roles = matches.strengths[self.row].tolist(), matches.roles[self.row].tolist()
        parts: list[tuple[str, float, str | None]] = []
        indirect, unit = 0.0, weights["terms"] / UNIT
        for key, weight in reversed(signals.weights(self.column)):
            share = strengths[key] * weight * unit
            if roles[key] < Role.RELATED:
                parts.append(("term", share, matches.keys[key]))
            else:
                indirect += share
        parts.append(("wording", indirect, None))
        values = signals.of(self.row, self.column)
        parts += [(name, weight * values[name], None) for name, weight in weights.items() if name != "terms"]
        parts.append(("examples", self.lift, None))
        if self.found.preference is not None:
            parts.append(("preferred", _PREFERENCE * float(self.found.preference[self.column]), None))
        return iter([ScoreComponent(kind=k, value=round(v, _DIGITS), matched=m) for k, v, m in parts if v])
