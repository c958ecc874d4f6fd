"""Ranking routes for a request."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice

from routebus.analysis.clauses import split_clauses
from routebus.analysis.text import terms
from routebus.catalog.routes import Route
from routebus.config.planning import RetrievalSettings
from routebus.retrieval.index import Index
from routebus.steps import Steps
from routebus_contracts.analysis import QueryIntent
from routebus_contracts.plans import PlanRequest, ScoreComponent

RANKING_VERSION = "1"


@dataclass(slots=True)
class Ranked:
    route: Route
    score: float
    components: list[ScoreComponent]


@dataclass(slots=True)
class ClauseRanking:
    start: int
    end: int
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
    settings: RetrievalSettings,
    *,
    allowed: Callable[[Route], bool] | None,
    limit: int,
    exhaustive: bool = False,
) -> Steps[Ranking]:
    yield from ()

    def search(text: str) -> tuple[list[Ranked], float]:
        scores: dict[int, float] = defaultdict(float)
        mass = 0.0
        for term in dict.fromkeys(terms(" ".join([text, *intent.concepts]))):
            posting = index.postings.get(term, {})
            idf = math.log(1 + (len(index.listed) + 1) / (len(posting) + 1))
            mass += idf
            for slot, weight in posting.items():
                scores[slot] += idf * weight
        found = sorted((-round(s, 4), index.listed[slot].id, slot) for slot, s in scores.items())
        kept = (
            Ranked(index.listed[slot], -s, [ScoreComponent(kind="terms", value=-s)])
            for s, _, slot in found
            if allowed is None or allowed(index.listed[slot])
        )
        best = list(islice(kept, limit))
        return best, round(best[0].score / mass, 4) if best else 0.0

    query = request.query
    clauses = [ClauseRanking(c.start, c.end, *search(query[c.start : c.end])) for c in split_clauses(query)]
    threshold = 0.05 if settings.threshold is None else settings.threshold
    return Ranking(*search(query), threshold, clauses)
