"""Checks calls against local policy and runs them."""
