"""What an analyzer is, and the one that needs no language model."""

from collections.abc import Awaitable, Sequence
from datetime import datetime
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from routebus.catalog.snapshot import ToolRegistry
from routebus.reading.worded import Worded, read
from routebus_contracts.analysis import QueryIntent
from routebus_contracts.plans import PlanRequest

_STAND_INS = {
    "pair": "the repository",
    "title": "",
    "code": "",
    "date": "a date",
    "email": "an email address",
}


@runtime_checkable
class QueryAnalyzer(Protocol):
    """Reads a request, directly or awaitably. The planner checks all of its advice against the registry."""

    def analyze(
        self, request: PlanRequest, registry: ToolRegistry
    ) -> QueryIntent | Awaitable[QueryIntent]: ...


class Encoder(Protocol):
    """Texts to unit vectors, one row each."""

    name: str

    def __call__(self, texts: Sequence[str], /) -> NDArray[np.float32]: ...


class KeywordAnalyzer:
    """Reads a request and, given an encoder, embeds it. It never reads the registry."""

    def __init__(self, encoder: Encoder | None = None) -> None:
        self.encoder = encoder

    def analyze(self, request: PlanRequest, registry: ToolRegistry | None = None) -> QueryIntent:
        query = request.query
        intent = QueryIntent(
            concepts=list(request.concepts),
            preferred_tools=list(request.preferred_tools),
            arguments=dict(request.arguments),
            evidence=request.evidence,
            field_evidence=dict(request.field_evidence),
            reading=read(query),
            read_at=datetime.now().astimezone(),
        )
        if self.encoder:
            worded = Worded(query, intent.reading)
            # Each vector costs more than the rest of the plan, and a single call needs only the first.
            several = len(worded.clauses) > 1 and request.max_calls > 1
            parts = [(clause.first, clause.last) for clause in worded.clauses] if several else []
            intent.encoder = self.encoder.name
            rows = self.encoder([_gist(worded, *part) for part in [(0, worded.sentence.size - 1), *parts]])
            intent.vectors = [row.astype("<f4").tobytes() for row in rows]
        return intent


def _gist(worded: Worded, first: int, last: int) -> str:
    """These tokens less the values that would mislead an encoder: a title is not what is asked."""
    if last < first:
        return worded.query
    start, end = worded.span(first, last)
    pieces, whole = [], worded.query[start:end]
    for value in worded.values.values():
        if first <= value.first and value.last <= last and value.kind in _STAND_INS:
            before, after = worded.span(value.first, value.last)
            pieces += [worded.query[start:before], _STAND_INS[value.kind]]
            start = after
    return "".join([*pieces, worded.query[start:end]]).strip() or whole
