"""Reads the text of a request."""
