"""Asking a running MCP server for all that it offers. Importing this module imports the MCP SDK."""

import asyncio
from contextlib import suppress
from typing import Any

import mcp
import msgspec

from routebus.base.errors import SchemaSourceError, TooLargeError, UnavailableError
from routebus.config.tools import ToolConfig
from routebus.sources.decode import check_depth
from routebus.sources.limits import MAX_BYTES, MAX_ENDPOINTS, MAX_MCP_PAGES
from routebus.sources.mcp_tools import Offer
from routebus.transports.call import Announcer
from routebus.transports.mcp.lists import pages
from routebus.transports.mcp.remote import CarriedError
from routebus.transports.mcp.session import link_to, session_over
from routebus.transports.secrecy import Secrets


async def list_offer(config: ToolConfig, warnings: list[str], announcer: Announcer | None = None) -> Offer:
    """A change may exist only in the session that announced it, so that one is asked while it lasts."""
    if announcer:
        with suppress(UnavailableError, mcp.MCPError, CarriedError, TimeoutError, ValueError):
            async with asyncio.timeout(config.timeout):
                return await _offer(await announcer(), warnings)
    link = link_to(config, secrets := Secrets())
    try:
        async with asyncio.timeout(config.timeout), session_over(link, secrets) as client:
            return await _offer(client, warnings)
    except TimeoutError:
        fault = f"did not list its tools in {config.timeout:g} s; check it, or raise `timeout`"
    except ValueError:  # the library's own message may quote a secret
        fault = "answered with something that is not a list of tools"
    raise UnavailableError(f"the MCP server {link.name} {fault}{link.last_words}")


async def _offer(client: mcp.Client, warnings: list[str]) -> Offer:
    has, offer = client.session.server_capabilities or mcp.types.ServerCapabilities(), Offer()
    if has.tools or not (has.resources or has.prompts):
        offer.tools = await _all(client, "tools")
    for kind, offered in (
        ("resources", has.resources),
        ("resource_templates", has.resources),
        ("prompts", has.prompts),
    ):
        try:
            setattr(offer, kind, await _all(client, kind) if offered else [])
        except (mcp.MCPError, ValueError, SchemaSourceError, TooLargeError) as error:
            if getattr(error, "code", None) != mcp.types.METHOD_NOT_FOUND:
                warnings.append(f"its {kind.replace('_', ' ')} could not be listed ({type(error).__name__})")
    return offer


async def _all(client: mcp.Client, kind: str) -> list[Any]:
    listed: list[Any] = []
    seen: set[str | None] = set()
    size = 0
    async for entries, cursor in pages(client, kind):
        check_depth(entries)
        listed += entries
        size += len(msgspec.json.encode(entries))
        if len(seen) >= MAX_MCP_PAGES or len(listed) > MAX_ENDPOINTS or size > MAX_BYTES:
            raise TooLargeError(
                f"the MCP server lists more than {MAX_MCP_PAGES:,} pages, {MAX_ENDPOINTS:,} {kind} "
                f"or {MAX_BYTES >> 20} MiB"
            )
        if cursor in seen and (cursor or entries):
            raise SchemaSourceError(f"the MCP server repeats a page cursor, so its list of {kind} never ends")
        seen.add(cursor)
    return listed
