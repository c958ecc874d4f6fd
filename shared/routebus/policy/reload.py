"""The policy in force, following the configuration file."""

import asyncio
from contextlib import suppress
from pathlib import Path

from routebus.base.errors import ConfigError
from routebus.base.logs import local_user, log
from routebus.config.load import Config, load_config
from routebus.policy.authority import Authority

_POLL_SECONDS = 0.25


def _stamp(path: Path) -> tuple[int, int, int] | None:
    with suppress(OSError):
        stat = path.stat()
        return (stat.st_mtime_ns, stat.st_ino, stat.st_size) if stat.st_size else None
    return None


class LivePolicy:
    """`routes` holds the `[routes]` sections whole, with the examples and aliases that policy ignores."""

    def __init__(self, config: Config) -> None:
        self.current = Authority.from_config(config)
        self.routes = config.routes
        self.error: str | None = None
        self._path = config.path

    @property
    def author(self) -> str:
        """The file's owner: the nearest thing to an author that a file has."""
        with suppress(OSError, KeyError):
            if self._path:
                return self._path.owner()
        return local_user()

    async def changed(self) -> None:
        """Return when another policy has come into force. A bad, empty or missing file changes nothing."""
        seen = loaded = None
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            if self._path is None:
                continue
            before, seen = seen, _stamp(self._path)
            # Half of a file that is being saved can be a valid, laxer policy, so wait until it holds still.
            if seen is None or seen != before or seen == loaded:
                continue
            loaded = seen
            try:
                config = load_config(self._path)
                fresh, self.error = Authority.from_config(config), None
            except ConfigError as error:
                self.error = str(error)
                log.error("policy.kept", version=self.current.version, error=self.error)
                continue
            if list(config.routes.items()) != list(self.routes.items()):
                self.routes = config.routes
            if fresh.version != self.current.version:
                self.current = fresh
                log.info("policy.reloaded", version=fresh.version)
                return
