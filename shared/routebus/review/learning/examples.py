"""Making examples of labelled requests: without their values, each wording once, and no caller too loud."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

from routebus.catalog.lessons import Example
from routebus.journal.sensitive import MASK
from routebus.reading.worded import Worded
from routebus.review.learning.evidence import Label
from routebus.text.words import words

MAX_EXAMPLE_CHARS = 400
PER_ROUTE = 100
PER_CALLER = 30
"""Of one route's examples. Files of cases come from an admin, and are held to `PER_ROUTE` alone."""

_STAND_INS = {
    "url": "url",
    "email": "email",
    "path": "file",
    "pair": "repository",
    "phone": "phone",
    "date": "date",
    "time": "time",
}
_WORDS = ("spelled", "relative", "anchor", "revision")
_QUOTES = "\"'\u201c\u201d"


def gist(query: str) -> str:
    """The request with a common noun, or nothing, for each value. The registry keeps it for good."""
    if MASK in query:
        return ""
    query = unicodedata.normalize("NFC", query.strip())
    if query[:1] in _QUOTES and query[-1:] in _QUOTES and not {query[:1], query[-1:]} & set(query[1:-1]):
        query = query[1:-1]
    worded = Worded(query := query[: 4 * MAX_EXAMPLE_CHARS])
    pieces, start = [], 0
    for value in worded.values.values():
        text = worded.text(value)
        if value.kind in _WORDS or (value.kind == "name" and _is_plain_name(text)):
            continue
        before, after = worded.span(value.first, value.last)
        pieces += [query[start:before], _STAND_INS.get(value.kind, "")]
        start = after
    read = worded.unread[0] if worded.unread else len(query)
    text = " ".join("".join([*pieces, query[start:read]]).split())[:MAX_EXAMPLE_CHARS]
    return text.encode(errors="ignore").decode() if words(text) else ""


def _is_plain_name(text: str) -> bool:
    """`YouTube` and `etl_daily` may name a tool; one with a digit, or a long one, may be a key.

    A sentence in a script without spaces also reads as one long name.
    """
    return (len(text) <= 16 or not text.isascii()) and text.replace("_", "").isalpha()


def wording(text: str) -> str:
    return " ".join(words(text))


@dataclass(frozen=True, slots=True)
class Settled:
    """One wording, with the label that most callers gave it. The log has it so many `times`."""

    label: Label
    example: Example
    times: int


def settle(labels: Iterable[Label]) -> dict[str, Settled]:
    """By wording, oldest first. A case outranks feedback and feedback a search; each caller has one vote."""
    votes: dict[str, dict[str, tuple[Label, str]]] = {}
    times: Counter[str] = Counter()
    gists: dict[str, str] = {}
    for label in labels:
        if (text := gists.get(label.query)) is None:
            text = gists[label.query] = gist(label.query)
        if text:
            key = wording(text)
            cast = votes[key] = votes.pop(key, {})
            times[key] += label.source != "case"
            if label.caller not in cast or _rank(label) >= _rank(cast[label.caller][0]):
                cast[label.caller] = label, text
    settled = {}
    for key, cast in votes.items():
        # One caller's verdict is still one caller's: it only breaks a tie.
        tally = Counter(label.routes for label, _ in cast.values())
        label, text = max(
            reversed(cast.values()), key=lambda v: (v[0].source == "case", tally[v[0].routes], _rank(v[0]))
        )
        settled[key] = Settled(label, Example(text, label.caller), times[key])
    return settled


def _rank(label: Label) -> int:
    return ("search", "feedback", "case").index(label.source)


def merged(known: Mapping[str, list[Example]], settled: Mapping[str, Settled]) -> dict[str, list[Example]]:
    """What was known, with the new evidence in place of any older for the same wording. Newest last."""
    found = {
        route: [example for example in examples if wording(example.text) not in settled]
        for route, examples in known.items()
    }
    for each in settled.values():
        for route in each.label.routes:
            found.setdefault(route, []).append(each.example)
    return {route: _capped(found[route]) for route in sorted(found) if found[route]}


def _capped(examples: list[Example]) -> list[Example]:
    """Each caller's newest, in turns."""
    by_caller: dict[str, list[Example]] = {}
    for example in reversed(examples):
        by_caller.setdefault(example.caller, []).append(example)
    shares = (own[: PER_CALLER if caller else PER_ROUTE] for caller, own in by_caller.items())
    kept = set(islice(filter(None, chain.from_iterable(zip_longest(*shares))), PER_ROUTE))
    return [example for example in examples if example in kept]
