"""The one planning pipeline. It does no I/O: it yields questions, and a driver sends the answers."""

from collections.abc import Callable, Sequence
from itertools import zip_longest

from routebus.base.errors import DeadlineError, InputError, ModelAnalysisError, UnavailableError
from routebus.base.steps import Steps
from routebus.catalog.routes import Route
from routebus.config.planning import PlanningSettings
from routebus.planning.calls import make_calls
from routebus.planning.decisions import abstained
from routebus.planning.drafts import Draft, draft, finish
from routebus.planning.fitting import SURE, WIDTH, is_sure
from routebus.planning.job import PlanJob
from routebus.planning.parts import Part, assign, fitted, spoken_parts
from routebus.planning.review import could_pass
from routebus.planning.scope import Scope
from routebus.planning.selection import recall, select
from routebus.planning.shortlist import cards, shortlist
from routebus.planning.unplaced import unplaced
from routebus.ranking.index import Index
from routebus.ranking.ranking import Ranked, rank
from routebus.reading.worded import Worded
from routebus_contracts.analysis import QueryIntent
from routebus_contracts.codec import CodecError, check_json
from routebus_contracts.plans import Candidate, ExecutionPlan, NoRouteReason, PlanRequest, ToolCall
from routebus_contracts.questions import Analyze, Analyzed, Failed

# How deep the ranking is read, whatever `top_k` is: calls must not depend on how many candidates are listed.
DEPTH = 5


def plan_steps(
    request: PlanRequest,
    index: Index,
    settings: PlanningSettings,
    available: Callable[[Route], bool] | None = None,
    *,
    exhaustive: bool = False,
) -> Steps[ExecutionPlan]:
    """The same inputs and answers give the same plan. Its `id` is left for the driver's owner to set."""
    try:
        check_json(request.arguments)
    except CodecError as error:
        raise InputError(str(error)) from None
    plan = ExecutionPlan(query=request.query, registry_version=index.snapshot.version)
    scope = Scope(index.snapshot, request.only, available)
    if next(scope.routes(), None) is None:
        plan.no_route, plan.warnings = "no_candidates", [_nothing_in_scope(request, index)]
        return plan

    intent = yield from _analyze(request, index, settings, scope)
    job = PlanJob(
        request, intent, Worded(request.query, intent.reading), index, settings, scope, plan.warnings
    )
    depth = max(DEPTH, request.max_calls, settings.decision.max_options if _may_look_further(job) else 0)
    limit = max(depth, request.top_k, WIDTH)
    ranking = yield from rank(
        index,
        request,
        intent,
        job.worded,
        settings.planner,
        allowed=scope.allowed,
        limit=limit,
        exhaustive=exhaustive,
    )
    plan.warnings += ranking.warnings
    plan.confidence = ranking.confidence
    ranked, pinned = ranking.candidates, scope.pinned()
    parts: list[Part] | NoRouteReason
    if pinned:
        parts = [Part(job.whole, ranked[:1] or [Ranked(pinned, 0.0, [])])]
    elif ranked:
        parts = spoken_parts(job, ranking, fitted(job, job.whole, ranked[:WIDTH]))
        if len(parts) == 1 or request.max_calls == 1:
            leading = parts[0].candidates[0]
            ranked = [leading, *[each for each in ranked if each.route is not leading.route]]
        if all(part.best and is_sure(part.best) for part in parts):
            plan.confidence = max(plan.confidence, SURE)
        parts = yield from _route(job, parts, plan.confidence, ranking.threshold)
    else:
        parts = yield from _recall(job)
    if isinstance(parts, str):
        plan.no_route = parts
    else:
        drafts, plan.coverage = yield from make_calls(
            job, parts, ranked[:depth], "only" if pinned else "deterministic"
        )
        _conclude(job, plan, drafts)
    plan.candidates = _listed(ranked[: max(depth, request.top_k)], plan.calls, request.top_k)
    return plan


def _conclude(job: PlanJob, plan: ExecutionPlan, drafts: Sequence[Draft]) -> None:
    """A write that was not asked for is not shown, and its words hold the other calls back."""
    asked = [made for made in drafts if not made.fit.objection]
    for made in drafts:
        if made.fit.objection:
            job.warn(made.fit.objection)
            job.leave(made.positions, "action")
    plan.calls = finish(job, asked)
    plan.no_route = None if asked else "unasked_write" if drafts else "missing_evidence"
    plan.unplaced = unplaced(job, asked) if asked else [each for made in drafts for each in made.fit.unplaced]


