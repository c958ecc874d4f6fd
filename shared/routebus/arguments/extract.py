"""Fill an endpoint's arguments from a request."""

import re
from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple

from routebus.catalog.routes import Route

_VALUE = r"""(?:\s*[=:]\s*|\s+)(?:"([^"]{1,500})"|(-?\d{1,18})\b(?![./:-]\d))"""


class Extracted(NamedTuple):
    """A value, and the span of the request that it was read from."""

    value: Any
    start: int
    end: int


def extract(
    query: str,
    route: Route,
    *,
    start: int = 0,
    end: int | None = None,
    given: Collection[str] = (),
    now: datetime | None,
    writes: bool,
) -> dict[str, Extracted]:
    """The values that `query[start:end]` states for the route's parameters, other than those `given`."""
    found = {}
    for name in route.parameters:
        pattern = re.compile(rf"\b{re.escape(name)}{_VALUE}", re.IGNORECASE)
        if name not in given and (match := pattern.search(query, start, len(query) if end is None else end)):
            value = match[1] or int(match[2])
            if route.accepts(name, value):
                found[name] = Extracted(value, *match.span(1 if match[1] else 2))
    return found
