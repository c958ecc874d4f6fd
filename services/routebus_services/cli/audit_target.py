"""Which log an audit command reads, and the options that choose among its events."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from routebus.base.errors import InputError
from routebus_services.cli.output import warn
from routebus_services.cli.target import read_config

if TYPE_CHECKING:
    from nats.aio.client import Client

    from routebus.config.load import Config
    from routebus.journal.reader import AuditReader
    from routebus.registry.log import CommitLog

_FILTER = "Filter"
_TIME = "2026-03-01, 2026-03-01T14:30Z, or an age: 15m, 2h, 7d."

Export = Annotated[
    Path | None,
    Option("--file", metavar="FILE", help="Read this JSON Lines export.", rich_help_panel="Target"),
]
Since = Annotated[str | None, Option("--since", metavar="TIME", help=_TIME, rich_help_panel=_FILTER)]
Until = Annotated[str | None, Option("--until", metavar="TIME", help="Before then.", rich_help_panel=_FILTER)]
ByCaller = Annotated[
    str | None, Option("--caller", metavar="NAME", help="This caller's events.", rich_help_panel=_FILTER)
]
ByRoute = Annotated[
    str | None, Option("--route", metavar="PATTERN", help="Such as 'gitea.*'.", rich_help_panel=_FILTER)
]
ByStatus = Annotated[
    str | None,
    Option("--status", metavar="STATUS", help="Such as ok, denied or no_route.", rich_help_panel=_FILTER),
]


@dataclass
class Audited:
    """It opens only what is asked for, and writes no event."""

    config: "Config"
    db: Path | None
    stack: AsyncExitStack
    _nc: "Client | None" = None

    async def reader(self, file: Path | None = None) -> "AuditReader":
        from routebus.journal.open import open_export_reader, open_sqlite_reader, open_stream_reader

        if file:
            reader = open_export_reader(file)
        else:
            reader = open_sqlite_reader(self.db) if self.db else open_stream_reader(await self._connection())
        self.stack.push_async_callback(reader.store.aclose)
        self.stack.callback(_report_unreadable, reader)
        return reader

    async def registry(self) -> "CommitLog":
        from routebus.registry.jetstream import open_log
        from routebus.registry.local import SQLiteRegistry

        if self.db:
            return self.stack.enter_context(SQLiteRegistry(self.db))._log
        return await self.stack.enter_async_context(open_log(await self._connection(), self.config))

    async def _connection(self) -> "Client":
        from routebus.store.connection import connect, disconnect

        if self._nc is None:
            self._nc = await connect(self.config.server)
            self.stack.push_async_callback(disconnect, self._nc)
        return self._nc


@asynccontextmanager
async def open_audited(server: str | None, db: Path | None, config: Path | None) -> AsyncIterator[Audited]:
    if server and db:
        raise InputError("choose one of --server and --db")
    if db and not db.is_file():
        raise InputError(f"{db} does not exist; check --db")
    settings = read_config(config)
    settings.server = server or settings.server
    async with AsyncExitStack() as stack:
        yield Audited(settings, db, stack)


@asynccontextmanager
async def open_reader(
    server: str | None, db: Path | None, file: Path | None, config: Path | None
) -> AsyncIterator["AuditReader"]:
    if file and (server or db):
        raise InputError("choose one of --server, --db and --file")
    async with open_audited(server, db, config) as target:
        yield await target.reader(file)


def _report_unreadable(reader: "AuditReader") -> None:
    if reader.unreadable:
        warn("some events could not be read and were passed over; run `routebus audit verify`")
