"""`routebus.toml`: its sections as checked models, and how the file and its secrets are read."""
