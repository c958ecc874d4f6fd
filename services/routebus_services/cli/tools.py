"""`tools add`, `import`, `list`, `show` and `remove`."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from routebus.base.errors import NotFoundError, RegistrationError
from routebus_services.cli import options, tool_changes
from routebus_services.cli.command import command
from routebus_services.cli.output import DONE, FAILED, compact, emit, plain, say, table, warn
from routebus_services.cli.target import Target, open_target

if TYPE_CHECKING:
    from routebus.catalog.routes import Route
    from routebus_contracts.discovery import RouteCard
    from routebus_contracts.specs import EndpointSpec

app = Typer(help="The registry of tools.", no_args_is_help=True)

_NOTES_SHOWN = 20
_SUMMARY = 70


@app.command()
@command
async def add(
    where: options.Acting,
    source: Annotated[
        str, Argument(metavar="FILE|URL", help="OpenAPI, an MCP tool list, a catalog or a ToolSpec.")
    ],
    name: Annotated[str | None, Option("--name", metavar="N", help="Default: the file's name.")] = None,
    base_url: Annotated[str | None, Option("--base-url", metavar="URL", help="Where the API is.")] = None,
    replace: Annotated[bool, Option("--replace", help="Replace a tool of the same name.")] = False,
    remote_refs: Annotated[bool, Option("--remote-refs", help="Follow `$ref`s beyond its folder.")] = False,
    trust_hints: Annotated[
        bool, Option("--trust-hints", help="Believe an MCP list's read-only hints.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Import every tool in a document, as one registry version."""
    from routebus.sources.load import load_tools

    imported = await load_tools(
        source, name=name, base_url=base_url, remote_refs=remote_refs, trust_hints=trust_hints
    )
    async with open_target(where, create=True) as target:
        log = await target.registry()
        taken = (await log.head()).manifest.keys() & {tool.key for tool in imported.tools}
        if taken and not replace:
            raise RegistrationError(f"{min(taken)} is already registered; use --replace, or another --name")
        version = await log.put(imported.tools, replace=replace)
    keys, endpoints = [tool.key for tool in imported.tools], sum(len(t.endpoints) for t in imported.tools)
    if as_json:
        notes = {"skipped": imported.skipped, "warnings": imported.warnings}
        return emit({"tools": keys, "endpoints": endpoints, "registry_version": version} | notes)
    for line in imported.skipped:
        warn(f"skipped {line}")
    for line in imported.warnings[:_NOTES_SHOWN]:
        warn(f"warning: {line}")
    if len(imported.warnings) > _NOTES_SHOWN:
        warn(f"and {len(imported.warnings) - _NOTES_SHOWN} more warnings; --json has them all")
    added = keys[0] if len(keys) == 1 else f"{len(keys):,} tools"
    return say(
        f"added {added} with {endpoints:,} endpoint{'s' * (endpoints != 1)}; registry version {version}"
    )


@app.command("import")
@command
async def import_servers(
    file: Annotated[Path, Argument(metavar="FILE", help="An MCP client's JSON.", show_default=False)],
    config: options.ConfigFile = None,
    trust_hints: Annotated[
        bool, Option("--trust-hints", help="Believe these servers about which of their tools only read.")
    ] = False,
    as_json: options.Json = False,
) -> int:
    """Add an MCP client's servers to routebus.toml, with their secrets in private files. Runs nothing."""
    from routebus.sources.clients.declare import declare_servers

    config = config or Path("routebus.toml")
    outcomes = declare_servers(file.expanduser(), config, trust_hints=trust_hints)
    states = {outcome.state for outcome in outcomes}
    for outcome in outcomes:
        if as_json:
            emit(outcome)
        elif outcome.state == "skipped":
            warn(f"skipped {outcome.server}: {outcome.notes[0]}")
        elif outcome.state == "present":
            say(f"kept [tools.{outcome.tool}], which was there already")
        else:
            say(f"added [tools.{outcome.tool}]", *(f"\n  secret: {path}" for path in outcome.secrets))
            for note in outcome.notes:
                warn(f"{outcome.tool}: {note}")
    if "added" in states and not as_json:
        say(
            f"Nothing has been run. Read {config}, then run `routebus up` or `routebus tools sync --db FILE`."
        )
        denied = "Tools that write" if trust_hints else "Without trust_hints, the servers' tools"
        say(f"{denied} are denied until [policy] allows them.")
    return FAILED if states == {"skipped"} else DONE


def _effect(card: "RouteCard | EndpointSpec") -> str:
    if card.destructive:
        return "destructive"
    return {True: "read", False: "write", None: "unclassified"}[card.read_only]


