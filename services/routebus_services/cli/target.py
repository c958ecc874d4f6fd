"""What a command works against: the bus, a SQLite file, or a catalog file."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from routebus.base.errors import InputError
from routebus_services.cli.options import Retrieval, TargetOptions
from routebus_services.cli.output import warn

if TYPE_CHECKING:
    from nats.aio.client import Client as Connection

    from routebus.client import Client
    from routebus.config.load import Config
    from routebus.registry.log import CommitLog


def _config_file(where: TargetOptions) -> Path | None:
    default = Path("routebus.toml")
    return where.config or (default if default.is_file() else None)


def read_config(where: TargetOptions) -> "Config":
    """The configuration, with the options that override it."""
    from routebus.config.load import load_config

    config = load_config(_config_file(where))
    config.server = where.server or config.server
    if where.retrieval or where.encoder:
        config.planner.retrieval = "lexical" if where.retrieval is Retrieval.lexical else "hybrid"
        config.planner.encoder = where.encoder or config.planner.encoder
    return config


@dataclass
class Target:
    """`nc` is set for the bus and `db` for a SQLite file; with neither, nothing is stored."""

    settings: Callable[[], "Config"]
    client: "Client"
    registry: Callable[[], Awaitable["CommitLog"]]
    """Opens the commit log. Writes through it are audited."""
    nc: "Connection | None" = None
    db: Path | None = None

    @property
    def config(self) -> "Config":
        return self.settings()


@asynccontextmanager
async def open_target(where: TargetOptions, *, create: bool = False) -> AsyncIterator[Target]:
    """`create` lets `--db` name a file that does not exist yet."""
    db = where.db
    if sum(given is not None for given in (where.server, db, where.catalog)) > 1:
        raise InputError("choose one of --server, --db and --catalog")
    async with AsyncExitStack() as stack:
        if db is None and where.catalog is None:
            if where.retrieval or where.encoder:
                raise InputError("the services set their own retrieval: give these options to `routebus up`")
            yield await _on_the_bus(stack, where)
        else:
            if db and not create and not db.exists():
                raise InputError(f"{db} does not exist; make it with `routebus tools add FILE --db {db}`")
            yield await _in_process(stack, read_config(where), where)


async def _on_the_bus(stack: AsyncExitStack, where: TargetOptions) -> Target:
    from routebus.bus.requests import BusCarrier
    from routebus.client import Client
    from routebus_services.monitoring.setup import traced

    # With no settings to check, a command that only asks the services never loads their models.
    settings = cache(partial(read_config, where))
    given = _config_file(where) or any(name.startswith("ROUTEBUS_") and "__" in name for name in os.environ)
    server = settings().server if given else where.server
    stack.enter_context(traced("cli"))
    client = await stack.enter_async_context(Client(server, caller=where.caller, timeout=where.timeout))
    assert isinstance(client.carrier, BusCarrier)
    nc = client.carrier.nc

    async def log() -> "CommitLog":
        from routebus.registry.jetstream import open_log

        return await stack.enter_async_context(open_log(nc, settings(), where.caller))

    return Target(settings, client, log, nc=nc)


async def _in_process(stack: AsyncExitStack, config: "Config", where: TargetOptions) -> Target:
    from routebus.local.client import LocalClient
    from routebus.registry.local import InMemoryRegistry, SQLiteRegistry

    registry = stack.enter_context(SQLiteRegistry(where.db)) if where.db else InMemoryRegistry()
    if where.catalog is not None:
        from routebus.sources.load import load_tools

        imported = await load_tools(where.catalog)
        for reason in imported.skipped:
            warn(f"skipped {reason}")
        registry.update_many(imported.tools)
    client = LocalClient(registry, config, caller=where.caller, timeout=where.timeout)
    await stack.enter_async_context(client)

    async def log() -> "CommitLog":
        return client.audited_log(where.caller)

    return Target(lambda: config, client, log, db=where.db)
