"""An MCP server on the official SDK that lists five tools, two to a page. Given a port, it serves HTTP."""

import sys

import anyio
import uvicorn
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

TOOLS = [types.Tool(name=f"buoy{n}", input_schema={"type": "object"}) for n in range(5)]


async def list_tools(context, params):
    start = int(params.cursor) if params and params.cursor else 0
    more = start + 2 < len(TOOLS)
    return types.ListToolsResult(tools=TOOLS[start : start + 2], next_cursor=str(start + 2) if more else None)


async def call_tool(context, params):
    return types.CallToolResult(content=[], structured_content={"lit": params.name})


async def over_stdio():
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


server = Server("buoys", on_list_tools=list_tools, on_call_tool=call_tool)
if __name__ == "__main__":
    if sys.argv[1:]:
        uvicorn.run(server.streamable_http_app(), host="127.0.0.1", port=int(sys.argv[1]), log_level="error")
    else:
        anyio.run(over_stdio)
