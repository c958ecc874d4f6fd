"""Placing each part of a request on one route, and finding what is left over. `place.py` has the order."""
