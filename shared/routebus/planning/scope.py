"""The routes that one request may use: its `only` patterns, less whatever is unavailable."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import translate
from functools import lru_cache, partial
from weakref import WeakKeyDictionary

from routebus.base.errors import TooLargeError
from routebus.catalog.routes import Route
from routebus.catalog.snapshot import Snapshot

MAX_PATTERN_CHARS = 1_000
MAX_SCANNED = 2_500_000
MAX_COMPARISONS = 200_000

_WILDCARD = re.compile(r"[*?\[]")
_Matcher = Callable[[tuple[str, ...]], dict[str, Route]]
_matchers: WeakKeyDictionary[Snapshot, _Matcher] = WeakKeyDictionary()


class Scope:
    """`allowed` is None when every route is. A look-up may use any route that is `available`."""

    def __init__(
        self, snapshot: Snapshot, only: Sequence[str], available: Callable[[Route], bool] | None
    ) -> None:
        self._snapshot, self.available = snapshot, available
        self._named = _named(snapshot, only) if only else None
        self.allowed = available if self._named is None else self._allows

    def _allows(self, route: Route) -> bool:
        return route.id in (self._named or ()) and (self.available is None or self.available(route))

    def routes(self) -> Iterator[Route]:
        routes: Iterable[Route] = self._snapshot.routes() if self._named is None else self._named.values()
        return filter(self.available, routes)

    def pinned(self) -> Route | None:
        """The one route that `only` leaves, if it leaves exactly one."""
        if self._named is None:
            return None
        routes = self.routes()
        first = next(routes, None)
        return None if next(routes, None) else first


def _named(snapshot: Snapshot, only: Sequence[str]) -> dict[str, Route]:
    exact, patterns = {}, []
    for pattern in only:
        if len(pattern) > MAX_PATTERN_CHARS:
            raise TooLargeError(f"a pattern in `only` is longer than {MAX_PATTERN_CHARS:,} characters")
        if route := snapshot.route(pattern):
            exact[route.id] = route
        elif _WILDCARD.search(pattern):
            patterns.append(pattern)
    if not patterns:
        return exact
    if snapshot not in _matchers:
        ordered = sorted(snapshot.routes(), key=_id)
        _matchers[snapshot] = lru_cache(maxsize=32)(partial(_matching, ordered))
    matched = _matchers[snapshot](tuple(patterns))
    return exact | matched if exact else matched


def _matching(ordered: list[Route], patterns: tuple[str, ...]) -> dict[str, Route]:
    """Each pattern is tried only on the ids that have its literal prefix and its longest literal."""
    ranges = {}
    for pattern in patterns:
        prefix = _WILDCARD.split(pattern, maxsplit=1)[0]
        ranges[pattern] = (
            bisect_left(ordered, prefix, key=_id),
            bisect_left(ordered, prefix + "\U0010ffff", key=_id),
        )
    too_broad = TooLargeError("`only` has too many broad patterns; begin each with its tool's name")
    if sum(end - start for start, end in ranges.values()) > max(MAX_SCANNED, len(ordered)):
        raise too_broad
    found: dict[str, Route] = {}
    ids, allowance = [route.id for route in ordered], MAX_COMPARISONS + len(ordered)
    for pattern, (start, end) in ranges.items():
        literal = max(_WILDCARD.split(pattern.partition("[")[0]), key=len)
        likely = [at for at in range(start, end) if literal in ids[at] and ids[at] not in found]
        if (allowance := allowance - len(likely)) < 0:
            raise too_broad
        if likely:
            matches = re.compile(translate(pattern)).match
            found.update((ids[at], ordered[at]) for at in likely if matches(ids[at]))
    return found


def _id(route: Route) -> str:
    return route.id