async def _whole_registry(target: Target, patterns: list[str], everything: bool) -> list["Route"] | None:
    """`None` for a named caller, who has a view of its own."""
    from routebus.store.logins import own_login
    from routebus_contracts.subjects import ANONYMOUS, OWNER

    unnamed = OWNER if target.nc and own_login(target.config.server) else ANONYMOUS
    if not everything and target.client.caller != unnamed:
        return None
    routes = (await (await target.registry()).snapshot()).routes()
    return [route for route in routes if any(fnmatchcase(route.id, pattern) for pattern in patterns)]


async def _cards(target: Target, patterns: list[str]) -> list["RouteCard"]:
    cards: list[RouteCard] = []
    while page := (await target.client.tools(patterns, offset=len(cards), limit=500)).routes:
        cards += page
    return cards


@app.command("list")
@command
async def list_routes(
    where: options.Browsing,
    pattern: Annotated[str, Argument(metavar="PATTERN", help="A tool's name or a route pattern.")] = "*",
    everything: Annotated[
        bool, Option("--all", help="Read the registry itself, not a named caller's view of it.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """A line for each route."""
    from routebus.catalog.cards import card, clip

    patterns = [pattern, f"{pattern}.*"]
    async with open_target(where) as target:
        routes = await _whole_registry(target, patterns, everything)
        cards = await _cards(target, [] if pattern == "*" else patterns) if routes is None else []
    if as_json:
        for shown in cards or (card(route, schemas=False) for route in routes or ()):
            emit(shown)
    elif cards or routes:
        # A card's fingerprint costs more than all the rest, and the table does not show it.
        rows = [(c.route, _effect(c), c.description) for c in cards] or [
            (r.id, _effect(r.endpoint), r.endpoint.description or r.tool.description) for r in routes or ()
        ]
        table(["route", "effect", "description"], ((*row, clip(text, _SUMMARY)) for *row, text in rows))
    else:
        say("no route matches" if pattern != "*" else "the registry is empty; try `routebus tools add FILE`")


def _show_route(route: "Route") -> None:
    from routebus.catalog.cards import card, clip

    shown, endpoint = card(route, schemas=True), route.endpoint
    where = f"{endpoint.method} {endpoint.path}, " if endpoint.method else ""
    say(plain(route.id, "bold cyan"), f"({where}{_effect(shown)}{', deprecated' * endpoint.deprecated})")
    say(endpoint.description)
    schemas = (shown.input_schema or {}).get("properties", {})
    rows = []
    for name, parameter in route.parameters.items():
        schema = schemas.get(name, {})
        kind = schema.get("enum") or schema.get("type", "")
        rows.append(
            (
                name,
                kind if isinstance(kind, str) else compact(kind),
                "yes" * parameter.required,
                clip(parameter.description, 120),
            )
        )
    if rows:
        say()
        table(["argument", "type", "required", "description"], rows)
    if endpoint.output_fields:
        say(f"\nfields: {', '.join(field.name for field in endpoint.output_fields)}")
    say(plain(f"fingerprint {route.fingerprint}", "dim"))


@app.command()
@command
async def show(
    where: options.Anywhere,
    name: Annotated[str, Argument(metavar="TOOL|ROUTE", show_default=False)],
    version: Annotated[
        int | None, Option("--version", metavar="N", help="As of this registry version.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """A tool's summary, or a route's arguments and fields. `--json` prints the whole spec."""
    async with open_target(where) as target:
        snapshot = await (await target.registry()).snapshot(version)
    if entry := snapshot.entries.get(name):
        tool = entry.tool
        if as_json:
            return emit(tool.model_dump(mode="json"))
        say(plain(tool.key, "bold cyan"), compact(tool.execution_metadata))
        say(tool.description)
        say(f"{len(tool.endpoints):,} endpoints; list them with `routebus tools list {tool.key}`")
        return say(plain(f"fingerprint {tool.fingerprint}", "dim"))
    if not (route := snapshot.route(name)):
        raise NotFoundError(f"there is no tool or route {name}; see `routebus tools list`")
    if as_json:
        known = {"route": route.id, "schema_fingerprint": route.fingerprint}
        return emit(known | route.endpoint.model_dump(mode="json"))
    return _show_route(route)


@app.command()
@command
async def remove(
    where: options.Acting,
    names: Annotated[list[str], Argument(metavar="TOOL…", show_default=False)],
    as_json: options.Json = False,
) -> None:
    """Remove tools. Earlier versions keep them, so `rollback` undoes this."""
    async with open_target(where) as target:
        try:
            version = await (await target.registry()).remove(names)
        except KeyError as missing:
            raise NotFoundError(f"there is no tool {missing.args[0]}; see `routebus tools list`") from None
    if as_json:
        return emit({"removed": names, "registry_version": version})
    return say(f"removed {', '.join(names)}; registry version {version}")


for _command in (tool_changes.sync, tool_changes.diff, tool_changes.history, tool_changes.rollback):
    app.command()(_command)
