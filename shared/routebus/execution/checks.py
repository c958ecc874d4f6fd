"""What a call must pass before policy sees it. Nothing in a plan is trusted."""

from difflib import get_close_matches
from itertools import islice

from routebus.catalog.evidence import missing_evidence
from routebus.catalog.records import may_return
from routebus.catalog.routes import Route
from routebus.catalog.snapshot import Snapshot
from routebus.policy.authority import Authority
from routebus_contracts.base import Json
from routebus_contracts.callers import Caller
from routebus_contracts.executions import CallRequest, Problem, Status

_PROBLEMS_SHOWN = 5


class Refusal(Exception):
    """The call ends here, with nothing sent."""

    def __init__(self, status: Status, code: str, message: str, rule: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.problem = Problem(code=code, message=message)
        self.rule = rule


def visible_route(route_id: str, snapshot: Snapshot, authority: Authority, caller: Caller) -> Route:
    """A hidden route is refused in the same words as an absent one; only the audit log has the rule."""
    route = snapshot.route(route_id)
    rule = authority.hidden_by(route, caller) if route else None
    if route and not rule:
        return route
    entry = snapshot.entries.get(route_id.rpartition(".")[0])
    siblings = [r.id for r in entry.routes.values() if not authority.hidden_by(r, caller)] if entry else []
    close = get_close_matches(route_id[:200], siblings[:2_000], n=1, cutoff=0.8)
    hint = f"did you mean {close[0]}?" if close else "`routebus tools list` shows the routes"
    raise Refusal("not_sent", "unknown_route", f"there is no route {route_id[:200]}; {hint}", rule)


def check_fingerprint(route: Route, expected: str | None) -> None:
    if expected is not None and expected != route.fingerprint:
        raise Refusal("not_sent", "stale", f"{route.id} has changed since this call was made; plan it again")


def check_arguments(route: Route, arguments: Json) -> None:
    if not route.input_checker.accepts(arguments):
        problems = islice(route.input_checker.problems(arguments), _PROBLEMS_SHOWN)
        described = [f"{'.'.join(map(str, path))}: {how}" if path else how for path, how in problems]
        raise Refusal("not_sent", "invalid_arguments", "; ".join(described))


def check_call(call: CallRequest, route: Route) -> None:
    check_arguments(route, call.arguments)
    declared = [field.name for field in route.endpoint.output_fields]
    if unknown := [field for field in call.fields if not may_return(route, field)]:
        message = (
            f"{route.id} has no output field {min(unknown)[:200]!r}; see `routebus tools show {route.id}`"
        )
        raise Refusal("not_sent", "unknown_field", message)
    if missing := missing_evidence(
        route, call.fields or declared, call.required_evidence, call.field_evidence
    ):
        raise Refusal("not_sent", "missing_evidence", f"{route.id} lacks evidence: {', '.join(missing)}")
