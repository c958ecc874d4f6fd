"""Opening a session with the MCP server that a tool's configuration names, in a way that it understands."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

import mcp
from mcp import types

from routebus.base.errors import ConfigError, RoutebusError, UnavailableError
from routebus.config.tools import ToolConfig
from routebus.transports.call import describe
from routebus.transports.mcp.lists import keep_lists_raw
from routebus.transports.mcp.remote import Remote, carried_by
from routebus.transports.mcp.results import mend_content
from routebus.transports.mcp.stdio import Child
from routebus.transports.secrecy import Secrets, filter_library_logs

Link = Child | Remote
OnChange = Callable[[], None]

_NUDGE_SECONDS = 0.5
_SHOWN_CHARACTERS = 400
_CHANGES = types.ToolListChangedNotification | types.ResourceListChangedNotification


def link_to(config: ToolConfig, secrets: Secrets) -> Link:
    if not config.mcp:
        raise ConfigError("the tool has no mcp command or URL")
    if isinstance(config.mcp, str):
        return Remote(config.mcp, config, secrets)
    return Child(config.mcp, config, secrets)


async def _nudging(message: Any, call_next: Any) -> Any:
    """A server that the version probe has crashed exits only once it reads another line."""
    if message.method != "server/discover":
        return await call_next(message)

    async def nudge() -> None:
        nothing = types.CancelledNotificationParams(request_id="none")
        with suppress(Exception):
            while True:
                await asyncio.sleep(_NUDGE_SECONDS)
                await message.context.send_notification(types.CancelledNotification(params=nothing))

    nudger = asyncio.create_task(nudge())
    try:
        return await call_next(message)
    finally:
        nudger.cancel()


def _client(link: Link, on_change: OnChange | None) -> mcp.Client:
    async def notice(message: object) -> None:
        if on_change and isinstance(message, _CHANGES):
            on_change()

    return mcp.Client(
        link.streams(),
        mode="legacy" if link.older else "auto",
        validate_tool_results=False,
        cache=None,
        message_handler=notice,
        middleware=[keep_lists_raw, mend_content, *([_nudging] if isinstance(link, Child) else [])],
    )


async def _connect(stack: AsyncExitStack, link: Link, on_change: OnChange | None) -> mcp.Client:
    try:
        return await stack.enter_async_context(_client(link, on_change))
    except RoutebusError:
        raise
    except Exception as first:
        if link.older or not link.may_be_older:
            raise
        link.older = True
        try:
            return await stack.enter_async_context(_client(link, on_change))
        except Exception:
            link.older = False
            raise first from None


@asynccontextmanager
async def session_over(
    link: Link, secrets: Secrets, on_change: OnChange | None = None
) -> AsyncIterator[mcp.Client]:
    """A server that cannot be reached raises `UnavailableError`, in one line."""
    filter_library_logs()
    own: Exception | None = None
    try:
        with secrets.guarding_logs():
            async with AsyncExitStack() as stack:
                client = await _connect(stack, link, on_change)
                try:
                    yield client
                except Exception as error:  # held back, or the SDK's task groups would wrap it
                    own = error
    except RoutebusError:
        raise
    except Exception as error:
        own = error
        if (carried := carried_by(error)) and carried.problem.code == ConfigError.code:
            raise ConfigError(str(carried)) from None
    else:
        if own and not (isinstance(own, mcp.MCPError) or carried_by(own)):
            raise own
    if own:
        carried = carried_by(own)
        body = secrets.scrub(carried and carried.problem.body)
        said = f"; it said: {' '.join(str(body).split())[:_SHOWN_CHARACTERS]}" if body else link.last_words
        raise UnavailableError(
            secrets.scrub(f"the MCP server {link.name} failed: {carried or describe(own)}{said}")
        )
