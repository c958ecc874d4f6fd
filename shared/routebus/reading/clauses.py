"""Cutting a compound request into the things that it asks for."""

import re

from routebus.text.actions import VERBS
from routebus.text.shapes import QUOTED, unquoted
from routebus.text.words import terms
from routebus_contracts.analysis import Clause
from routebus_contracts.plans import MAX_CALLS

_QUOTED = re.compile(rf"(?<!\w)(?:{QUOTED})(?!\w)")

_SEQUENCE = r"(?:then|also|finally|lastly|afterwards?|after\ that|additionally)"
_BREAK = re.compile(
    rf"""(?P<sure>[.?!;](?<!\b[A-Za-z]\.)(?<!\b(?:Mr|Ms|Dr|St|vs|No)\.)(?<!Mrs\.)\s+|[。？！；\n]\s*
        |(?:,\ (?:and\ )?|\ and\ ){_SEQUENCE}\b,?\ |\ then\ |,?\ as\ well\ as\ )
      |(?:,\ (?:and\ )?|\ and\ )(?=(?P<next>[a-z]+)\b)""",
    re.VERBOSE,
)
# After "and" or a comma, these begin another request; other words go on with the same one.
_OPENERS = frozenset(VERBS) - {"new", "order", "file", "count", "place", "post", "patch", "comment"}
_OPENERS |= frozenset(
    """what which who when where how calculate compute convert generate analyze analyse estimate predict
    determine identify translate summarize verify validate perform run track provide play write restart
    stop merge commit compare evaluate measure monitor save share""".split()  # noqa: SIM905
)


def split_clauses(query: str) -> list[Clause]:
    """At least one clause, in the order spoken. Quoted text is never cut."""
    masked = _QUOTED.sub(lambda found: "_" * len(found[0]), unquoted(query))
    clauses: list[Clause] = []
    start = scanned = 0
    said: list[str] = []
    for found in _BREAK.finditer(masked):
        if not found["sure"] and found["next"] not in _OPENERS:
            continue
        if len(clauses) == MAX_CALLS - 1:
            break
        said += terms(query[scanned : found.start()])
        scanned = found.end()
        # A lone verb shares the next one's object: "find and delete the file".
        if len(said) >= (1 if found["sure"] else 2):
            clauses.append(Clause(start=start, end=found.start(), terms=said))
            start, said = found.end(), []
    said += terms(query[scanned:])
    if said or not clauses:
        clauses.append(Clause(start=start, end=len(query), terms=said))
    else:
        clauses[-1].end = len(query)
    if len(clauses) == 1:
        clauses[0].end = len(query)
    return clauses
