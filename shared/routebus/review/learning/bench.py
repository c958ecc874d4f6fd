"""A catalog with one set of lessons, on which requests can be ranked and planned."""

from collections.abc import Collection
from functools import partial
from typing import TYPE_CHECKING

from routebus.catalog.lessons import Lessons
from routebus.catalog.routes import Route
from routebus.catalog.snapshot import Snapshot
from routebus.config.planning import PlanningSettings
from routebus.planning.drivers import Answerer, Answering, drive_now
from routebus.planning.pipeline import plan_steps
from routebus.ranking.index import Index
from routebus.ranking.shortlist import Contenders, gather
from routebus.reading.analyzer import Encoder, KeywordAnalyzer
from routebus.reading.worded import Worded
from routebus_contracts.analysis import QueryIntent
from routebus_contracts.plans import ExecutionPlan, PlanRequest

if TYPE_CHECKING:
    from routebus.models.encoders.dense import DenseIndex


class Bench:
    """`teach` replaces the lessons. Each request is read, and embedded, only once."""

    def __init__(self, snapshot: Snapshot, settings: PlanningSettings, encoder: Encoder | None) -> None:
        self.settings = PlanningSettings(planner=settings.planner, routes=settings.routes)
        self._snapshot, self._analyzer = snapshot, KeywordAnalyzer(encoder)
        self._intents: dict[str, QueryIntent] = {}
        self._dense: DenseIndex | None = None
        if encoder:
            from routebus.models.encoders import dense

            self._dense = dense.DenseIndex(encoder)
        self._answerer = Answerer(analyze=lambda request, _: self._intent(request), dense=self._dense)
        self._index = Index(snapshot, settings.routes)

    def teach(self, lessons: Lessons) -> None:
        snapshot = Snapshot(self._snapshot.version, self._snapshot.entries, lessons)
        self._index = Index(snapshot, self.settings.routes, self._index)
        if self._dense:
            self._dense.sync(self._index)

    def contenders(self, query: str, hidden: Collection[str] = ()) -> Contenders:
        request = PlanRequest(query=query)
        intent, allowed = self._intent(request), partial(_is_shown, hidden) if hidden else None
        worded = Worded(query, intent.reading)
        steps = gather(self._index, request, intent, worded, self.settings.planner, allowed)
        return drive_now(steps, self._answering(request))

    def plan(self, query: str, hidden: Collection[str] = ()) -> ExecutionPlan:
        request, available = PlanRequest(query=query), partial(_is_shown, hidden) if hidden else None
        return drive_now(plan_steps(request, self._index, self.settings, available), self._answering(request))

    def _answering(self, request: PlanRequest) -> Answering:
        return partial(self._answerer, request)

    def _intent(self, request: PlanRequest) -> QueryIntent:
        if request.query not in self._intents:
            self._intents[request.query] = self._analyzer.analyze(request)
        return self._intents[request.query]


def _is_shown(hidden: Collection[str], route: Route) -> bool:
    return route.id not in hidden
