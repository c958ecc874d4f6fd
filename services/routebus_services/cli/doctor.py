"""`doctor`: what works, what does not, and the next step."""

from collections import Counter
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from routebus.base.errors import RoutebusError
from routebus_services.cli import options
from routebus_services.cli.command import command
from routebus_services.cli.output import DONE, FAILED, emit, plain, say
from routebus_services.cli.store import ledger_retention
from routebus_services.cli.target import Target, open_target, read_config

if TYPE_CHECKING:
    from nats.aio.client import Client

    from routebus.config.gateway import OidcConfig
    from routebus.config.load import Config

_STYLES = {"ok": "green", "note": "yellow", "fail": "bold red"}


class Finding(NamedTuple):
    check: str
    status: Literal["ok", "note", "fail"]
    detail: str


def _local(config: "Config") -> Iterator[Finding]:
    """Commands and secrets matter where the executor runs, which may not be here: so only notes."""
    from importlib.util import find_spec

    from routebus.config.personal import groups_without, is_personal, references
    from routebus.config.secrets import reveal
    from routebus.transports.mcp.stdio import find_command

    yield Finding("configuration", "ok", str(config.path or "none; using the defaults"))
    if config.planner.retrieval == "hybrid" and not (find_spec("onnxruntime") or find_spec("torch")):
        yield Finding("encoder", "note", "hybrid retrieval needs the `embed` extra, which is not installed")
    for key, tool in config.tools.items():
        if tool.openapi and "://" not in tool.openapi and not Path(tool.openapi).is_file():
            yield Finding(f"tools.{key}", "note", f"here, {tool.openapi} does not exist")
        try:
            for reference in references(tool):
                if not is_personal(reference):
                    reveal(reference)
            if isinstance(tool.mcp, list):
                find_command(tool.mcp[0])
        except RoutebusError as error:
            yield Finding(f"tools.{key}", "note", f"here, {error}")
        for group in groups_without(tool, config.groups):
            yield Finding(f"tools.{key}", "note", f"here, the group {group} has no credential")


async def _sign_in(oidc: "OidcConfig") -> Finding:
    from routebus_services.gateway.provider import Provider

    try:
        count = await Provider(oidc).count_keys()
    except RoutebusError as error:
        return Finding("sign-in", "fail", str(error))
    return Finding("sign-in", "ok" if count else "fail", f"{oidc.issuer}; usable signing keys: {count}")


async def _bus(nc: "Client", config: "Config") -> AsyncIterator[Finding]:
    from routebus.bus.requests import roll_call
    from routebus.store.connection import require_current, server_version, shown

    require_current(version := server_version(nc), shown(config.server))
    yield Finding("nats", "ok", f"{'.'.join(map(str, version))} at {shown(config.server)}")
    found = await roll_call(nc, 1)
    copies = Counter(status.service for status in found)
    for name in dict.fromkeys(["analyzer", "planner", "executor", *copies]):
        detail = f"{copies[name]} running" if copies[name] else f"start one with `routebus serve {name}`"
        yield Finding(name, "ok" if copies[name] else "fail", detail)
    levels = {s.details["store"]: s.details["store_detail"] for s in found if "store" in s.details}
    if "full" in levels:
        yield Finding("store", "fail", f"full: {levels['full']}")
    elif "low" in levels:
        yield Finding("store", "note", f"filling up: {levels['low']}")
    elif levels:
        yield Finding("store", "ok", levels["ok"])
    backend = config.decision.backend
    if config.decision.enabled and all(status.details.get("backend") != backend for status in found):
        yield Finding(
            "decision-worker", "fail", f"start one: `routebus serve decision-worker --backend {backend}`"
        )
    for status in found:
        if error := status.details.get("policy_error"):
            yield Finding("policy", "fail", f"{status.id} keeps its earlier policy: {error}")
        if error := status.details.get("notify_error"):
            yield Finding("notices", "fail", f"{status.id} cannot deliver to a webhook: {error}")
        if status.reach and status.reach.tripped:
            yield Finding("breaker", "note", f"{status.id} is avoiding {', '.join(status.reach.tripped)}")
    if len({status.details.get("policy") for status in found if status.service == "executor"}) > 1:
        yield Finding("policy", "fail", "the executors have different policies; give them one file")


async def _registry(target: Target) -> AsyncIterator[Finding]:
    from routebus.catalog.changes import some
    from routebus.catalog.reach import covers
    from routebus.policy.unmatched import unmatched_names
    from routebus_contracts.discovery import Reach

    snapshot = await (await target.registry()).snapshot()
    routes = [route for entry in snapshot.entries.values() for route in entry.routes.values()]
    if not routes:
        yield Finding("registry", "note", "empty; add tools with `routebus tools add FILE`")
        return
    held = f"{len(snapshot.entries):,} tools, {len(routes):,} routes"
    yield Finding("registry", "ok", f"version {snapshot.version}: {held}")
    for stray in unmatched_names(target.config, routes):
        yield Finding("names", "note", stray)
    reach = Reach(declared=list(target.config.tools), allowed_hosts=target.config.allowed_hosts)
    if beyond := [key for key, entry in snapshot.entries.items() if not covers(reach, entry.tool)]:
        advice = "declare them under [tools], or add their hosts to allowed_hosts"
        yield Finding("reach", "note", f"this configuration cannot call {some(beyond)}; {advice}")


async def _findings(where: options.TargetOptions) -> AsyncIterator[Finding]:
    from routebus_services.stack.processes import nats_server

    check = "configuration"
    try:
        for finding in _local(config := read_config(where)):
            yield finding
        if config.gateway.oidc:
            yield await _sign_in(config.gateway.oidc)
        check = "database" if where.db else "nats"
        async with open_target(where) as target:
            if target.nc:
                async for finding in _bus(target.nc, target.config):
                    yield finding
            check, wanted = "retention", target.config.executor
            kept = await ledger_retention(target) if "retention_days" in wanted.model_fields_set else None
            if kept and kept != wanted.retention_days * 86_400:
                advice = "`routebus store retention --apply` puts retention_days on it"
                yield Finding(check, "note", f"the store keeps claims for {kept / 86_400:g} days; {advice}")
            check = "registry"
            async for finding in _registry(target):
                yield finding
    except RoutebusError as error:
        yield Finding(check, "fail", str(error))
        if check == "nats":
            try:
                yield Finding("nats-server", "ok", nats_server())
            except RoutebusError as missing:
                yield Finding("nats-server", "note", str(missing))


@command
async def doctor(where: options.Stored, as_json: options.Json = False) -> int:
    """Check the configuration, the server, the services and the registry."""
    code = DONE
    async for finding in _findings(where):
        if as_json:
            emit(finding._asdict())
        else:
            say(
                plain(f"{finding.status:<5}", _STYLES[finding.status]), f"{finding.check:<14}", finding.detail
            )
        code = FAILED if finding.status == "fail" else code
    return code
