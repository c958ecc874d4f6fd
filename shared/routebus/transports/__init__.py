"""Sending one validated, authorised call to its tool."""
