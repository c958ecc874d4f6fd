"""What the audit log says of which route each request wanted. The router's own choices say nothing."""

from collections.abc import Iterable
from contextlib import aclosing
from dataclasses import dataclass
from typing import Literal

from routebus.catalog.snapshot import Snapshot
from routebus.journal.filters import EVERYTHING, Filter, routes_of
from routebus.journal.reader import AuditReader
from routebus.review.evaluation.cases import Case
from routebus_contracts.events import Checked, FeedbackGiven, Finished, Planned

Source = Literal["search", "feedback", "case"]


@dataclass(frozen=True, slots=True)
class Label:
    """Any of `routes` was right for the request; with none, no route was. A case has no `caller`."""

    query: str
    routes: tuple[str, ...]
    source: Source
    caller: str = ""


@dataclass(slots=True)
class Asked:
    """A recorded request. `first` led its candidates, `planned` were its calls, and `label` came later."""

    id: str
    caller: str
    query: str
    redacted: bool
    restricted: bool
    first: str | None
    planned: tuple[str, ...]
    offered: tuple[str, ...]
    label: Label | None = None


async def read_requests(reader: AuditReader, snapshot: Snapshot, where: Filter = EVERYTHING) -> list[Asked]:
    """Oldest first, in one pass. The last verdict on a plan outweighs what was called."""
    found: dict[str, Asked] = {}
    searching: dict[str, Asked] = {}
    async with aclosing(reader.entries(Filter(since=where.since))) as entries:
        async for entry in entries:
            match event := entry.event:
                case Planned(plan=plan) if plan and where.matches(entry):
                    candidates = tuple(candidate.route for candidate in plan.candidates)
                    found[event.id] = Asked(
                        event.id,
                        event.caller,
                        event.request.query,
                        redacted=bool(event.redacted),
                        restricted=bool(event.request.only),
                        first=next(iter(candidates), None),
                        planned=tuple(dict.fromkeys(routes_of(event))),
                        offered=candidates if event.request.search else (),
                    )
                    if event.request.search:
                        searching[event.caller] = found[event.id]
                case Checked() if event.redacted and (
                    asked := found.get(event.search or event.plan_id or "")
                ):
                    # A search has no arguments, so only its call shows that it may have named a secret.
                    asked.redacted |= asked.caller == event.caller
                case Finished() if asked := found.get(event.search or event.plan_id or ""):
                    # Once a caller has used a search and made another, a call by name says no more of it.
                    if not (event.search and asked.label) or searching.get(event.caller) is asked:
                        _called(asked, event, snapshot)
                case FeedbackGiven() if asked := found.get(event.id):
                    _judged(asked, event)
    return list(found.values())


def _called(asked: Asked, event: Finished, snapshot: Snapshot) -> None:
    if event.status != "ok" or event.caller != asked.caller or event.route not in asked.offered:
        return
    # An agent reads to find an id, acts, and may read again to check: the write is what it wanted.
    earlier = asked.label.routes[0] if asked.label else None
    if earlier is None or _reads(snapshot, earlier) or not _reads(snapshot, event.route):
        asked.label = Label(asked.query, (event.route,), "search", asked.caller)


def _reads(snapshot: Snapshot, route_id: str) -> bool:
    route = snapshot.route(route_id)
    return route is None or bool(route.endpoint.read_only)


def _judged(asked: Asked, verdict: FeedbackGiven) -> None:
    called = asked.label.routes if asked.label and asked.label.source == "search" else ()
    routes = (verdict.route,) if verdict.route else called or asked.planned if verdict.correct else ()
    # No one route is named when several calls are confirmed, or when a refusal is merely called wrong.
    known = len(routes) == 1 or (not routes and verdict.correct != bool(asked.planned))
    asked.label = Label(asked.query, routes, "feedback", verdict.caller) if known else None
    asked.offered = ()


def labels_of(requests: Iterable[Asked], cases: Iterable[Case] = ()) -> list[Label]:
    """Nothing is taken from a redacted request, nor "no route" from one that was kept to a few routes."""
    logged = (
        asked.label
        for asked in requests
        if asked.label and not asked.redacted and (asked.label.routes or not asked.restricted)
    )
    given = (
        Label(case.query, tuple(case.expected), "case")
        for case in cases
        if "redacted" not in case.tags
        and not ("multi" in case.tags and len(case.expected) > 1)
        and (case.expected or "restricted" not in case.tags)
    )
    return [*logged, *dict.fromkeys(given)]
