"""What the log needs from a place that keeps records: JetStream or SQLite."""

import zlib
from collections.abc import AsyncGenerator, Collection
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

from routebus.base.errors import AuditUnavailableError, ConfigError
from routebus.config.audit import AuditConfig
from routebus_contracts.events import AnyEvent, CallEvent, Link

DAY = 86_400


class NotStoredError(AuditUnavailableError):
    """The record is certainly absent, so its place in the chain is still free."""


def full(detail: str) -> NotStoredError:
    return NotStoredError(
        f"the audit log is full ({detail}), so new work is refused; raise max_bytes or set max_age_days "
        "under [audit], then run `routebus audit retention --apply`"
    )


@dataclass(frozen=True)
class Retention:
    """`max_age` is in seconds. None is no limit."""

    max_age: float | None = None
    max_bytes: int | None = None

    @classmethod
    def of(cls, config: AuditConfig) -> "Retention":
        return cls(round(config.max_age_days * DAY) if config.max_age_days else None, config.max_bytes)


@dataclass(frozen=True)
class Extent:
    """Positions count from 1, and those before `first` have expired. An empty log has `first > last`."""

    first: int
    last: int
    size: int
    retention: Retention


def check_room(extent: Extent, wanted: Retention) -> None:
    """JetStream would meet a lower size limit by deleting events, whatever their age."""
    if wanted.max_bytes and wanted.max_bytes < extent.size and wanted.max_bytes != extent.retention.max_bytes:
        raise ConfigError(
            f"the log holds {extent.size:,} bytes, more than max_bytes; shrink it with max_age_days first"
        )


class Stored(NamedTuple):
    """`data` is an encoded `Record`; empty where a position holds only a piece of a later, larger one."""

    position: int
    data: bytes


class Source(Protocol):
    """Somewhere to read records from: a store or an export."""

    async def extent(self) -> Extent: ...

    def read(self, first: int, last: int) -> AsyncGenerator[Stored, None]: ...

    async def lookup(self, key: int) -> list[Stored]:
        """Every record that was appended with `key`, in order, and perhaps a few others."""

    async def position_at(self, moment: float) -> int:
        """A position at or before that of the first record sealed since `moment`."""

    async def aclose(self) -> None: ...


@runtime_checkable
class RecordStore(Source, Protocol):
    async def append(self, data: bytes, link: Link, keys: Collection[int]) -> None:
        """Raises NotStoredError, or AuditUnavailableError when the record may have been stored."""

    async def anchor(self) -> Link | None:
        """A stored record for a new chain to vouch for."""

    async def retain(self, retention: Retention) -> None: ...


def ids_of(event: AnyEvent) -> tuple[str, ...]:
    """The ids under which an event is found."""
    return (event.id, event.plan_id) if isinstance(event, CallEvent) and event.plan_id else (event.id,)


def key_of(id: str) -> int:
    return zlib.crc32(id.encode(errors="replace"))
