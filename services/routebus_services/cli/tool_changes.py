"""`tools sync`, `diff`, `history` and `rollback`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from routebus.base.errors import ConfigError, InputError, NotFoundError
from routebus_services.cli import options
from routebus_services.cli.command import command
from routebus_services.cli.output import DENIED, DONE, FAILED, emit, plain, say, table, warn
from routebus_services.cli.target import open_target

if TYPE_CHECKING:
    from routebus.catalog.changes import SchemaDiffReport
    from routebus.registry.log import CommitLog
    from routebus.registry.sync import Synced
    from routebus_contracts.specs import ToolSpec

_CHANGES_SHOWN = 40
_STYLES = {"security": "bold red", "breaking": "red", "compatible": "green", "info": "dim"}


def _show_report(report: "SchemaDiffReport", limit: int | None) -> None:
    from routebus.catalog.changes import REWORDED

    for change in report.changes[:limit]:
        said = change.message
        if change.kind == REWORDED and limit is None:
            said = f"reworded\n    was: {change.old}\n    now: {change.new}"
        say(plain(f"  {change.severity:<10}", _STYLES[change.severity]), f"{change.path}: {said}")
    if limit and len(report.changes) > limit:
        say(f"  and {len(report.changes) - limit} more; add --all to see them")


def show_synced(outcomes: Iterable["Synced"], *, reports: bool) -> None:
    for outcome in outcomes:
        for note in outcome.notes:
            warn(f"{outcome.tool}: {note}")
        if outcome.state == "failed":
            warn(f"failed: {outcome.reason}", "red")
        elif outcome.state == "held":
            accept = f"routebus tools sync {outcome.tool} --accept --fingerprint {outcome.fingerprint[:12]}"
            warn(f"held {outcome.tool}: {outcome.reason}; after review, run `{accept}`")
        else:
            warn(f"{outcome.state} {outcome.tool}, {outcome.endpoints:,} endpoints", "")
        if reports and outcome.report:
            # Whoever accepts must be able to read all of it.
            _show_report(outcome.report, None if outcome.state == "held" else _CHANGES_SHOWN)


@command
async def sync(
    where: options.Acting,
    names: Annotated[list[str] | None, Argument(metavar="[TOOL]…", help="Default: all.")] = None,
    accept: Annotated[bool, Option("--accept", help="Register changes that would be held back.")] = False,
    fingerprint: Annotated[
        str, Option("--fingerprint", metavar="HEX", help="Accept only the spec that you reviewed.")
    ] = "",
    as_json: options.Json = False,
) -> int:
    """Register the tools that the configuration declares. Exits 4 while a change is held back."""
    from routebus.registry.sync import sync_tools

    async with open_target(where, create=True) as target:
        if not target.config.tools:
            raise ConfigError(
                "no tool is declared; add a [tools.NAME] section to routebus.toml, or give --config"
            )
        log = await target.registry()
        outcomes = await sync_tools(log, target.config, names or (), accept=accept, only_if=fingerprint)
    if as_json:
        for outcome in outcomes:
            emit(
                outcome.model_copy(
                    update={"report": outcome.report and outcome.report.model_dump(mode="json")}
                )
            )
    else:
        show_synced(outcomes, reports=True)
    states = {outcome.state for outcome in outcomes}
    return FAILED if "failed" in states else DENIED if "held" in states else DONE


async def _against_document(
    log: "CommitLog", source: str, name: str | None
) -> list[tuple["ToolSpec", "ToolSpec"]]:
    from routebus.sources.load import load_tools

    entries, pairs = (await log.snapshot()).entries, []
    for new in (await load_tools(source, name=name)).tools:
        if new.key not in entries:
            raise NotFoundError(f"there is no tool {new.key}; name one: `routebus tools diff TOOL {source}`")
        old = entries[new.key].tool
        # What was chosen when it was added is no change in the document.
        if base_url := old.execution_metadata.get("base_url"):
            new.execution_metadata = new.execution_metadata | {"base_url": base_url}
        elif old.execution_metadata.get("transport") == "mcp" and any(
            e.read_only is not None for e in old.endpoints
        ):
            (new,) = (await load_tools(source, name=new.key, trust_hints=True)).tools
        pairs.append((old, new))
    return pairs


async def _against_version(log: "CommitLog", name: str, version: int | None) -> tuple["ToolSpec", "ToolSpec"]:
    if not (digest := (await log.head()).manifest.get(name)):
        raise NotFoundError(f"there is no tool {name}; see `routebus tools list`")
    if version is None:
        version = await anext(c.version - 1 async for c in log.history() if name in c.changes)
    if not (earlier := (await log.state(version)).manifest.get(name)):
        raise NotFoundError(f"version {version} has no tool {name}; see `routebus tools history`")
    old, new = await log.load([earlier, digest])
    return old, new


@command
async def diff(
    where: options.Stored,
    tool: Annotated[str, Argument(metavar="TOOL|FILE", help="A registered tool, or a document.")],
    source: Annotated[str | None, Argument(metavar="[FILE|URL]", help="The tool's new document.")] = None,
    name: Annotated[
        str | None, Option("--name", metavar="N", help="The tool that a lone FILE is for.")
    ] = None,
    version: Annotated[
        int | None, Option("--version", metavar="N", help="Default: the one before its last change.")
    ] = None,
    everything: Annotated[bool, Option("--all", help="Every change, with reworded text in full.")] = False,
    check: Annotated[bool, Option("--check", help="Exit 1 on a breaking or security change.")] = False,
    as_json: options.Json = False,
) -> int:
    """Compare a tool with a new document, or with an earlier version of itself."""
    from routebus.catalog.diff import compare_tool_specs

    if source and version is not None:
        raise InputError("compare with a document or with --version, not both")
    async with open_target(where) as target:
        log = await target.registry()
        if source:
            pairs = await _against_document(log, source, tool)
        elif version is None and tool not in (await log.head()).manifest and set(tool) & {".", "/"}:
            pairs = await _against_document(log, tool, name)
        else:
            pairs = [await _against_version(log, tool, version)]
    reports = {new.key: compare_tool_specs(old, new) for old, new in pairs}
    for key, report in reports.items():
        if as_json:
            emit({"tool": key} | report.model_dump(mode="json"))
        else:
            say(plain(key, "bold cyan"), report.compatibility.replace("_", " "))
            _show_report(report, None if everything else _CHANGES_SHOWN)
    risky = any(report.compatibility in ("breaking", "security_review") for report in reports.values())
    return FAILED if check and risky else DONE


@command
async def history(
    where: options.Stored,
    tool: Annotated[str | None, Argument(metavar="[TOOL]", help="Only versions that changed it.")] = None,
    limit: Annotated[int, Option("--limit", metavar="N", min=1, help="The newest N.")] = 100,
    as_json: options.Json = False,
) -> None:
    """The registry's versions, newest first."""
    from routebus.catalog.changes import some

    commits = []
    async with open_target(where) as target:
        async for commit in (await target.registry()).history():
            if tool is None or tool in commit.changes:
                commits.append(commit)
            if len(commits) == limit:
                break
    rows = []
    for commit in commits:
        event = commit.event()
        if as_json:
            said = {
                "version": commit.version,
                "at": commit.at,
                "author": commit.author,
                "action": commit.action,
            }
            emit(said | {"put": event.put, "removed": event.removed})
        changed = some([*event.put, *(f"-{key}" for key in event.removed)])
        rows.append(
            (
                commit.version,
                f"{commit.at.astimezone():%Y-%m-%d %H:%M:%S}",
                commit.author,
                commit.action,
                changed,
            )
        )
    if not as_json:
        table(["version", "when", "author", "action", "tools"], rows)


@command
async def rollback(
    where: options.Acting,
    version: Annotated[int, Argument(metavar="VERSION", help="See `tools history`.", show_default=False)],
    as_json: options.Json = False,
) -> None:
    """Commit a new version that holds what an earlier one held."""
    async with open_target(where) as target:
        newest = await (await target.registry()).rollback(version)
    if as_json:
        return emit({"restored": version, "registry_version": newest})
    return say(f"registry version {newest} holds what version {version} held")
