"""What an analyzer reads from a request."""

from datetime import datetime
from typing import Any, Literal

import msgspec

from routebus_contracts.base import FORMAT, Message
from routebus_contracts.executions import Id
from routebus_contracts.plans import EvidenceRequirements, PlanRequest

Asked = Literal["list", "read", "count", "create", "change", "delete", "other"]
Mood = Literal["order", "question", "wonder", "fragment", "statement", "background"]
Role = Literal["thing", "place", "value", "filter", "order", "condition", "aside"]


class Clause(Message, kw_only=True, omit_defaults=True):
    """Tokens `first` to `last`, and what they ask for. `verb` is the token that says so.

    A `wonder` asks about an action ("should I delete it?"), a `statement` gives detail ("its id is 7"), and
    `background` speaks of the caller. A `fragment` has no sure verb: its `verb` may be a noun.
    """

    first: int
    last: int
    mood: Mood
    asks: list[Asked] = []
    verb: int | None = None
    negated: bool = False


class Mention(Message, kw_only=True, omit_defaults=True):
    """A phrase: tokens `first` to `last`, led in by those from `lead` on, as "in the" leads "acme org"."""

    lead: int
    first: int
    last: int
    role: Role
    negated: bool = False


class Typed(Message, kw_only=True):
    """Tokens `first` to `last` have the shape of a `kind` of value, such as `number`, `date` or `email`."""

    first: int
    last: int
    kind: str


class Reading(Message, kw_only=True):
    """A request read once. `tokens` are spans of the query, and the rest counts in tokens: it has no text."""

    tokens: list[tuple[int, int]]
    clauses: list[Clause]
    mentions: list[Mention]
    values: list[Typed]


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
    reading: Reading | None = None
    read_at: datetime | None = None
    encoder: str | None = None
    vectors: list[bytes] = []


class AnalysisRequest(Message, kw_only=True, omit_defaults=True):
    """`shortlist` is for a language model: the only endpoints that it is shown, as self-contained cards."""

    request: PlanRequest
    shortlist: list[dict[str, Any]] = []
    plan_id: Id | None = None
    format: int = FORMAT
