"""Clients that get structured answers from a chat server."""
