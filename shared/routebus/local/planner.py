"""Planning in-process, against any registry."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from routebus.base.errors import PlanningError
from routebus.base.steps import Steps
from routebus.catalog.routes import Route
from routebus.catalog.snapshot import ToolRegistry
from routebus.config.planning import DecisionPolicy, PlanningSettings
from routebus.handlers.planner import Planner, encoder_for
from routebus.models.analyzer.model import ModelQueryAnalyzer
from routebus.planning.drivers import Analyzing, Answering, drive, drive_now
from routebus.planning.live import LiveIndex
from routebus.planning.preparing import prepare
from routebus.ranking.index import Index
from routebus.reading.analyzer import KeywordAnalyzer, QueryAnalyzer
from routebus_contracts.base import new_id
from routebus_contracts.plans import ExecutionPlan, PlanRequest
from routebus_contracts.specs import EndpointSpec, ToolSpec

if TYPE_CHECKING:
    from routebus.models.backends.protocol import DecisionBackend

Predicate = Callable[[ToolSpec, EndpointSpec], bool]

_PREPARING_SECONDS = 1.0


class SchemaPlanner:
    """Turns requests into plans. It follows changes to the registry, and threads may share it.

    `candidate_index=False` scores every endpoint instead of consulting the index, and gives the same plans.
    `decision_policy` takes the place of the one in `settings`. Predicates must not alter the specs they see.
    """

    def __init__(
        self,
        registry: ToolRegistry,
        analyzer: QueryAnalyzer | None = None,
        *,
        decision_backend: "DecisionBackend | None" = None,
        decision_policy: DecisionPolicy | None = None,
        candidate_index: bool = True,
        availability_predicate: Predicate | None = None,
        settings: PlanningSettings | None = None,
    ) -> None:
        settings = settings or PlanningSettings()
        self.decision_policy = decision_policy or settings.decision
        if self.decision_policy.enabled and decision_backend is None:
            raise PlanningError("the decision policy is enabled, so SchemaPlanner needs a decision_backend")
        encoder = encoder_for(settings.planner)
        self.registry = registry
        self.analyzer = KeywordAnalyzer(encoder) if analyzer is None else analyzer
        self.decision_backend = decision_backend
        self.candidate_index = candidate_index
        self.availability_predicate = availability_predicate
        analyze, shortlist = _analyzing(analyzer, registry)
        self.settings = settings.model_copy(
            update={"decision": self.decision_policy, "shortlist": settings.shortlist or shortlist}
        )
        decide = None if decision_backend is None else lambda asked, _: decision_backend.decide(asked)
        self._planner = Planner(self.settings, encoder, analyze=analyze, decide=decide)
        self._live = LiveIndex(registry, settings.routes, self._prepare)

    def _prepare(self, index: Index) -> None:
        self._planner.embed(index)
        until = time.thread_time() + _PREPARING_SECONDS  # a plan is waiting
        for _ in prepare(index):
            if time.thread_time() > until:
                return

    def plan(self, request: PlanRequest | str) -> ExecutionPlan:
        return drive_now(*self._start(request, None))

    async def aplan(self, request: PlanRequest | str) -> ExecutionPlan:
        """`plan` for an analyzer or a backend that may be asynchronous."""
        return await drive(*self._start(request, None))

    def plan_with_additional_availability(
        self, request: PlanRequest | str, predicate: Predicate
    ) -> ExecutionPlan:
        """Plan onto the endpoints that pass both `predicate` and the planner's own."""
        return drive_now(*self._start(request, predicate))

    async def aplan_with_additional_availability(
        self, request: PlanRequest | str, predicate: Predicate
    ) -> ExecutionPlan:
        return await drive(*self._start(request, predicate))

    def _start(
        self, request: PlanRequest | str, extra: Predicate | None
    ) -> tuple[Steps[ExecutionPlan], Answering]:
        if isinstance(request, str):
            request = PlanRequest(query=request)
        elif not isinstance(request, PlanRequest):
            raise TypeError(f"plan takes a string or a PlanRequest, not {type(request).__name__}")
        return self._steps(request, extra), self._planner.answering(request)

    def _steps(self, request: PlanRequest, extra: Predicate | None) -> Steps[ExecutionPlan]:
        index = self._live.current()
        if not index.snapshot.entries:
            raise PlanningError("the registry is empty; register a tool before planning")
        predicates = [p for p in (self.availability_predicate, extra) if p is not None]

        def available(route: Route) -> bool:
            return all(predicate(route.tool, route.endpoint) for predicate in predicates)

        plan = yield from self._planner.steps(
            request, index, available if predicates else None, exhaustive=not self.candidate_index
        )
        plan.id = new_id("plan")
        return plan


def _analyzing(analyzer: QueryAnalyzer | None, registry: ToolRegistry) -> tuple[Analyzing | None, int]:
    """How to ask the application's analyzer, and how many routes it is shown."""
    match analyzer:
        case None:
            return None, 0
        case ModelQueryAnalyzer():
            return analyzer.analyze_shortlist, analyzer.shortlist
    return lambda request, _: analyzer.analyze(request, registry), 0
