"""Sessions that stay open: one for each caller, so that none sees another's state."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial

import mcp

from routebus.base.errors import RoutebusError, UnavailableError
from routebus.config.tools import ToolConfig
from routebus.transports.call import Announcer
from routebus.transports.mcp.lists import pages
from routebus.transports.mcp.remote import Remote
from routebus.transports.mcp.session import OnChange, link_to, session_over
from routebus.transports.secrecy import Secrets

_MAX_PAGES = 100
_ACKNOWLEDGE_SECONDS = 2.0
_RELISTEN_SECONDS = 30.0
_CLOSE_SECONDS = 8.0

Notice = Callable[[Announcer], None]


class Session:
    """A task of its own holds the client: the SDK must be entered and left by the same task."""

    def __init__(
        self, config: ToolConfig, secrets: Secrets, notice: Notice | None, *, replaces: bool
    ) -> None:
        self.link, self._on_change = (
            link_to(config, secrets),
            partial(notice, self.client) if notice else None,
        )
        self.users = 0
        self.replaces = replaces
        self._client: mcp.Client | None = None
        self._error: RoutebusError | None = None
        self._settled, self._closing = asyncio.Event(), asyncio.Event()
        self.task = asyncio.create_task(self._hold(secrets, config.timeout))

    async def _hold(self, secrets: Secrets, seconds: float) -> None:
        try:
            async with (
                asyncio.timeout(seconds) as self._limit,
                session_over(self.link, secrets, self._on_change) as client,
            ):
                if isinstance(self.link, Remote):
                    await _learn_headers(client)
                if not self._closing.is_set():
                    self._limit.reschedule(None)
                self._client = client
                async with _listening(client, self._on_change):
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
            what = "has ended" if self._client else "did not start in time"
            raise self._error or UnavailableError(
                f"the MCP server {self.link.name} {what}{self.link.last_words}"
            )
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
    listed = pages(client, "tools")
    with suppress(mcp.MCPError, ValueError):
        for _ in range(_MAX_PAGES):
            if await anext(listed, None) is None:
                return


@asynccontextmanager
async def _listening(client: mcp.Client, on_change: OnChange | None) -> AsyncIterator[None]:
    """Older servers announce a change unasked. Since protocol 2026-07-28, they tell only those who listen."""
    found, ready = client.session.discover_result, asyncio.Event()
    lists = (found.capabilities.tools, found.capabilities.resources) if found else ()
    if not (on_change and any(each and each.list_changed for each in lists)):
        yield
        return

    async def listen() -> None:
        while True:
            with suppress(Exception):  # calls work without it
                async with client.listen(tools_list_changed=True, resources_list_changed=True) as events:
                    ready.set()
                    async for _ in events:
                        on_change()
            ready.set()
            await asyncio.sleep(_RELISTEN_SECONDS)

    listener = asyncio.create_task(listen())
    try:
        with suppress(TimeoutError):
            await asyncio.wait_for(ready.wait(), _ACKNOWLEDGE_SECONDS)
        yield
    finally:
        listener.cancel()
        await asyncio.wait([listener])


class Pool:
    """Past `config.sessions`, the session that has been idle longest makes room."""

    def __init__(self, config: ToolConfig, secrets: Secrets, notice: Notice | None = None) -> None:
        self._config, self._secrets, self._notice = config, secrets, notice
        self._older = False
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
            self._older = session.started and session.link.older
            self._freed.set()

    def _open(self, previous: Session | None) -> Session:
        if previous:
            previous.close()
        replaces = previous is not None and (previous.started or previous.replaces)
        session = Session(self._config, self._secrets, self._notice, replaces=replaces)
        session.link.older = self._older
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
