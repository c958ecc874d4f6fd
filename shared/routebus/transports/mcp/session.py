"""Opening a session with the MCP server that a tool's configuration names."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager

import mcp

from routebus.base.errors import ConfigError, RoutebusError, UnavailableError
from routebus.config.tools import ToolConfig
from routebus.transports.call import describe
from routebus.transports.mcp.remote import Remote, carried_by
from routebus.transports.mcp.stdio import Child
from routebus.transports.secrecy import Secrets, filter_library_logs

Link = Child | Remote


def link_to(config: ToolConfig, secrets: Secrets) -> Link:
    if not config.mcp:
        raise ConfigError("the tool has no mcp command or URL")
    if isinstance(config.mcp, str):
        return Remote(config.mcp, config, secrets)
    return Child(config.mcp, config.env, secrets)


@asynccontextmanager
async def session_over(link: Link, secrets: Secrets) -> AsyncIterator[mcp.Client]:
    filter_library_logs()
    own: Exception | None = None
    try:
        with secrets.guarding_logs():
            async with mcp.Client(link.streams(), validate_tool_results=False, cache=None) as client:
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
        if own and not isinstance(own, mcp.MCPError):
            raise own
    if own:
        cause = carried_by(own) or describe(own)
        raise UnavailableError(secrets.scrub(f"the MCP server {link.name} failed: {cause}{link.last_words}"))


def open_session(config: ToolConfig) -> AbstractAsyncContextManager[mcp.Client]:
    """A connected client. A server that cannot be reached raises `UnavailableError`, in one line."""
    secrets = Secrets()
    return session_over(link_to(config, secrets), secrets)
