"""Opening the log, to write or to read."""

from pathlib import Path
from typing import TYPE_CHECKING

from routebus.base.errors import NotFoundError
from routebus.base.logs import log
from routebus.config.audit import AuditConfig
from routebus.journal.export import ExportFile
from routebus.journal.keys import load_key
from routebus.journal.log import AuditLog
from routebus.journal.reader import AuditReader
from routebus.journal.sqlite import SQLiteRecords
from routebus.journal.store import Retention
from routebus_contracts.subjects import token

if TYPE_CHECKING:
    from nats.aio.client import Client


async def open_stream_log(nc: "Client", config: AuditConfig, role: str, replicas: int = 1) -> AuditLog:
    from routebus.journal.stream import StreamRecords

    key, wanted, store = load_key(config), Retention.of(config), StreamRecords(nc, token(role))
    await store.ensure(wanted, replicas)
    in_force = (await store.extent()).retention
    if in_force != wanted and wanted != Retention():
        log.warning("audit.retention_not_applied", next_step="routebus audit retention --apply")
    return AuditLog(store, key, role)


def open_sqlite_log(path: str | Path, config: AuditConfig, role: str) -> AuditLog:
    return AuditLog(SQLiteRecords(path, Retention.of(config)), load_key(config), token(role))


def open_stream_reader(nc: "Client") -> AuditReader:
    from routebus.journal.stream import StreamRecords

    return AuditReader(StreamRecords(nc))


def open_sqlite_reader(path: str | Path) -> AuditReader:
    if not Path(path).is_file():
        raise NotFoundError(f"there is no database at {path}; check --db")
    return AuditReader(SQLiteRecords(path))


def open_export_reader(path: str | Path) -> AuditReader:
    return AuditReader(ExportFile(Path(path)))
