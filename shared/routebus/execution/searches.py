"""Linking a call to the search that offered its route. Every executor hears every search."""

import time
from collections import OrderedDict

from routebus_contracts.discovery import Searched

LINK_SECONDS = 600.0
_MOST_KEPT = 20_000


class Searches:
    """Kept in memory: a link that a restart loses costs one example, and nothing else."""

    def __init__(self) -> None:
        self._heard: OrderedDict[str, tuple[float, Searched]] = OrderedDict()
        self._latest: dict[tuple[str, str], str] = {}

    async def note(self, search: Searched) -> None:
        self._heard[search.id] = time.monotonic(), search
        self._latest.update(((search.caller, route), search.id) for route in search.routes)
        self._forget()

    def link(self, caller: str, route: str, named: str) -> str | None:
        """The search `named` if it is this caller's, and else the caller's latest that offered the route."""
        if not named:
            return None
        self._forget()
        if (heard := self._heard.get(named)) and heard[1].caller == caller:
            return named if route in heard[1].routes else None
        return self._latest.get((caller, route))

    def _forget(self) -> None:
        oldest = time.monotonic() - LINK_SECONDS
        while self._heard and (len(self._heard) > _MOST_KEPT or next(iter(self._heard.values()))[0] < oldest):
            _, (_, search) = self._heard.popitem(last=False)
            for route in search.routes:
                if self._latest.get((search.caller, route)) == search.id:
                    del self._latest[search.caller, route]
