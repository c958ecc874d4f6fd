"""Sessions that stay open: one for each caller, so that none sees another's state."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import mcp

from routebus.base.errors import RoutebusError, UnavailableError
from routebus.config.tools import ToolConfig
from routebus.transports.mcp.remote import Remote
from routebus.transports.mcp.session import link_to, session_over
from routebus.transports.secrecy import Secrets

_MAX_PAGES = 100
_CLOSE_SECONDS = 8.0


class Session:
    """A task of its own holds the client: the SDK must be entered and left by the same task."""

    def __init__(self, config: ToolConfig, secrets: Secrets, *, replaces: bool) -> None:
        self.link = link_to(config, secrets)
        self.users = 0
        self.replaces = replaces
        self._client: mcp.Client | None = None
        self._error: RoutebusError = UnavailableError(
            f"the MCP server {self.link.name} did not start in time"
        )
        self._settled, self._closing = asyncio.Event(), asyncio.Event()
        self.task = asyncio.create_task(self._hold(secrets, config.timeout))

    async def _hold(self, secrets: Secrets, seconds: float) -> None:
        try:
            async with asyncio.timeout(seconds) as self._limit, session_over(self.link, secrets) as client:
                if isinstance(self.link, Remote):
                    await _learn_headers(client)
                if not self._closing.is_set():
                    self._limit.reschedule(None)
                self._client = client
                self._settled.set()
                await self._closing.wait()
        except RoutebusError as error:
            self._error = error
        except TimeoutError:
            pass
        finally:
            self._closing.set()
            self._settled.set()

    @property
    def started(self) -> bool:
        return self._client is not None

    @property
    def usable(self) -> bool:
        return not (self._closing.is_set() or (self.started and self.link.ended))

    async def client(self) -> mcp.Client:
        await self._settled.wait()
        if self._client is None or not self.usable:
            raise self._error if self._client is None else UnavailableError("the MCP session has ended")
        return self._client

    def close(self) -> None:
        if self._closing.is_set():
            return
        self._closing.set()
        if not hasattr(self, "_limit"):
            self.task.cancel()
        elif not self._limit.expired():
            grace = _CLOSE_SECONDS if self.started else 0
            self._limit.reschedule(asyncio.get_running_loop().time() + grace)


async def _learn_headers(client: mcp.Client) -> None:
    """The SDK mirrors some arguments into HTTP headers, but only for tools that it has seen listed."""
    cursor = None
    with suppress(mcp.MCPError, ValueError):
        for _ in range(_MAX_PAGES):
            if not (cursor := (await client.list_tools(cursor=cursor)).next_cursor):
                return


class Pool:
    """Past `config.sessions`, the session that has been idle longest makes room."""

    def __init__(self, config: ToolConfig, secrets: Secrets) -> None:
        self._config, self._secrets = config, secrets
        self._sessions: dict[str, Session] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def lease(self, caller: str) -> AsyncIterator[Session]:
        owner = "" if self._config.share_session else caller
        while owner not in self._sessions and not self._make_room():
            self._freed.clear()
            await self._freed.wait()
        session = self._sessions.pop(owner, None)
        if session is None or not session.usable:
            session = self._open(session)
        self._sessions[owner] = session
        session.users += 1
        try:
            yield session
        finally:
            session.users -= 1
            self._freed.set()

    def _open(self, previous: Session | None) -> Session:
        if previous:
            previous.close()
        replaces = previous is not None and (previous.started or previous.replaces)
        session = Session(self._config, self._secrets, replaces=replaces)
        self._tasks.add(session.task)
        session.task.add_done_callback(self._tasks.discard)
        return session

    def _make_room(self) -> bool:
        if len(self._sessions) < self._config.sessions:
            return True
        idle = next((owner for owner, session in self._sessions.items() if not session.users), None)
        if idle is not None:
            self._sessions.pop(idle).close()
        return idle is not None

    async def aclose(self) -> None:
        while self._sessions:
            self._sessions.popitem()[1].close()
        await asyncio.gather(*self._tasks, return_exceptions=True)
