"""Who may do what on the bus: users, their secrets, and the NATS configuration that enforces it."""
