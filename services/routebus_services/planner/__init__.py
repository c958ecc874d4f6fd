"""Matches a request to the registry."""
