"""Swagger 2.0 and OpenAPI 3."""
