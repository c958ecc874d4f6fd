"""Calls on MCP servers. Importing this package imports the MCP SDK."""

from routebus.transports.mcp.session import open_session

__all__ = ["open_session"]
