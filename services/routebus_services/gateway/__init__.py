"""The HTTP API, the MCP front and the console: thin clients of the bus."""
