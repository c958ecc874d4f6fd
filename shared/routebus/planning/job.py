"""One planning run: what every stage reads, and the warnings that they gather."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from routebus.catalog.evidence import NO_EVIDENCE, combined
from routebus.catalog.routes import Route
from routebus.config.planning import PlanningSettings
from routebus.planning.placement.resources import Resource, family_of
from routebus.planning.scope import Scope
from routebus.ranking.index import Index
from routebus.reading.worded import Worded
from routebus_contracts.analysis import QueryIntent
from routebus_contracts.plans import EvidenceRequirements, PlanRequest, Unplaced, UnplacedKind


@dataclass(slots=True)
class PlanJob:
    request: PlanRequest
    intent: QueryIntent
    worded: Worded
    index: Index
    settings: PlanningSettings
    scope: Scope
    warnings: list[str] = field(default_factory=list)
    unplaced: list[Unplaced] = field(default_factory=list)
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
    def whole(self) -> range:
        return range(self.worded.sentence.size)

    @property
    def wants_evidence(self) -> bool:
        return self.evidence != NO_EVIDENCE or bool(self.field_evidence)

    @property
    def only_searches(self) -> bool:
        """A search needs no fields. It still gets arguments, which show the log what words are secret."""
        return self.request.search and self.request.max_calls == 1 and not self.wants_evidence

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def leave(self, positions: Sequence[int], kind: UnplacedKind) -> None:
        """Note that no call serves these tokens."""
        said = [at for at in positions if self.worded.sentence.tokens[at].kind != "mark"]
        said = said[1:] if len(said) > 1 and self.worded.sentence.lowers[said[0]] in ("and", "then") else said
        if said:
            start, end = self.worded.span(said[0], said[-1])
            self.unplaced.append(Unplaced(start=start, end=end, kind=kind))

    def resource(self, route: Route) -> Resource:
        return family_of(self.index, route).resources[route]

    def writes(self, route: Route) -> bool:
        return self.resource(route).writes
