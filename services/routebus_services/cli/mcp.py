"""`mcp`."""

from routebus_services.cli import options
from routebus_services.cli.target import asynchronous, open_target


@asynchronous
async def mcp(
    retrieval: options.RetrievalMode = None,
    encoder: options.Encoder = None,
    timeout: options.Timeout = 60,
    server: options.Server = None,
    db: options.Db = None,
    config: options.ConfigFile = None,
    caller: options.Caller = None,
) -> None:
    """Be an MCP server on standard input and output: four tools that stand in for the catalog."""
    from mcp.server.stdio import stdio_server

    from routebus_services.gateway.mcp_server import build_server

    async with open_target(
        server, db, None, config, caller=caller, retrieval=retrieval, encoder=encoder, timeout=timeout
    ) as target:
        front = build_server(lambda _: target.client)
        async with stdio_server() as (reading, writing):
            await front.run(reading, writing, front.create_initialization_options())
