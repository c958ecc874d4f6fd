"""The planner's requests: plans, the list of routes, and feedback."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping

from routebus.base.errors import InputError, NotFoundError, RoutebusError
from routebus.base.logs import request_id
from routebus.catalog.cards import card
from routebus.catalog.overrides import settings_for
from routebus.catalog.search import matching
from routebus.catalog.snapshot import Snapshot
from routebus.config.planning import PlanningSettings
from routebus.handlers.planner import Planner
from routebus.handlers.protocol import Handler, Handlers
from routebus.handlers.shadows import Shadow
from routebus.journal.recorder import Recorder
from routebus.journal.redaction import redact_planned
from routebus.planning.drivers import Deciding, drive
from routebus.planning.scope import Scope
from routebus.planning.version import RANKING_VERSION
from routebus.policy.asking import asking
from routebus.policy.reload import LivePolicy
from routebus.ranking.index import Index
from routebus_contracts.base import digest, new_id
from routebus_contracts.codec import CodecError, check_json
from routebus_contracts.discovery import Feedback, Reach, Searched, Tools, ToolsRequest
from routebus_contracts.events import FeedbackGiven, Planned
from routebus_contracts.plans import ExecutionPlan, PlanRequest


class _InForce:
    """The planner's settings with the `[routes]` that one index was built from, since those reload."""

    def __init__(self, settings: PlanningSettings, index: Index) -> None:
        self.routes = index.routes
        self.settings = settings.model_copy(update={"routes": index.routes})
        self.content = self.settings.model_dump(mode="json")
        self.version = f"settings-{digest([self.content, list(index.routes)])[:16]}"


class Planning:
    def __init__(
        self,
        planner: Planner,
        policy: LivePolicy,
        recorder: Recorder,
        *,
        index: Callable[[], Awaitable[Index]],
        reach: Callable[[], Awaitable[Reach]],
        searched: Callable[[Searched], Awaitable[None]],
        shadows: Mapping[str, Deciding] | None = None,
        snapshot: Callable[[], Awaitable[Snapshot]] | None = None,
    ) -> None:
        """`snapshot` lets routes be listed where no index has been built."""
        self._snapshot = snapshot
        self._planner = planner
        self._in_force: _InForce | None = None
        self._policy = policy
        self._recorder = recorder
        self._index = index
        self._reach = reach
        self._searched = searched
        self._shadows = [Shadow(name, ask, recorder) for name, ask in (shadows or {}).items()]

    @property
    def handlers(self) -> Handlers:
        return {
            "plan": Handler(PlanRequest, self.plan),
            "tools": Handler(ToolsRequest, self.tools),
            "feedback": Handler(Feedback, self.feedback),
        }

    async def drain(self) -> None:
        await asyncio.gather(*(shadow.drain() for shadow in self._shadows))

    async def plan(self, caller: str, request: PlanRequest) -> ExecutionPlan:
        try:
            check_json(request.arguments)
        except CodecError as error:
            raise InputError(str(error)) from None
        started = time.perf_counter()
        index = await self._index()
        reach = await self._reach() if request.runnable else None
        if (in_force := self._in_force) is None or in_force.routes is not index.routes:
            in_force = self._in_force = _InForce(self._planner.settings, index)
        await self._recorder.announce("settings", in_force.version, in_force.content)
        reach_version = await self._announce(reach)
        authority, who = self._policy.current, asking(caller)
        await self._recorder.policy()
        event = Planned(
            id=new_id("plan"),
            caller=caller,
            policy_version=authority.version,
            groups=who.groups,
            request=request,
            registry_version=index.snapshot.version,
            settings_version=in_force.version,
            reach_version=reach_version,
            ranking_version=RANKING_VERSION,
        )
        request_id.set(event.id)
        steps = self._planner.steps(
            request, index, authority.availability(who, reach), settings=in_force.settings
        )
        try:
            plan = await drive(steps, self._planner.answering(request), event.exchanges)
        except RoutebusError as error:
            event.error, error.recorded = error.problem, True
            raise
        else:
            plan.id, event.plan = event.id, plan
        finally:
            event.seconds = time.perf_counter() - started
            if self._recorder.log and (event.plan or event.error):
                await self._recorder.record(redact_planned(event, index.snapshot, authority.routes))
        if request.search:
            offered = [candidate.route for candidate in plan.candidates]
            await self._searched(Searched(id=plan.id, caller=caller, routes=offered))
        for shadow in self._shadows:
            shadow.follow(event)
        return plan

    async def tools(self, caller: str, request: ToolsRequest) -> Tools:
        snapshot = await self._snapshot() if self._snapshot else (await self._index()).snapshot
        authority = self._policy.current
        visible = authority.availability(asking(caller), None)
        settings = self._planner.settings.routes
        pins = [pattern for pattern, route in settings.items() if route.pinned]
        only = request.only or (pins if request.pinned else [])
        exact = [snapshot.route(name) for name in dict.fromkeys(only)]
        if (exact or request.pinned) and all(exact):
            routes = [route for route in exact if route]
        else:
            named = Scope(snapshot, only, None).allowed
            routes = list(filter(named, snapshot.routes()))
        routes = [route for route in routes if visible(route)] if visible else routes
        if request.pinned:
            pinned = (route for route in routes if settings_for(route, settings).pinned)
            routes = [route for route in pinned if authority.usable(route, asking(caller))]
        routes = matching(routes, request.words) if request.words.strip() else routes
        page = routes[request.offset : request.offset + request.limit]
        cards = [card(route, schemas=request.schemas) for route in page]
        for route, shown in zip(page, cards, strict=True):  # as policy classifies it
            _, _, shown.read_only, shown.destructive = authority.operation(route)
        return Tools(registry_version=snapshot.version, total=len(routes), routes=cards)

    async def feedback(self, caller: str, feedback: Feedback) -> Feedback:
        events = await self._recorder.log.find(feedback.plan_id) if self._recorder.log else []
        who = asking(caller)
        if not any(isinstance(event, Planned) and (who.admin or event.caller == caller) for event in events):
            raise NotFoundError(f"the audit log has no plan {feedback.plan_id} by {caller}")
        if feedback.route is not None:
            route = (await self._index()).snapshot.route(feedback.route)
            if route is None or (not who.admin and self._policy.current.hidden_by(route, who)):
                raise NotFoundError(f"there is no route {feedback.route}; see `routebus tools list`")
        await self._recorder.record(
            FeedbackGiven(
                id=feedback.plan_id,
                caller=caller,
                policy_version=self._policy.current.version,
                correct=feedback.correct,
                route=feedback.route,
            )
        )
        return feedback

    async def _announce(self, reach: Reach | None) -> str:
        if reach is None:
            return ""
        content = reach.model_dump()
        version = f"reach-{digest(content)[:16]}"
        await self._recorder.announce("reach", version, content)
        return version
