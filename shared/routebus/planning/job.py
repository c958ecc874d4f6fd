"""One planning run: what every stage reads, and the warnings that they gather."""

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from routebus.catalog.evidence import NO_EVIDENCE, combined
from routebus.catalog.overrides import effects
from routebus.catalog.routes import Route
from routebus.config.planning import PlanningSettings
from routebus.planning.scope import Scope
from routebus.ranking.index import Index
from routebus.reading.worded import Worded
from routebus_contracts.analysis import QueryIntent
from routebus_contracts.plans import EvidenceRequirements, PlanRequest

Span = tuple[int, int]

# Classifying a route tries every `[routes]` pattern, and there can be thousands.
_classified: WeakKeyDictionary[Route, tuple[PlanningSettings, bool]] = WeakKeyDictionary()


@dataclass(slots=True)
class Job:
    request: PlanRequest
    intent: QueryIntent
    worded: Worded
    index: Index
    settings: PlanningSettings
    scope: Scope
    warnings: list[str] = field(default_factory=list)
    evidence: EvidenceRequirements = field(init=False)
    field_evidence: dict[str, EvidenceRequirements] = field(init=False)

    def __post_init__(self) -> None:
        # An analyzer may ask for more evidence than the caller did, never for less.
        self.evidence = combined(self.request.evidence, self.intent.evidence)
        asked, advised = self.request.field_evidence, self.intent.field_evidence
        self.field_evidence = {
            name: combined(asked.get(name, NO_EVIDENCE), advised.get(name, NO_EVIDENCE))
            for name in asked | advised
        }

    @property
    def whole(self) -> Span:
        return 0, len(self.request.query)

    @property
    def wants_evidence(self) -> bool:
        return self.evidence != NO_EVIDENCE or bool(self.field_evidence)

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def writes(self, route: Route) -> bool:
        known = _classified.get(route)
        if known is None or known[0] is not self.settings:
            known = _classified[route] = self.settings, _writes(route, self.settings)
        return known[1]


def _writes(route: Route, settings: PlanningSettings) -> bool:
    """An unclassified route counts as a write when there is a way to call it."""
    read_only, destructive = effects(route, settings.routes)
    if read_only is None:
        return bool(destructive) or "transport" in route.tool.execution_metadata
    return not read_only
