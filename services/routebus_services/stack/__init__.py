"""A whole Routebus on one machine: NATS and every service, each in its own process."""