def _nothing_in_scope(request: PlanRequest, index: Index) -> str:
    if not index.snapshot.entries:
        return "no tools are registered; add some with `routebus tools add`"
    if request.only:
        return "no available route matches `only`; patterns look like `tool.endpoint` or `tool.*`"
    return "no registered route is available to this request"


def _analyze(
    request: PlanRequest, index: Index, settings: PlanningSettings, scope: Scope
) -> Steps[QueryIntent]:
    shown = (
        (yield from shortlist(request, index, scope, settings.shortlist)) if settings.shortlist > 0 else []
    )
    match (yield Analyze(shortlist=cards(shown))):
        case Analyzed(intent=intent):
            return intent
        case Failed(kind="unavailable") as failed:
            raise UnavailableError(
                f"the analyzer is unavailable ({failed.message}); start one with `routebus serve analyzer`"
            ) from failed.cause
        case Failed(kind="timeout") as failed:
            raise DeadlineError(f"the analyzer did not answer in time ({failed.message})") from failed.cause
        case Failed() as failed:
            raise ModelAnalysisError(f"analysis failed: {failed.message}") from failed.cause
    raise ModelAnalysisError("analysis failed: the answer is not an analysis")


def _selects(job: PlanJob) -> bool:
    policy = job.settings.decision
    return policy.enabled and (policy.tool_selection or policy.endpoint_selection)


def _may_look_further(job: PlanJob) -> bool:
    return _selects(job) or job.wants_evidence


def _route(
    job: PlanJob, parts: list[Part], confidence: float, threshold: float
) -> Steps[list[Part] | NoRouteReason]:
    """The parts to plan, or why there are none."""
    if _selects(job):
        offered = _offered(job, parts)
        if not offered:
            return "missing_evidence"
        chosen = yield from select(job, offered)
        if chosen:
            assign(chosen, parts)
            return parts
        if chosen is not None and not abstained(job, "candidate"):
            return "abstained"
    if 1 in (len(parts), job.request.max_calls) and confidence < threshold:
        job.warn(f"no route: confidence {confidence:.2f} is below the threshold {threshold:.2f}")
        return "low_confidence"
    return parts


def _recall(job: PlanJob) -> Steps[list[Part] | NoRouteReason]:
    if not (_selects(job) and job.settings.decision.recall_on_empty):
        job.warn("no route: no endpoint matches the request")
        return "no_candidates"
    chosen = yield from recall(job)
    if chosen:
        return [Part(job.whole, [], chosen=chosen)]
    if chosen is not None:
        abstained(job, "candidate")
    job.warn("no route: there is no deterministic candidate to fall back to")
    return "decision_failed" if chosen is None else "abstained"


def _offered(job: PlanJob, parts: Sequence[Part]) -> list[Ranked]:
    """The parts' candidates in turns, less those whose evidence cannot hold."""
    offered: dict[Route, Ranked] = {}
    size = job.settings.decision.max_options
    for row in zip_longest(*(part.candidates[: max(size, DEPTH)] for part in parts)):
        for part, ranked in zip(parts, row, strict=True):
            if ranked is None or ranked.route in offered or len(offered) == size:
                continue
            if not job.wants_evidence or could_pass(job, draft(job, ranked, part.positions, "")):
                offered[ranked.route] = ranked
    return list(offered.values())


def _listed(ranked: Sequence[Ranked], calls: Sequence[ToolCall], top_k: int) -> list[Candidate]:
    """Best first. Planned routes, then their suppliers, take the places of the weakest."""
    scores = {each.route.id: each.score for each in ranked}
    wanted = [call.route for call in calls] + [route for call in calls for route in call.suppliers.values()]
    kept = list(dict.fromkeys([*wanted, *scores]))[:top_k]
    floor = min(scores.values(), default=0.0)
    listed = [Candidate(route=route, score=score) for route, score in scores.items() if route in kept]
    return listed + [Candidate(route=route, score=min(floor, 0.0)) for route in kept if route not in scores]
