"""Turning API documents, MCP servers and Python functions into tool specs."""
