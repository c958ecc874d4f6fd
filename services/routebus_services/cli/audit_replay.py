"""Running recorded traffic again: `audit replay` and `audit what-if`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from routebus.base.errors import InputError
from routebus_services.cli.audit_events import one_line
from routebus_services.cli.audit_target import AnyLog, Events, LogAlone, open_audited
from routebus_services.cli.command import command
from routebus_services.cli.learning import lessons_from, read_case_files, settings_in_use
from routebus_services.cli.options import Json
from routebus_services.cli.output import DONE, FAILED, console, emit, plain, say, warn

if TYPE_CHECKING:
    from routebus.catalog.snapshot import Snapshot
    from routebus.config.load import Config
    from routebus.review.replay import Counts, Replay
    from routebus.review.what_if import WhatIf
    from routebus_contracts.specs import ToolSpec

_CHANGE = "Change"
_GROUPS_SHOWN = 10


@command
async def replay(events: Events, log: AnyLog, as_json: Json = False) -> int:
    """Compute recorded plans and policy rulings again, calling no model or tool. Exits 1 if any differ."""
    from routebus.review import replay as replaying
    from routebus.review.history import History

    where = events.parse()
    async with open_audited(log) as target:
        reader = await target.reader(log.file)
        with console(stderr=True).status("replaying"):
            report = await replaying.replay(History(reader, await target.registry()), where)
    (emit if as_json else _print_replay)(report)
    return DONE if report.passed and not reader.unreadable else FAILED


def _print_replay(report: "Replay") -> None:
    for example in report.examples:
        style = "red" if example.verdict in ("different", "unavailable") else "yellow"
        say(plain(f"{example.verdict:<13}", style), one_line(f"{example.id}  {example.subject}"))
        say(" " * 13, one_line(example.detail))
    say(_tally(report, "plans"))
    if report.other_version:
        changed = f"{report.other_version_changed:,} of those {report.other_version:,}"
        say(f"  this version ({report.ranking_version}) would make other calls for {changed}")
    say(_tally(report.rulings, "policy rulings"))


def _tally(counts: "Counts", noun: str) -> str:
    others = (
        (counts.different, "different"),
        (counts.other_version, "made by another ranking version"),
        (counts.redacted, "limited by redaction"),
        (counts.unavailable, "without their registry version or configuration"),
    )
    parts = [f"{counts.identical:,} of {counts.total:,} {noun} identical"]
    return "; ".join(parts + [f"{count:,} {words}" for count, words in others if count])


@command
async def what_if(
    events: Events,
    log: LogAlone,
    config: Annotated[
        Path | None,
        Option("--config", metavar="FILE", help="The proposed routebus.toml.", rich_help_panel=_CHANGE),
    ] = None,
    tool: Annotated[
        str | None,
        Option("--tool", metavar="FILE|URL", help="A new or changed tool document.", rich_help_panel=_CHANGE),
    ] = None,
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="That tool's name.", rich_help_panel=_CHANGE)
    ] = None,
    remove: Annotated[
        list[str] | None,
        Option("--remove", metavar="TOOL", help="A tool to remove.", rich_help_panel=_CHANGE),
    ] = None,
    learn: Annotated[
        bool, Option("--learn", help="What `routebus learn` would commit.", rich_help_panel=_CHANGE)
    ] = False,
    cases: Annotated[
        list[Path] | None,
        Option("--cases", metavar="FILE", help="Cases for it to learn from too.", rich_help_panel=_CHANGE),
    ] = None,
    allow: Annotated[
        list[str] | None, Option("--allow", metavar="KIND", help="A kind of change that does not exit 1.")
    ] = None,
    as_json: Json = False,
) -> int:
    """Try a change on recorded traffic, deploying nothing. Exits 1 if any request would fare otherwise."""
    from routebus.review import what_if as trying
    from routebus.review.history import History
    from routebus.review.proposal import Proposal

    where, allowed = events.parse(), {kind.replace("-", "_") for kind in allow or ()}
    for kind in allowed - {*trying.KINDS, "unavailable"}:
        raise InputError(f"--allow takes {', '.join(trying.KINDS)} or unavailable, not {kind!r}")
    if name and not tool:
        raise InputError("--name goes with --tool")
    async with open_audited(replace(log, config=config)) as target:
        reader = await target.reader(log.file)
        history = History(reader, await target.registry())
        current, lessons = await history.registry.snapshot(), None
        if learn or cases:
            settings = target.config.planning if config else await settings_in_use(target)
            lessons, learned = await lessons_from(reader, current, settings, read_case_files(cases or ()))
            if learned.objection:
                warn(f"`routebus learn` would not commit this: {learned.objection}")
        tools = await _load(tool, name, current, target.config) if tool else []
        proposal = Proposal(current, target.config if config else None, tools, remove or (), lessons)
        with console(stderr=True).status("planning recorded requests again"):
            report = await trying.what_if(history, proposal, where)
    (emit if as_json else _print_what_if)(report)
    if not report.requests:
        warn("no recorded request could be tried, so this says nothing about the change")
        return FAILED
    found = {kind for kind, count in [*report.counts.items(), ("unavailable", report.unavailable)] if count}
    return FAILED if found - allowed else DONE


async def _load(source: str, name: str | None, current: "Snapshot", config: "Config") -> list["ToolSpec"]:
    """A changed tool keeps the address and the trust that it has now: a document seldom carries them."""
    from routebus.sources.load import load_tools

    imported = await load_tools(source, name=name)
    if len(imported.tools) == 1 and (entry := current.entries.get(imported.tools[0].key)):
        declared, facts = config.tools.get(entry.tool.key), entry.tool.execution_metadata
        trust = bool(declared and declared.trust_hints)
        imported = await load_tools(source, name=name, base_url=facts.get("base_url"), trust_hints=trust)
    for reason in imported.skipped:
        warn(f"skipped {reason}")
    if new := [spec.key for spec in imported.tools if spec.key not in current.entries]:
        warn(f"{', '.join(new[:5])} would be added; to replace a registered tool, give its --name")
    return imported.tools


def _print_what_if(report: "WhatIf") -> None:
    for kind, count in report.counts.items():
        if not count:
            continue
        say(plain(f"{kind.replace('_', ' ')}: {count:,}", "bold"))
        changes = [change for change in report.changes if change.kind == kind]
        for change in changes[:_GROUPS_SHOWN]:
            say(one_line(f"{change.count:>7,}  {change.before} -> {change.after}"))
            for example in change.examples:
                say(" " * 10, one_line(f"{example.id}  {example.caller}: {example.request}", "dim"))
            if detail := change.examples[0].detail:
                say(" " * 10, one_line(detail))
        if len(changes) > _GROUPS_SHOWN:
            say(f"    and {len(changes) - _GROUPS_SHOWN:,} more groups; --json lists them all")
    say(f"{report.changed:,} of {report.requests:,} recorded requests would change")
    if report.redacted:
        say(f"{report.redacted:,} were tried with redacted arguments")
    if report.unavailable:
        say(f"{report.unavailable:,} could not be tried: their registry version or configuration is gone")
