"""The ways in that need no server: `SchemaPlanner` and `LocalClient`."""
