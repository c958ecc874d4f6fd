"""How full NATS's store is. New work is refused a little early, so that calls under way can still end."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from nats.aio.client import Client

from routebus.base.errors import StoreFullError
from routebus.base.logs import log
from routebus.config.services import BusConfig
from routebus.store.protocol import Shelf
from routebus.store.streams import ATTEMPT_SECONDS, persistently

_RESERVE = 1 / 16
_MOST_RESERVED = 512 * 2**20
_WARN_AT = 0.8
_LOOKS_A_PROBE = 5


class Level(NamedTuple):
    state: Literal["ok", "low", "full"]
    detail: str


def disk_room(folder: str | Path) -> tuple[int, int]:
    """The bytes that may still be written there, and those that are held back for calls under way."""
    total, _, free = shutil.disk_usage(folder)
    reserve = int(min(total * _RESERVE, _MOST_RESERVED))
    return free - reserve, reserve


class Room:
    """`look` once a second. With a `probe`, it also finds a limit that only the server knows."""

    def __init__(self, nc: Client, config: BusConfig, probe: Shelf | None = None) -> None:
        self._js, self._config, self._probe = nc.jetstream(timeout=ATTEMPT_SECONDS), config, probe
        self._used = self._account_limit = self._looks = 0
        self._refused, self._seen = "", Level("ok", "")

    @property
    def level(self) -> Level:
        if self._refused:
            return Level("full", self._refused)
        levels = []
        limits = {"bus.max_bytes": self._config.max_bytes, "its account's limit in NATS": self._account_limit}
        for name, limit in limits.items():
            if limit:
                left = limit * (1 - _RESERVE) - self._used
                levels.append(self._level(left, 0, f"of {_size(limit)}; raise {name}"))
        if folder := self._config.store_dir:
            with suppress(OSError):
                left, reserve = disk_room(folder)
                levels.append(
                    self._level(left, reserve, f"and its disk has {_size(left + reserve)} free; free some")
                )
        worst = max(levels, key=lambda level: ("ok", "low", "full").index(level.state), default=None)
        return worst if worst and worst.state != "ok" else Level("ok", f"it holds {_size(self._used)}")

    def _level(self, left: float, at_least: float, why: str) -> Level:
        detail = f"it holds {_size(self._used)} {why}"
        if left <= 0:
            return Level("full", detail)
        return Level(
            "low" if left < at_least or self._used > (self._used + left) * _WARN_AT else "ok", detail
        )

    def require(self) -> None:
        """Goes by the last look."""
        if self._seen.state == "full":
            raise StoreFullError(f"the store is full, so nothing was sent: {self._seen.detail}")

    async def look(self) -> None:
        account = await persistently(self._js.account_info)
        self._used, self._account_limit = account.storage, max(account.limits.max_storage, 0)
        self._looks += 1
        # A write to a disk that is really full would stop the stream, so none is tried near that.
        if self._probe and (
            self._refused or (self._looks % _LOOKS_A_PROBE == 1 and self.level.state != "full")
        ):
            try:
                await self._probe.put("probe", b"1", 60)
                self._refused = ""
            except StoreFullError:
                self._refused = (
                    f"NATS takes no more at {_size(self._used)}; free disk, or raise max_file_store"
                )
        before = self._seen
        self._seen = level = self.level
        if level.state != before.state:
            (log.info if level.state == "ok" else log.error)(f"store.{level.state}", reason=level.detail)


def _size(size: float) -> str:
    return f"{size / 2**20:,.1f} MiB"
