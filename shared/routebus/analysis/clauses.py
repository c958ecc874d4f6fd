"""Cutting a compound request into the things that it asks for."""

import re

from routebus.analysis.text import terms
from routebus_contracts.analysis import Clause
from routebus_contracts.plans import MAX_CALLS

_BREAK = re.compile(r"(?<=[.?!;])\s+|,?\s(?:and\s)?(?:then|also|finally)\b,?\s", re.IGNORECASE)


def split_clauses(query: str) -> list[Clause]:
    """At least one clause, in the order spoken."""
    spans, start = [], 0
    for found in _BREAK.finditer(query):
        if len(spans) < MAX_CALLS - 1 and terms(query[start : found.start()]):
            spans.append((start, found.start()))
            start = found.end()
    spans.append((start, len(query)))
    return [Clause(start=a, end=b, terms=terms(query[a:b])) for a, b in spans]
