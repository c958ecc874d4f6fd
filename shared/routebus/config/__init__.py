"""`routebus.toml`: one module for each section."""
