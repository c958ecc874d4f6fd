"""What a server lists, entry by entry as it wrote them. The SDK would refuse a whole page for one flaw."""

from collections.abc import AsyncIterator
from typing import Any

import mcp
from mcp import types

_RAW = "routebus/entries"
_METHODS = {
    "tools/list": "tools",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
    "prompts/list": "prompts",
}


async def keep_lists_raw(message: Any, call_next: Any) -> Any:
    """Middleware that moves a page's entries to where the SDK does not look."""
    page = await call_next(message)
    if not ((key := _METHODS.get(message.method)) and isinstance(entries := page.get(key), list)):
        return page
    # The SDK mirrors some arguments into HTTP headers, but only for tools that it has seen listed.
    mirrored = [
        {"name": tool["name"], "inputSchema": tool["inputSchema"]}
        for tool in entries
        if isinstance(tool, dict) and isinstance(tool.get("name"), str) and _mirrors(tool.get("inputSchema"))
    ]
    return page | {key: mirrored, "_meta": {_RAW: entries}}


def _mirrors(schema: Any) -> bool:
    return isinstance(schema, dict) and schema.get("type") == "object" and "x-mcp-header" in str(schema)


def entries_of(page: types.Result) -> list[Any]:
    return list((page.meta or {}).get(_RAW, ()))


async def pages(client: mcp.Client, kind: str) -> AsyncIterator[tuple[list[Any], str | None]]:
    """Each page's entries, and the cursor that leads on. The caller decides how many pages are too many."""
    fetch = getattr(client.session, f"list_{kind}")
    cursor = None
    while True:
        page = await fetch(params=None if cursor is None else types.PaginatedRequestParams(cursor=cursor))
        entries, cursor = entries_of(page), page.next_cursor
        yield entries, cursor
        if cursor is None or not (cursor or entries):
            return
