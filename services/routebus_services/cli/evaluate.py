"""`routebus eval` and `routebus calibrate`."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from routebus.base.errors import InputError
from routebus_services.cli import options
from routebus_services.cli.command import command
from routebus_services.cli.output import compact, console, emit, say, table, warn
from routebus_services.cli.target import open_target

if TYPE_CHECKING:
    from routebus.client import Client
    from routebus.review.evaluation.calibration import Point
    from routebus.review.evaluation.cases import Suite
    from routebus.review.evaluation.outcomes import Judged, Scores

Cases = Annotated[
    Path,
    Argument(
        metavar="CASES",
        help="A JSON Lines file of labelled requests, a folder with cases.jsonl and catalog.json, "
        "or a folder of such folders.",
    ),
]
_RATES_SHOWN = (0.0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5)
_PAGE = 500


@command
async def evaluate(
    where: options.Planning,
    cases: Cases,
    misses: Annotated[bool, Option("--misses", help="Also list each case that went wrong.")] = False,
    as_json: options.Json = False,
) -> None:
    """Measure routing and arguments on labelled requests. No tool is called."""
    from routebus.review.evaluation.outcomes import CALL_TITLES, ROUTING_TITLES, mean, score

    rows, english = [], []
    async for name, outcomes in _planned(cases, where, arguments=True):
        rows.append(score(name, outcomes))
        english += rows[-1:] if all(outcome.case.english for outcome in outcomes) else []
        for outcome in outcomes if misses else ():
            _report_miss(name, outcome, as_json)
    if len(english) > 1:
        rows.append(mean("English mean" if len(english) < len(rows) else "mean", english))
    if as_json:
        for row in rows:
            emit(row)
    else:
        _show_scores(rows, {"cases": "cases"} | ROUTING_TITLES)
        say("")
        _show_scores(rows, CALL_TITLES)


@command
async def calibrate(
    where: options.Planning,
    cases: Cases,
    false_route_rate: Annotated[
        float,
        Option(metavar="SHARE", min=0, max=1, help="The share of no-route cases that may still get a route."),
    ] = 0.05,
    curve: Annotated[
        Path | None, Option(metavar="FILE", help="Also draw the trade-off curve in this SVG file.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Fit the confidence threshold to labelled requests. No tool is called."""
    import msgspec

    from routebus.review.evaluation.calibration import choose, draw, trade_off

    if curve and curve.suffix.lower() != ".svg":
        raise InputError(f"--curve writes an SVG picture; name it {curve.stem}.svg")
    suites = _planned(cases, where, arguments=False)
    outcomes = [outcome async for _, found in suites for outcome in found]
    points = trade_off(outcomes)
    chosen = choose(points, false_route_rate)
    off_topic = sum(not outcome.case.expected for outcome in outcomes)
    if off_topic * false_route_rate < 1:
        warn(f"{off_topic} no-route cases are too few to measure a rate of {false_route_rate:.1%}; add more")
    if as_json:
        emit(msgspec.structs.asdict(chosen) | {"curve": points})
    else:
        reachable = (rate for rate in _RATES_SHOWN if rate >= points[-1].false_routes)
        _show_curve([chosen, *(choose(points, rate) for rate in reachable)], chosen)
    if curve:
        try:
            curve.write_text(draw(points, chosen), encoding="utf-8")
        except OSError as error:
            raise InputError(f"cannot write {curve}: {error.strerror}") from None


async def _planned(
    path: Path, where: options.TargetOptions, *, arguments: bool
) -> AsyncIterator[tuple[str, list["Judged"]]]:
    """Each suite's outcomes. A target that the user names takes the place of a suite's own catalog."""
    from rich.markup import escape
    from rich.progress import track

    from routebus.review.evaluation.cases import read_suites
    from routebus.review.evaluation.outcomes import run_case

    for suite in read_suites(path):
        own = (
            str(suite.catalog) if suite.catalog and not (where.server or where.db or where.catalog) else None
        )
        async with open_target(replace(where, catalog=own or where.catalog)) as target:
            await _check_labels(target.client, suite)
            shown = track(
                suite.cases,
                escape(suite.name),
                console=console(stderr=True),
                transient=True,
                disable=not console(stderr=True).is_terminal,
            )
            outcomes = [await run_case(target.client.plan, case, arguments=arguments) for case in shown]
        yield suite.name, outcomes


