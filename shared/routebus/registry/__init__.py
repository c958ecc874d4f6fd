"""Versioned tool registries over one commit log."""
