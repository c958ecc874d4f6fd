"""Calls on HTTP APIs."""