async def _check_labels(client: "Client", suite: "Suite") -> None:
    """A mistyped label, or the wrong target, would otherwise pass for bad routing."""
    labelled = {route for case in suite.cases for route in case.expected}
    unknown, offset = set(labelled), 0
    while unknown and (page := (await client.tools(offset=offset, limit=_PAGE)).routes):
        unknown.difference_update(card.route for card in page)
        offset += len(page)
    if unknown:
        listed = ", ".join(sorted(unknown)[:5])
        message = f"{suite.name}: {len(unknown)} expected routes are not registered ({listed})"
        if unknown == labelled:
            raise InputError(f"{message}; check the target, and see `routebus tools list`")
        warn(message)


def _report_miss(suite: str, outcome: "Judged", as_json: bool) -> None:
    case, plan = outcome.case, outcome.plan
    assert plan is not None
    bad_arguments = outcome.arguments is not None and not outcome.exact_arguments
    bad_run = not outcome.runs_right if case.expected else outcome.runs_otherwise
    if outcome.right and not bad_arguments and not bad_run:
        return
    unplaced = [{"words": plan.query[part.start : part.end], "kind": part.kind} for part in plan.unplaced]
    missing = [name for call in plan.calls for name in call.missing_required_arguments]
    calls = [
        {"route": call.route, "arguments": call.arguments}
        | ({"lookups": call.lookups} if call.lookups else {})
        | ({"select": call.select} if call.select else {})
        for call in plan.calls
    ]
    if as_json:
        found = {"routed": outcome.routed, "candidates": outcome.candidates, "filled": outcome.arguments}
        would_run = "right" if outcome.runs_right else "otherwise" if outcome.runs_otherwise else None
        run = {"would_run": would_run, "calls": calls, "unplaced": unplaced, "missing": missing}
        emit({"suite": suite, "miss": case, "confidence": outcome.confidence} | found | run)
        return
    say(f"{suite} {case.id}: {case.query}")
    if not outcome.right:
        best = "" if outcome.routed or not outcome.candidates else f"; best {outcome.candidates[0]}"
        say(f"  expected {', '.join(case.expected) or 'no route'}")
        say(f"  got      {outcome.routed or 'no route'} (confidence {outcome.confidence:.2f}{best})")
    if bad_arguments:
        say(f"  expected {compact(case.arguments)}\n  filled   {compact(outcome.arguments)}")
    for part in unplaced:
        say(f"  unplaced {compact(part['words'])} ({part['kind']})")
    if missing:
        say(f"  missing  {', '.join(missing)}")
    for call in calls if outcome.runs_otherwise else ():
        say(f"  would run {' '.join(v if isinstance(v, str) else compact(v) for v in call.values())}")


def _show_scores(rows: Sequence["Scores"], titles: dict[str, str]) -> None:
    cells = ([row.suite, *("-" if (v := getattr(row, key)) is None else v for key in titles)] for row in rows)
    table(["suite", *titles.values()], cells)


def _show_curve(points: Sequence["Point"], chosen: "Point") -> None:
    rows = (
        [
            point.threshold,
            *(f"{v:.1%}" for v in (point.false_routes, point.wrong_routes, point.overall, point.supported)),
            "█" * round(20 * point.supported) + (" chosen" if point == chosen else ""),
        ]
        for _, point in sorted({point.threshold: point for point in points}.items())
    )
    table(["threshold", "false routes", "wrong routes", "overall", "supported", ""], rows)
    say(f"\nPut this in routebus.toml:\n\n[planner]\nthreshold = {chosen.threshold}")
