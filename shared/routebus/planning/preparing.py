"""Working out ahead what a plan would otherwise work out the first time that it tries a route."""

from collections.abc import Iterator
from contextlib import suppress

from routebus.planning.placement.resources import family_of
from routebus.planning.vocabulary import vocabulary
from routebus.ranking.index import Index

MOST_PREPARED = 3_000
"""A route takes some 25 kB once it is prepared, and most of a larger catalog's are never tried."""

_FACTS = ("form", "records", "lists", "own", "described", "leading", "naming", "verbs", "pairs", "labels")


def prepare(index: Index) -> Iterator[None]:
    """One step for each route of the tools that no plan has met, so that the caller can pause or stop."""
    entries = index.snapshot.entries if len(index.ids) <= MOST_PREPARED else {}
    for entry in [entry for key, entry in entries.items() if key not in index.families]:
        for route in entry.routes.values():
            with suppress(Exception):  # a fault here is for the plans that try this route, not for all
                resource = family_of(index, route).resources[route]
                _ = [getattr(resource, fact) for fact in _FACTS], vocabulary(route), route.fingerprint
            yield
