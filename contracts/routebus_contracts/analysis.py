"""What an analyzer reads from a request."""

from datetime import datetime
from typing import Any

import msgspec

from routebus_contracts.base import FORMAT, Message
from routebus_contracts.executions import Id
from routebus_contracts.plans import EvidenceRequirements, PlanRequest


class Clause(Message, kw_only=True):
    """One thing asked for: `query[start:end]` and its index terms."""

    start: int
    end: int
    terms: list[str] = []


class QueryIntent(Message, kw_only=True, omit_defaults=True):
    """Advice to the planner, which checks all of it against the registry.

    `read_at` anchors words such as "tomorrow". `vectors` holds little-endian float32 embeddings made by
    `encoder`: the whole query's, then one for each clause when there are several.
    """

    concepts: list[str] = []
    preferred_tools: list[str] = []
    preferred_endpoints: list[str] = []
    arguments: dict[str, Any] = {}
    evidence: EvidenceRequirements = msgspec.field(default_factory=EvidenceRequirements)
    field_evidence: dict[str, EvidenceRequirements] = {}
    clauses: list[Clause] = []
    read_at: datetime | None = None
    encoder: str | None = None
    vectors: list[bytes] = []


class AnalysisRequest(Message, kw_only=True, omit_defaults=True):
    """`shortlist` is for a language model: the only endpoints that it is shown, as self-contained cards."""

    request: PlanRequest
    shortlist: list[dict[str, Any]] = []
    plan_id: Id | None = None
    format: int = FORMAT
