"""Health checks, metrics, traces and the request log, for any service."""
