"""The analyzer that needs no language model."""

from collections.abc import Sequence
from datetime import datetime
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from routebus.catalog.snapshot import ToolRegistry
from routebus.reading.clauses import split_clauses
from routebus.text.shapes import gist
from routebus_contracts.analysis import QueryIntent
from routebus_contracts.plans import PlanRequest


class Encoder(Protocol):
    """Texts to unit vectors, one row each."""

    name: str

    def __call__(self, texts: Sequence[str], /) -> NDArray[np.float32]: ...


class KeywordAnalyzer:
    """Finds a request's clauses and terms and, given an encoder, its vectors. It never reads the registry."""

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
            clauses=split_clauses(query),
            read_at=datetime.now().astimezone(),
        )
        if self.encoder:
            # Each vector costs more than the rest of the plan, and a single call needs only the first.
            several = len(intent.clauses) > 1 and request.max_calls > 1
            parts = [query[c.start : c.end] for c in intent.clauses] if several else []
            intent.encoder = self.encoder.name
            rows = self.encoder([gist(text) for text in (query, *parts)])
            intent.vectors = [row.astype("<f4").tobytes() for row in rows]
        return intent
