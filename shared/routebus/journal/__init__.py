"""Storing audit events: redaction, the signed chain, and the stores that hold it."""
