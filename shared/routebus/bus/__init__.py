"""NATS: connections, streams and request handling."""
