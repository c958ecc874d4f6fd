"""Syncing a tool when its MCP server announces a change."""

import asyncio
import contextvars
from collections.abc import Callable, Iterable
from contextlib import AbstractAsyncContextManager, suppress

from routebus.base.errors import RoutebusError
from routebus.base.logs import log
from routebus.config.load import Config
from routebus.registry.log import CommitLog
from routebus.registry.sync import Synced, sync_tools
from routebus.transports.call import Announcer

AUTHOR = "list_changed"
_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 30.0
_CLOSE_SECONDS = 5.0


def log_synced(outcomes: Iterable[Synced]) -> None:
    """For a sync that nobody is watching."""
    for outcome in outcomes:
        if outcome.state == "held":
            reason = f"{outcome.tool}: {outcome.reason}; review it with `routebus tools sync {outcome.tool}`"
            log.error("tools.held", reason=reason)
        elif outcome.state == "failed":
            log.error("tools.sync_failed", reason=outcome.reason)
        elif outcome.state != "unchanged":
            log.info(f"tools.{outcome.state}", tool=outcome.tool, notes=outcome.notes)


class ChangeWatcher:
    """One sync at a time for each tool, and ever longer pauses for a server that keeps announcing."""

    def __init__(
        self, config: Config, open_log: Callable[[], AbstractAsyncContextManager[CommitLog]]
    ) -> None:
        self._config, self._open_log = config, open_log
        self._announced: dict[str, Announcer] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._closing = asyncio.Event()

    def notice(self, key: str, announcer: Announcer) -> None:
        if self._closing.is_set():
            return
        self._announced[key] = announcer
        if key not in self._tasks or self._tasks[key].done():
            # The sync is no part of the call during which it was announced.
            self._tasks[key] = asyncio.create_task(self._follow(key), context=contextvars.Context())

    async def _follow(self, key: str) -> None:
        pause = _FIRST_PAUSE
        while announcer := self._announced.pop(key, None):
            try:
                async with self._open_log() as commits:
                    log_synced(await sync_tools(commits, self._config, [key], announcer=announcer))
            except Exception as error:  # calls go on under the registered version
                cause = error if isinstance(error, RoutebusError) else type(error).__name__
                reason = f"{key} changed, and was not synced ({cause}); run `routebus tools sync {key}`"
                log.error("tools.sync_failed", reason=reason)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    async def aclose(self) -> None:
        """What was announced gets a moment to be registered."""
        self._closing.set()
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*self._tasks.values()), _CLOSE_SECONDS)
