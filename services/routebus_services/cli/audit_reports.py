"""Summaries of the log: `audit stats`, `audit gaps` and `audit shadow`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from routebus_services.cli.audit_events import one_line
from routebus_services.cli.audit_target import AnyLog, Events, EventsOfAnyStatus, open_audited, open_reader
from routebus_services.cli.command import command
from routebus_services.cli.options import Json
from routebus_services.cli.output import emit, say, table, warn

if TYPE_CHECKING:
    from routebus.review.bounded_memory import Latency
    from routebus.review.learning.gaps import Gaps, Sample
    from routebus.review.shadow_report import ShadowReport
    from routebus.review.views import Stats


@command
async def stats(
    events: Events,
    log: AnyLog,
    top: Annotated[int, Option("--top", min=1, help="Rows in each table; --json has them all.")] = 10,
    as_json: Json = False,
) -> None:
    """Counts by route, caller and status, requests with no route, bytes saved, and latency."""
    from routebus.review.views import Views

    views = Views(events.parse())
    async with open_reader(log) as reader:
        found = await views.catch_up(reader)
    if as_json:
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


@command
async def gaps(
    events: EventsOfAnyStatus,
    log: AnyLog,
    top: Annotated[int, Option("--top", min=1, help="Entries in each list; --json has a hundred.")] = 10,
    as_json: Json = False,
) -> None:
    """Which tool to add or describe better: requests that found no route, and routes that are confused."""
    from routebus.review.learning.evidence import read_requests
    from routebus.review.learning.gaps import find_gaps

    where = events.parse()
    async with open_audited(log) as target:
        snapshot = await (await target.registry()).snapshot()
        found = find_gaps(await read_requests(await target.reader(log.file), snapshot, where))
    if as_json:
        emit(found)
    else:
        print_gaps(found, top)


def print_gaps(found: "Gaps", top: int) -> None:
    say(f"{found.unrouted:,} of {found.requests:,} recorded requests found no route")
    for group in found.groups[:top]:
        nearest = f"; the nearest route is {group.nearest}" if group.nearest else ""
        remedy = f"callers chose {group.wanted}" if group.wanted else f"a tool may be missing{nearest}"
        _print_gap(group.requests, f"{', '.join(group.words) or 'values alone'}: {remedy}", group.samples)
    if found.confusions:
        say("routes that are confused")
    for pair in found.confusions[:top]:
        _print_gap(pair.requests, f"routed to {pair.first}, but callers chose {pair.wanted}", pair.samples)


def _print_gap(count: int, heading: str, samples: list["Sample"]) -> None:
    say(f"{count:>7,} ", one_line(heading))
    for sample in samples:
        say(" " * 10, one_line(f"{sample.id}  {sample.query}", "dim"))


@command
async def shadow(events: EventsOfAnyStatus, log: AnyLog, as_json: Json = False) -> None:
    """Each shadow backend's agreement with the active one, and its latency."""
    from routebus.review.shadow_report import shadow_reports

    where = events.parse()
    async with open_reader(log) as reader:
        reports = await shadow_reports(reader, where)
    if not reports:
        warn("no shadow has answered; name backends in `shadow` under [decision] and start their workers")
    for report in reports:
        (emit if as_json else _print_shadow)(report)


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
