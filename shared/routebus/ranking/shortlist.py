"""Gathering the endpoints worth a closer look, by words, by meaning and by the caller's preference."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from routebus.base.steps import Steps
from routebus.catalog.routes import Route
from routebus.config.planning import RetrievalSettings
from routebus.ranking.asks import ask_of, joined
from routebus.ranking.index import Index
from routebus.ranking.lift import Likeness, like_examples
from routebus.ranking.matches import Allowed, Floats, Matches, best, permitted, union
from routebus.ranking.signals import Signals
from routebus.reading.worded import Worded
from routebus_contracts.analysis import Clause, QueryIntent
from routebus_contracts.plans import PlanRequest
from routebus_contracts.questions import Compare, Compared, Failed

# Fixed, so that the best route does not depend on how many candidates the caller wants listed.
BY_WORDS, BY_CLAUSE, BY_MEANING = 40, 12, 12
BY_EXAMPLES = 8
_FINE = 10_000
_FURTHEST = 1_000
_MAX_CONCEPTS = 200


@dataclass(slots=True)
class Contenders:
    """Row 0 is the whole request; with several `clauses`, each has a row after it.

    The first `hybrid` rows have the signals `meaning` and `nearness`. `open` says which endpoints a row may
    choose, and `lexical` holds the whole request's first-stage scores. `likeness` is to routes' examples.
    """

    clauses: list[Clause]
    signals: Signals
    open: NDArray[np.bool_]
    preference: Floats | None
    lexical: Floats
    hybrid: int = 0
    warnings: list[str] = field(default_factory=list)
    likeness: Likeness | None = None


def gather(
    index: Index,
    request: PlanRequest,
    intent: QueryIntent,
    worded: Worded,
    settings: RetrievalSettings,
    allowed: Allowed,
    exhaustive: bool = False,
) -> Steps[Contenders]:
    clauses = worded.clauses
    asks = [ask_of(worded, clause) for clause in clauses]
    whole = joined(asks, (intent.concepts or request.concepts)[:_MAX_CONCEPTS])
    matches = Matches(index, [whole, *asks] if len(asks) > 1 else [whole], scan=exhaustive)
    lexical = matches.scores(0)
    by_words = best(index, lexical, BY_WORDS, allowed)
    by_clause = (best(index, matches.scores(n), BY_CLAUSE, allowed) for n in range(1, len(matches.asks)))
    endpoints, tools = _preferred(index, request, intent, lexical, allowed)
    alike = like_examples(matches)
    by_examples = (best(index, row * _FINE, BY_EXAMPLES, allowed) for row in (() if alike is None else alike))
    slots = union(by_words, *by_clause, *by_examples, endpoints, tools)

    warnings: list[str] = []
    compared = Compared(similarities=[])
    if settings.retrieval == "hybrid":
        vectors = intent.vectors if len(intent.vectors) == len(matches.asks) else intent.vectors[:1]
        if vectors and intent.encoder == settings.encoder:
            compared, nearest = yield from _compare(index, vectors, slots, allowed, warnings)
            slots = union(slots, nearest)
        else:
            warnings.append(
                f"ranked by words alone: the analyzer does not use the encoder {settings.encoder!r}"
            )

    columns = np.array(sorted(slots), np.intp)
    signals = Signals(matches, columns)
    may_choose = signals.plane("terms") > 0
    ids = [index.ids[slot] for slot in columns.tolist()] if compared.similarities else []
    likeness = None
    if alike is not None:
        familiar = np.array([[row.get(route, 0.0) for route in ids] for row in compared.familiar])
        likeness = Likeness.of(signals, alike, familiar)
        may_choose |= (likeness.words > 0) & ~likeness.barred
    if similar := compared.similarities:
        meaning = np.zeros(may_choose.shape)
        meaning[: len(similar)] = [[row.get(route, 0.0) for route in ids] for row in similar]
        signals.add_meaning(meaning)
        may_choose[: len(similar)] = True
    preference = None
    if endpoints or tools:
        preference = 2.0 * np.isin(columns, endpoints) + np.isin(columns, tools)
        may_choose[0] |= preference > 0
    for row, ask in enumerate(matches.asks):
        if (eligible := permitted(index, ask)) is not None:
            may_choose[row] &= eligible.take(columns)
    return Contenders(clauses, signals, may_choose, preference, lexical, len(similar), warnings, likeness)


def _preferred(
    index: Index, request: PlanRequest, intent: QueryIntent, scores: Floats, allowed: Allowed
) -> tuple[list[int], list[int]]:
    """The slots of the preferred endpoints, and of the best in the preferred tools."""
    keys = dict.fromkeys([*request.preferred_tools, *intent.preferred_tools])
    if not (keys or intent.preferred_endpoints):
        return [], []
    routes = filter(None, map(index.snapshot.route, intent.preferred_endpoints))
    endpoints = [index.slot(route) for route in islice(filter(allowed, routes), BY_WORDS)]
    within = np.zeros(len(scores))
    for entry in filter(None, map(index.snapshot.entries.get, keys)):
        within[[index.slot(route) for route in entry.routes.values()]] = 1
    return endpoints, best(index, (scores + 1) * within, BY_WORDS, allowed)


def _compare(
    index: Index, vectors: list[bytes], slots: Sequence[int], allowed: Allowed, warnings: list[str]
) -> Steps[tuple[Compared, list[int]]]:
    """Similarities by route, and the slots of the nearest routes; neither where words must decide alone."""
    listed, limit = [index.ids[slot] for slot in slots], BY_MEANING
    examples = index.familiar.version if index.familiar else ""
    while True:
        answer = yield Compare(vectors=vectors, routes=listed, limit=limit, examples=examples)
        if not isinstance(answer, Compared) or len(answer.similarities) != len(vectors):
            reason = answer.message if isinstance(answer, Failed) else "the answer holds no similarities"
            warnings.append(f"ranked by words alone: {reason}")
            return Compared(similarities=[]), []
        if listed and listed[0] not in answer.similarities[0]:
            warnings.append("ranked by words alone: the best match is still being embedded")
            return Compared(similarities=[]), []
        nearest = [_nearest(index, row, allowed) for row in answer.similarities]
        # Where most routes are hidden from this request, the nearest may all be among them.
        hidden = allowed and len(nearest[0]) < BY_MEANING
        if not hidden or limit >= min(_FURTHEST, len(index.ids)):
            if examples and not answer.familiar:
                warnings.append("examples were matched by their words alone: they are still being embedded")
            nearest += (_nearest(index, row, allowed)[:BY_EXAMPLES] for row in answer.familiar)
            return answer, [index.slot(route) for routes in nearest for route in routes]
        limit = min(limit * 10, _FURTHEST)


def _nearest(index: Index, similarities: dict[str, float], allowed: Allowed) -> list[Route]:
    # A recorded answer may come back with its keys in another order.
    ordered = sorted(sorted(similarities), key=similarities.__getitem__, reverse=True)
    return list(islice(filter(allowed, filter(None, map(index.snapshot.route, ordered))), BY_MEANING))
