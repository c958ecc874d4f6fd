"""Immutable views of registered tools, and what their schemas accept."""
