"""The candidate surface: a backend chooses among a shortlist, or in rounds when words matched nothing."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from routebus.base.steps import Steps
from routebus.catalog.cards import clip
from routebus.catalog.routes import Route
from routebus.planning.decisions import MAX_DESCRIPTION, Offer, ask
from routebus.planning.job import PlanJob
from routebus.ranking.ranking import Ranked

MAX_HEATS = 32

T = TypeVar("T")


def select(job: PlanJob, shortlist: Sequence[Ranked]) -> Steps[list[Ranked] | None]:
    """The backend's choices: none when it abstains, and None when it fails."""
    return _choose(job, shortlist, _route_offer, job.request.max_calls)


def recall(job: PlanJob) -> Steps[list[Ranked] | None]:
    """Offer the catalog itself. One too large for the rounds is first narrowed by tool."""
    routes = list(job.scope.routes())
    tools: dict[str, list[Route]] = {}
    for route in routes:
        tools.setdefault(route.tool.key, []).append(route)
    if len(routes) > MAX_HEATS * job.settings.decision.max_options and len(tools) > 1:
        chosen = yield from _rounds(job, list(tools.values()), _tool_offer, "tools")
        if not chosen:
            return None if chosen is None else []
        routes = [route for tool in chosen for route in tool]
    routes.sort(key=job.writes)
    return (yield from _rounds(job, [Ranked(route, 0.0, []) for route in routes], _route_offer, "routes"))


def _rounds(
    job: PlanJob, pool: list[T], offer: Callable[[int, T], Offer], noun: str
) -> Steps[list[T] | None]:
    """Heats of one shortlist each, whose winners meet until one shortlist holds them."""
    size, most = job.settings.decision.max_options, job.request.max_calls
    if len(pool) > MAX_HEATS * size:
        job.warn(
            f"the decision backend was offered {MAX_HEATS * size} of {len(pool)} {noun}; "
            "raise max_options, narrow the request with `only`, or use hybrid retrieval"
        )
        pool = pool[: MAX_HEATS * size]
    while len(pool) > size:
        winners: list[T] = []
        for start in range(0, len(pool), size):
            heat = yield from _choose(job, pool[start : start + size], offer, min(most, max(1, size // 2)))
            if heat is None:
                return None
            winners += heat
        if len(winners) <= 1 or size == 1:
            return winners[:most]
        pool = winners
    return (yield from _choose(job, pool, offer, most))


def _choose(
    job: PlanJob, items: Sequence[T], offer: Callable[[int, T], Offer], most: int
) -> Steps[list[T] | None]:
    picked = yield from ask(job, "candidate", [offer(n, item) for n, item in enumerate(items)], most)
    return None if picked is None else [items[position] for position in picked]


def _route_offer(number: int, ranked: Ranked) -> Offer:
    route = ranked.route
    description = clip(route.endpoint.description or route.tool.description, MAX_DESCRIPTION)
    metadata = {"tool": route.tool.key, "endpoint": route.endpoint.name, "schema_score": ranked.score}
    return Offer(f"candidate:{number}", route.id, description, metadata, ranked.lift)


def _tool_offer(number: int, routes: list[Route]) -> Offer:
    tool = routes[0].tool
    names = ", ".join(route.endpoint.name for route in routes[:20])
    description = clip(f"{clip(tool.description, MAX_DESCRIPTION // 2)} {names}", MAX_DESCRIPTION)
    return Offer(f"candidate:{number}", tool.key, description, {"tool": tool.key, "schema_score": 0.0})
