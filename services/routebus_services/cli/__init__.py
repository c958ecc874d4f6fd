"""The `routebus` command."""
