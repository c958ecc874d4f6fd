"""A request in plain words, and the plan that answers it."""

from typing import Annotated, Any, Literal

import msgspec

from routebus_contracts.base import FORMAT, Message
from routebus_contracts.codec import check_text
from routebus_contracts.selections import Lookup, Select

MAX_QUERY_CHARS = 20_000
MAX_CALLS = 32
RUN_CALLS = 3
"""How many calls a request that is run may have, unless it says."""
MAX_TOP_K = 100
MAX_PATTERNS = 1_000
MAX_NAMES = 100
MAX_NAME_CHARS = 500

NoRouteReason = Literal[
    "no_candidates", "low_confidence", "abstained", "missing_evidence", "decision_failed", "unasked_write"
]


class EvidenceRequirements(Message, kw_only=True):
    provenance: bool = False
    license: bool = False
    units: bool = False
    source_type: str | None = None


class PlanRequest(Message, kw_only=True, omit_defaults=True):
    """`only` holds route patterns. `runnable` keeps to tools that an executor can reach.

    `search` says that the caller will choose among the candidates, so that its choice can be learned.
    The call of such a plan has no `fields`.
    `deadline` is in seconds since the Unix epoch.
    """

    query: Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_QUERY_CHARS)]
    concepts: list[str] = []
    preferred_tools: list[str] = []
    arguments: dict[str, Any] = {}
    evidence: EvidenceRequirements = msgspec.field(default_factory=EvidenceRequirements)
    field_evidence: dict[str, EvidenceRequirements] = {}
    max_calls: Annotated[int, msgspec.Meta(ge=1, le=MAX_CALLS)] = 1
    top_k: Annotated[int, msgspec.Meta(ge=1, le=MAX_TOP_K)] = 5
    only: Annotated[list[str], msgspec.Meta(max_length=MAX_PATTERNS)] = []
    runnable: bool = False
    search: bool = False
    deadline: float | None = None
    format: int = FORMAT

    def __post_init__(self) -> None:
        # msgspec checks types and bounds when it decodes, but not when Python code constructs.
        if not self.query.strip():
            raise ValueError("query is empty")
        if len(self.query) > MAX_QUERY_CHARS:
            raise ValueError(f"query is longer than {MAX_QUERY_CHARS:,} characters")
        check_text(self.query, "query")
        if not 1 <= self.max_calls <= MAX_CALLS:
            raise ValueError(f"max_calls must be from 1 to {MAX_CALLS}")
        if not 1 <= self.top_k <= MAX_TOP_K:
            raise ValueError(f"top_k must be from 1 to {MAX_TOP_K}")
        if isinstance(self.only, str):
            raise ValueError("only must be a list of route patterns")
        if not isinstance(self.arguments, dict):
            raise ValueError("arguments must be a dict")
        for key in ("concepts", "preferred_tools", "field_evidence"):
            if names := getattr(self, key):
                _check_names(key, names)
        if type(self.evidence) is not EvidenceRequirements:
            self.evidence = EvidenceRequirements.model_validate(self.evidence)
        if self.field_evidence:
            self.field_evidence = msgspec.convert(self.field_evidence, dict[str, EvidenceRequirements])


def _check_names(key: str, names: Any) -> None:
    if isinstance(names, str) or not all(isinstance(name, str) for name in names):
        raise ValueError(f"{key} must hold names, each a string")
    if len(names) > MAX_NAMES or max(map(len, names)) > MAX_NAME_CHARS:
        raise ValueError(f"{key} may hold {MAX_NAMES} names of up to {MAX_NAME_CHARS} characters")


class ScoreComponent(Message, kw_only=True):
    kind: str
    value: float
    matched: str | None = None


class FieldSelection(Message, kw_only=True):
    field: str
    reason: str


class ArgumentSource(Message, kw_only=True, omit_defaults=True):
    """Where a value came from. For `request`, `query[start:end]` is the text that was read."""

    origin: Literal["caller", "request", "analyzer"]
    start: int | None = None
    end: int | None = None


class PlanExplanation(Message, kw_only=True):
    candidate_selection: str = "deterministic"
    score_components: list[ScoreComponent] = []
    field_selection: list[FieldSelection] = []
    ignored_arguments: list[str] = []
    argument_sources: dict[str, ArgumentSource] = {}


class ToolCall(Message, kw_only=True):
    """`suppliers` names, for a missing argument, a route whose output can provide it.

    `condition` reads one record just before the call, which is sent only if the record passes its `where`.
    `all` fetches every page of a list.
    """

    tool: str
    endpoint: str
    schema_fingerprint: str
    arguments: dict[str, Any] = {}
    missing_required_arguments: list[str] = []
    suppliers: dict[str, str] = {}
    lookups: list[Lookup] = []
    condition: Lookup | None = None
    select: Select | None = None
    all: bool = False
    fields: list[str] = []
    evidence: EvidenceRequirements = msgspec.field(default_factory=EvidenceRequirements)
    required_evidence: EvidenceRequirements = msgspec.field(default_factory=EvidenceRequirements)
    field_evidence: dict[str, EvidenceRequirements] = {}
    score: float = 0.0
    explanation: PlanExplanation | None = None

    @property
    def route(self) -> str:
        return f"{self.tool}.{self.endpoint}"

    @property
    def executable(self) -> bool:
        return not self.missing_required_arguments


class Candidate(Message, kw_only=True):
    route: str
    score: float


class SemanticFieldRequirement(Message, kw_only=True):
    """One query-matched semantic field. Qualifiers are `key=value` strings."""

    semantic_id: str
    qualifiers: list[str] = []


class PlanCoverage(Message, kw_only=True):
    required: list[SemanticFieldRequirement] = []
    covered: list[SemanticFieldRequirement] = []
    uncovered: list[SemanticFieldRequirement] = []
    complete: bool = True


UnplacedKind = Literal["value", "filter", "negation", "condition", "action", "order", "thing"]


class Unplaced(Message, kw_only=True):
    """`query[start:end]` is a part of the request that no call serves."""

    start: int
    end: int
    kind: UnplacedKind


class ExecutionPlan(Message, kw_only=True):
    id: str = ""
    query: str
    registry_version: int
    calls: list[ToolCall] = []
    unplaced: list[Unplaced] = []
    candidates: list[Candidate] = []
    no_route: NoRouteReason | None = None
    confidence: float = 0.0
    coverage: PlanCoverage | None = None
    warnings: list[str] = []
    format: int = FORMAT

    @property
    def executable(self) -> bool:
        return bool(self.calls) and not self.unplaced and all(call.executable for call in self.calls)
