"""Which log an audit command reads, and the options that choose among its events."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from routebus.base.errors import InputError
from routebus_services.cli.command import Taking
from routebus_services.cli.options import TargetOptions
from routebus_services.cli.output import warn
from routebus_services.cli.target import read_config

if TYPE_CHECKING:
    from nats.aio.client import Client

    from routebus.config.load import Config
    from routebus.journal.filters import Filter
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


@dataclass(frozen=True)
class Log(TargetOptions):
    """Which log to read."""

    file: Export = None


@dataclass(frozen=True)
class Chosen:
    """Which of its events."""

    since: Since = None
    until: Until = None
    caller: ByCaller = None
    route: ByRoute = None
    status: ByStatus = None

    def parse(self) -> "Filter":
        from routebus.journal.filters import parse_filter

        return parse_filter(self.since, self.until, self.caller, self.route, self.status)


AnyLog = Annotated[Log, Taking("server", "db", "file", "config")]
LogAlone = Annotated[Log, Taking("server", "db", "file")]
Events = Annotated[Chosen, Taking("since", "until", "caller", "route", "status")]
EventsOfAnyStatus = Annotated[Chosen, Taking("since", "until", "caller", "route")]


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
            reader = open_sqlite_reader(self.db) if self.db else open_stream_reader(await self.connection())
        self.stack.push_async_callback(reader.store.aclose)
        self.stack.callback(_report_unreadable, reader)
        return reader

    async def registry(self) -> "CommitLog":
        from routebus.registry.jetstream import open_log
        from routebus.registry.local import SQLiteRegistry

        if self.db:
            return self.stack.enter_context(SQLiteRegistry(self.db)).log
        return await self.stack.enter_async_context(open_log(await self.connection(), self.config))

    async def connection(self) -> "Client":
        from routebus.store.connection import connect, disconnect

        if self._nc is None:
            self._nc = await connect(self.config.server)
            self.stack.push_async_callback(disconnect, self._nc)
        return self._nc


@asynccontextmanager
async def open_audited(where: TargetOptions) -> AsyncIterator[Audited]:
    if where.server and where.db:
        raise InputError("choose one of --server and --db")
    if where.db and not where.db.is_file():
        raise InputError(f"{where.db} does not exist; check --db")
    async with AsyncExitStack() as stack:
        yield Audited(read_config(where), where.db, stack)


@asynccontextmanager
async def open_reader(log: Log) -> AsyncIterator["AuditReader"]:
    if log.file and (log.server or log.db):
        raise InputError("choose one of --server, --db and --file")
    async with open_audited(log) as target:
        yield await target.reader(log.file)


def _report_unreadable(reader: "AuditReader") -> None:
    if reader.unreadable:
        warn("some events could not be read and were passed over; run `routebus audit verify`")
