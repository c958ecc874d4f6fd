"""`routebus learn`."""

import asyncio
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from routebus.base.errors import InputError
from routebus_services.cli.audit_reports import print_gaps
from routebus_services.cli.audit_target import Audited, Chosen, Since, open_audited
from routebus_services.cli.command import Taking, command
from routebus_services.cli.options import Json, TargetOptions
from routebus_services.cli.output import console, emit, say, table, warn
from routebus_services.cli.target import open_target

if TYPE_CHECKING:
    from routebus.catalog.lessons import Lessons
    from routebus.catalog.snapshot import Snapshot
    from routebus.config.planning import PlanningSettings
    from routebus.journal.filters import Filter
    from routebus.journal.reader import AuditReader
    from routebus.review.evaluation.cases import Case
    from routebus.review.learning.report import Measured
    from routebus.review.learning.trial import Learned, Progress

Learning = Annotated[TargetOptions, Taking("server", "db", "config", "caller", "retrieval", "encoder")]

_LOSERS_SHOWN, _GAPS_SHOWN = 10, 3
_SOURCES = {"search": "searches", "feedback": "feedback", "case": "cases"}
_FIGURES = {
    "top1": "top-1",
    "routed_rightly": "supported",
    "recurring": "supported, when asked again",
    "rejection": "rejection",
    "would_run_wrongly": "would run the wrong route",
    "would_write_wrongly": "would run the wrong write",
}


@command
async def learn(
    where: Learning,
    cases: Annotated[
        list[Path] | None, Argument(metavar="[CASES.jsonl]…", help="Labelled requests, as `eval` takes.")
    ] = None,
    since: Since = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Measure, and commit nothing.")] = False,
    as_json: Json = False,
) -> None:
    """Learn from the audit log and these cases. A measured gain becomes a new version of the registry."""
    given, recent = read_case_files(cases or ()), Chosen(since=since).parse()
    async with open_audited(where) as source:
        chosen = where.retrieval or where.encoder
        settings = source.config.planning if chosen else await settings_in_use(source)
        snapshot = await (await source.registry()).snapshot()
        lessons, report = await lessons_from(await source.reader(), snapshot, settings, given, recent)
    if not (dry_run or report.objection):
        async with open_target(replace(where, retrieval=None, encoder=None)) as target:
            report.registry_version = await (await target.registry()).teach(lessons, snapshot.version)
    if as_json:
        return emit(report)
    _print_learned(report)
    if report.objection:
        return say(f"nothing was committed: {report.objection}")
    if dry_run:
        return say("this is a gain; without --dry-run it would be committed")
    undo = f"routebus tools rollback {snapshot.version}"
    return say(f"committed registry version {report.registry_version}; `{undo}` undoes it")


def read_case_files(paths: Iterable[Path]) -> list["Case"]:
    from routebus.review.evaluation.cases import read_cases

    return [case for path in paths for case in read_cases(path)]


async def settings_in_use(source: Audited) -> "PlanningSettings":
    """A running planner may have been given its retrieval by an option, and not by the file."""
    from routebus.bus.requests import roll_call
    from routebus.config.planning import RetrievalSettings

    settings = source.config.planning
    for status in () if source.db else await roll_call(await source.connection()):
        if status.service == "planner":
            told = {
                key: status.details[key] for key in RetrievalSettings.model_fields if key in status.details
            }
            return settings.model_copy(update={"planner": settings.planner.model_copy(update=told)})
    return settings


async def lessons_from(
    reader: "AuditReader",
    snapshot: "Snapshot",
    settings: "PlanningSettings",
    cases: Sequence["Case"],
    where: "Filter | None" = None,
) -> tuple["Lessons", "Learned"]:
    from routebus.handlers.planner import encoder_for
    from routebus.journal.filters import EVERYTHING
    from routebus.review.learning import trial
    from routebus.review.learning.evidence import labels_of, read_requests
    from routebus.review.learning.gaps import find_gaps

    expected = {route for case in cases for route in case.expected}
    if unknown := sorted(route for route in expected if not snapshot.route(route)):
        message = f"{len(unknown):,} expected routes are not registered ({', '.join(unknown[:5])})"
        if len(unknown) == len(expected):
            raise InputError(f"{message}; check the target, and see `routebus tools list`")
        warn(message)
    with console(stderr=True).status("reading the audit log"):
        requests = await read_requests(reader, snapshot, where or EVERYTHING)
    labels = labels_of(requests, cases)
    with _showing_progress() as progress:
        lessons, report = await asyncio.to_thread(
            lambda: trial.learn(snapshot, settings, labels, encoder_for(settings.planner), progress)
        )
    report.gaps = find_gaps(requests)
    return lessons, report


@contextmanager
def _showing_progress() -> Iterator["Progress"]:
    """A bar on a terminal, and elsewhere a line for each stage. Leaving stops the thread that reports."""
    from rich.progress import Progress as Bar

    stages: set[str] = set()
    left = threading.Event()
    bar = Bar(console=console(stderr=True), transient=True)
    task = bar.add_task("starting", total=None)

    def show(stage: str, done: int, size: int) -> None:
        if left.is_set():
            raise asyncio.CancelledError
        if console(stderr=True).is_terminal:
            bar.update(task, description=stage, completed=done, total=size)
        elif stage not in stages:
            stages.add(stage)
            warn(f"{stage} ({size:,})", "")

    if console(stderr=True).is_terminal:
        bar.start()
    try:
        yield show
    finally:
        left.set()
        if console(stderr=True).is_terminal:
            bar.stop()


def _print_learned(report: "Learned") -> None:
    if report.gaps and (report.gaps.groups or report.gaps.confusions):
        print_gaps(report.gaps, _GAPS_SHOWN)
        say("`routebus audit gaps` lists more\n")
    counts = ", ".join(f"{report.evidence.get(key, 0):,} from {name}" for key, name in _SOURCES.items())
    say(f"labelled requests: {counts}")
    if report.unregistered:
        say(f"{report.unregistered:,} more name only routes that are not registered")
    if report.measured:
        say(f"{report.new:,} are new, which makes {report.examples:,} examples for {report.routes:,} routes")
        say()
        _print_measured(report.measured, report.retrieval)
        say()


def _print_measured(measured: "Measured", retrieval: str) -> None:
    figures = ((title, getattr(measured, key)) for key, title in _FIGURES.items())
    rows = [
        (title, f"{f.before / f.of:.1%}", f"{f.after / f.of:.1%}", f"{f.of:,}")
        for title, f in figures
        if f.of
    ]
    table([f"{retrieval} retrieval", "before", "after", "requests"], rows)
    if losers := measured.losers:
        say()
        lost = [(each.route, each.before, each.after, each.of) for each in losers[:_LOSERS_SHOWN]]
        table(["routes that lose", "first before", "after", "requests"], lost)
        if len(losers) > _LOSERS_SHOWN:
            say(f"and {len(losers) - _LOSERS_SHOWN:,} more; --json lists them all")
