"""An MCP client's own configuration, as sections of `routebus.toml`."""
