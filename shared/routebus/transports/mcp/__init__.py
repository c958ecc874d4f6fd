"""Calls on MCP servers."""
