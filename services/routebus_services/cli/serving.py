"""`up`, `serve` and `mcp`."""

import sys
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, cast

from typer import Argument, Option

from routebus.base.errors import ConfigError
from routebus_services.cli import options
from routebus_services.cli.command import command
from routebus_services.cli.output import say, warn
from routebus_services.cli.target import open_target, read_config
from routebus_services.cli.tool_changes import show_synced

_DEFAULT_PORT = "Default: 4280, or a free one if that is taken."


class ServiceName(StrEnum):
    analyzer = "analyzer"
    planner = "planner"
    decision_worker = "decision-worker"
    executor = "executor"
    gateway = "gateway"


@command
async def up(
    where: options.Starting,
    port: Annotated[
        int, Option("--port", metavar="N", min=0, max=65535, help="For NATS; 0 picks one.")
    ] = 4222,
    http_port: Annotated[
        int | None,
        Option("--http-port", metavar="N", min=0, max=65535, help=f"For the console. {_DEFAULT_PORT}"),
    ] = None,
    data: Annotated[Path, Option("--data", metavar="DIR", help="Streams and logs.")] = Path(".routebus"),
    workers: Annotated[
        int | None, Option("--workers", metavar="N", min=0, max=256, help="Decision workers. Default: 1.")
    ] = None,
    access: Annotated[
        Path | None,
        Option("--access", metavar="DIR", help="Require the users that `routebus nats-config DIR` made."),
    ] = None,
) -> None:
    """Run NATS and every service on loopback, until Ctrl-C. Prints `ready URL`."""
    import asyncio

    from routebus.bus.access.folder import AccessFolder
    from routebus_services.stack.supervisor import Stack, until_signalled

    settings = read_config(where)
    settings.gateway.listen_on(None, http_port)
    decision = settings.decision
    if workers and not (decision.enabled and decision.backend in decision.backends):
        raise ConfigError("--workers needs [decision] with enabled = true, and a backend that has a section")
    stack = Stack(
        settings,
        data,
        port,
        warn,
        1 if workers is None else workers,
        AccessFolder(access) if access else None,
    )
    async with until_signalled(stack.hurry), stack.running():
        show_synced(stack.synced, reports=False)
        for name, url in stack.monitoring:
            say(f"monitoring {name} {url}")
        if stack.console:
            say(f"console {stack.console}")
        say(f"ready {stack.url}")
        if stack.sign_in:
            say(f"sign in {stack.sign_in}")
        await asyncio.Event().wait()


@command
async def serve(
    where: options.Serving,
    service: Annotated[ServiceName, Argument(show_default=False)],
    backend: Annotated[
        str | None, Option("--backend", metavar="NAME", help="A decision worker's backend.")
    ] = None,
    host: Annotated[
        str | None, Option("--host", metavar="ADDRESS", help="The gateway's. Default: 127.0.0.1.")
    ] = None,
    port: Annotated[
        int | None, Option("--port", metavar="N", min=0, max=65535, help=f"The gateway's. {_DEFAULT_PORT}")
    ] = None,
) -> None:
    """Run one service until SIGTERM. Start more copies to scale it."""
    from routebus.store.logins import as_user, own_login
    from routebus_services import logs, runtime
    from routebus_services.stack.data_folder import DataFolder

    logs.configure()
    settings = read_config(where)
    if service is not ServiceName.gateway and (host or port is not None):
        raise ConfigError("--host and --port are for the gateway; name the NATS server with --server")
    if login := own_login(settings.server):  # a further copy beside `up`
        settings.executor.registry_login = as_user(settings.server, "registry")
        settings.server = as_user(settings.server, service.value)
        DataFolder.holding(login).extend(settings)
    settings.gateway.listen_on(host, port)
    await runtime.serve(service.value, settings, backend)


@command
async def mcp(where: options.Running) -> None:
    """Be an MCP server on standard input and output: four tools that stand in for the catalog."""
    from mcp.server.stdio import stdio_server

    from routebus.store.logins import as_user, own_login
    from routebus_contracts.subjects import AGENT, RELAY
    from routebus_services.gateway.mcp_arguments import exact_lines
    from routebus_services.gateway.mcp_server import build_server

    if not where.db and own_login(server := read_config(where).server):
        where = replace(where, server=as_user(server, RELAY), caller=where.caller or AGENT)
    async with open_target(where) as target:
        front = build_server(lambda _: target.client)
        async with stdio_server(cast(Any, exact_lines(sys.stdin.buffer))) as (reading, writing):
            await front.run(reading, writing, front.create_initialization_options())
