"""What a command works against: the bus, a SQLite file, or a catalog file."""

import functools
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec

import typer

from routebus.base.errors import InputError
from routebus_services.cli.options import Retrieval
from routebus_services.cli.output import warn

if TYPE_CHECKING:
    from nats.aio.client import Client as Connection

    from routebus.client import Client
    from routebus.config.load import Config
    from routebus.registry.log import CommitLog

P = ParamSpec("P")


def asynchronous(command: Callable[P, Coroutine[Any, Any, int | None]]) -> Callable[P, None]:
    """Make a coroutine a command; what it returns is the exit code."""

    @functools.wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        import uvloop

        raise typer.Exit(uvloop.run(command(*args, **kwargs)) or 0)

    return run


def read_config(
    path: Path | None, retrieval: Retrieval | None = None, encoder: str | None = None
) -> "Config":
    from routebus.config.load import load_config

    default = Path("routebus.toml")
    config = load_config(path or (default if default.is_file() else None))
    if retrieval or encoder:
        config.planner.retrieval = "lexical" if retrieval is Retrieval.lexical else "hybrid"
        config.planner.encoder = encoder or config.planner.encoder
    return config


@dataclass
class Target:
    """`nc` is set for the bus and `db` for a SQLite file; with neither, nothing is stored."""

    config: "Config"
    client: "Client"
    _registry: Callable[[], Coroutine[Any, Any, "CommitLog"]]
    nc: "Connection | None" = None
    db: Path | None = None

    async def registry(self) -> "CommitLog":
        """The commit log. Writes through it are audited."""
        return await self._registry()


@asynccontextmanager
async def open_target(
    server: str | None = None,
    db: Path | None = None,
    catalog: str | None = None,
    config: Path | None = None,
    *,
    caller: str | None = None,
    retrieval: Retrieval | None = None,
    encoder: str | None = None,
    timeout: float = 60,
    create: bool = False,
) -> AsyncIterator[Target]:
    """`create` lets `--db` name a file that does not exist yet."""
    if sum(given is not None for given in (server, db, catalog)) > 1:
        raise InputError("choose one of --server, --db and --catalog")
    settings = read_config(config, retrieval, encoder)
    async with AsyncExitStack() as stack:
        if db is None and catalog is None:
            if retrieval or encoder:
                raise InputError("the services set their own retrieval: give these options to `routebus up`")
            settings.server = server or settings.server
            yield await _on_the_bus(stack, settings, caller, timeout)
        else:
            if db and not create and not db.exists():
                raise InputError(f"{db} does not exist; make it with `routebus tools add FILE --db {db}`")
            yield await _in_process(stack, settings, db, catalog, caller, timeout)


async def _on_the_bus(stack: AsyncExitStack, config: "Config", caller: str | None, timeout: float) -> Target:
    from routebus.bus.requests import BusTransport
    from routebus.client import Client
    from routebus.registry.jetstream import open_log
    from routebus_services.monitoring.setup import traced

    stack.enter_context(traced("cli"))
    client = await stack.enter_async_context(Client(config.server, caller=caller, timeout=timeout))
    assert isinstance(client._transport, BusTransport)
    nc = client._transport.nc
    return Target(config, client, lambda: stack.enter_async_context(open_log(nc, config, caller)), nc=nc)


async def _in_process(
    stack: AsyncExitStack,
    config: "Config",
    db: Path | None,
    catalog: str | None,
    caller: str | None,
    timeout: float,
) -> Target:
    from routebus.local.client import LocalClient
    from routebus.registry.local import InMemoryRegistry, SQLiteRegistry

    registry = stack.enter_context(SQLiteRegistry(db)) if db else InMemoryRegistry()
    if catalog is not None:
        from routebus.sources.load import load_tools

        imported = await load_tools(catalog)
        for reason in imported.skipped:
            warn(f"skipped {reason}")
        registry.update_many(imported.tools)
    client = await stack.enter_async_context(LocalClient(registry, config, caller=caller, timeout=timeout))

    async def log() -> "CommitLog":
        registry._log.author, registry._log.on_commit = caller, client._record_commit
        return registry._log

    return Target(config, client, log, db=db)
