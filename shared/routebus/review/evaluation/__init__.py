"""Measuring plans against labelled requests."""
