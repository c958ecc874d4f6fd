"""Sentence encoders, and the search over their vectors."""
