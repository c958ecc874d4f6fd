"""Summaries of the log: `audit stats` and `audit shadow`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from routebus_services.cli.audit_events import one_line
from routebus_services.cli.audit_target import ByCaller, ByRoute, ByStatus, Export, Since, Until, open_reader
from routebus_services.cli.options import ConfigFile, Db, Json, Server
from routebus_services.cli.output import emit, say, table, warn
from routebus_services.cli.target import asynchronous

if TYPE_CHECKING:
    from routebus.review.latency import Latency
    from routebus.review.shadow_report import ShadowReport
    from routebus.review.views import Stats


@asynchronous
async def stats(
    top: Annotated[int, Option("--top", min=1, help="Rows in each table; --json has them all.")] = 10,
    since: Since = None,
    until: Until = None,
    caller: ByCaller = None,
    route: ByRoute = None,
    status: ByStatus = None,
    server: Server = None,
    db: Db = None,
    file: Export = None,
    config: ConfigFile = None,
    json: Json = False,
) -> None:
    """Counts by route, caller and status, requests with no route, bytes saved, and latency."""
    from routebus.journal.filters import parse_filter
    from routebus.review.views import Views

    views = Views(parse_filter(since, until, caller, route, status))
    async with open_reader(server, db, file, config) as reader:
        found = await views.catch_up(reader)
    if json:
        emit(found)
    else:
        _print_stats(found, top)


def _print_stats(found: "Stats", top: int) -> None:
    say(f"{found.plans:,} plans and {found.calls:,} calls in {found.events:,} events")
    if not found.by_status:
        return
    say(_counts(found.by_status))
    for heading, counted in (("route", found.by_route), ("caller", found.by_caller)):
        say()
        rows = list(counted.items())[:top]
        table([heading, "counts"], [(one_line(name[:80]), _counts(counts)) for name, counts in rows])
    if found.no_route:
        say()
        unrouted = [
            (u.id, one_line(u.query), u.reason, u.nearest and u.nearest.route) for u in found.no_route
        ]
        table(["no route", "request", "reason", "nearest"], unrouted[:top])
    say()
    say(f"planning: {_timings(found.plan_latency)}")
    say(f"calls: {_timings(found.call_latency)}")
    sizes = found.projection
    say(f"projection: {sizes.saved_bytes:,} of {sizes.response_bytes:,} bytes saved")


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {status}" for status, count in counts.items())


def _timings(latency: "Latency | None") -> str:
    from routebus.review.wording import milliseconds

    if not (latency and latency.count):
        return "none"
    return ", ".join(f"{name} {milliseconds(getattr(latency, name))}" for name in ("p50", "p95", "p99"))


@asynchronous
async def shadow(
    since: Since = None,
    until: Until = None,
    caller: ByCaller = None,
    route: ByRoute = None,
    server: Server = None,
    db: Db = None,
    file: Export = None,
    config: ConfigFile = None,
    json: Json = False,
) -> None:
    """Each shadow backend's agreement with the active one, and its latency."""
    from routebus.journal.filters import parse_filter
    from routebus.review.shadow_report import shadow_reports

    where = parse_filter(since, until, caller, route)
    async with open_reader(server, db, file, config) as reader:
        reports = await shadow_reports(reader, where)
    if not reports:
        warn("no shadow has answered; name backends in `shadow` under [decision] and start their workers")
    for report in reports:
        (emit if json else _print_shadow)(report)


def _print_shadow(report: "ShadowReport") -> None:
    share = "" if report.agreement is None else f" ({report.agreement:.1%})"
    say(
        one_line(f"{report.backend}:", "bold"),
        f"agreed on {report.agreed:,} of {report.compared:,} decisions{share};",
        f"failed {report.failed:,} of {report.asked:,}",
    )
    say(f"  shadow: {_timings(report.latency)}")
    say(f"  active: {_timings(report.active_latency)}")
    if report.disagreements:
        rows = [
            (d.id, one_line(d.query), *(", ".join(choice) or "abstained" for choice in (d.active, d.shadow)))
            for d in report.disagreements
        ]
        table(["plan", "request", "active", "shadow"], rows)
