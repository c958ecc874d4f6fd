"""Where the catalog falls short: requests that found no route, and routes that are taken for each other."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from routebus.review.learning.evidence import Asked
from routebus.review.learning.examples import gist
from routebus.text.words import terms, words
from routebus_contracts.base import Message

MOST_GROUPED = 5_000
"""The newest requests with no route. Older ones are only counted."""
MOST_LISTED = 100

_SAMPLES, _WORDS = 3, 3
_ALIKE = 0.4
# A word that only one request has, such as a city, says little about what is missing.
_ONCE = 0.4


class Sample(Message, kw_only=True):
    id: str
    query: str


class Gap(Message, kw_only=True):
    """Like requests, and the `words` that they share.

    `wanted` is the route that their callers most often went on to choose. Without one, a tool may be missing.
    """

    words: list[str]
    requests: int
    callers: int
    nearest: str | None
    wanted: str | None
    samples: list[Sample]


class Confusion(Message, kw_only=True):
    """Requests that were routed to `first`, and whose callers wanted another."""

    first: str
    wanted: str
    requests: int
    samples: list[Sample]


class Gaps(Message, kw_only=True):
    """Both lists have the most frequent first. Redacted requests are left out."""

    requests: int
    unrouted: int
    groups: list[Gap]
    confusions: list[Confusion]


def find_gaps(requests: Sequence[Asked]) -> Gaps:
    shown = [asked for asked in reversed(requests) if not asked.redacted]
    unrouted = [asked for asked in shown if not asked.restricted and _found_nothing(asked)]
    pairs: dict[tuple[str, str], list[Asked]] = {}
    for asked in shown:
        if asked.planned and (wanted := _wanted(asked)) and wanted not in asked.planned:
            pairs.setdefault((asked.planned[0], wanted), []).append(asked)
    confusions = [
        Confusion(first=first, wanted=wanted, requests=len(found), samples=_samples(found))
        for (first, wanted), found in sorted(pairs.items(), key=lambda pair: -len(pair[1]))[:MOST_LISTED]
    ]
    groups = sorted(_grouped(unrouted[:MOST_GROUPED]), key=len, reverse=True)[:MOST_LISTED]
    return Gaps(
        requests=len(requests), unrouted=len(unrouted), groups=[*map(_gap, groups)], confusions=confusions
    )


def _found_nothing(asked: Asked) -> bool:
    return not asked.planned or bool(asked.label and not asked.label.routes)


def _wanted(asked: Asked) -> str | None:
    return next(iter(asked.label.routes), None) if asked.label else None


@dataclass(slots=True)
class _Group:
    members: list[Asked] = field(default_factory=list)
    square: float = 0.0


def _grouped(requests: Sequence[Asked]) -> list[list[Asked]]:
    """Each request joins the group whose sum of word vectors it is nearest to, or starts one."""
    by_terms: dict[tuple[str, ...], list[Asked]] = {}
    for asked in requests:
        text = gist(asked.query)
        by_terms.setdefault(tuple(sorted(set(terms(text) or words(text)))), []).append(asked)
    holders = Counter(term for own in by_terms for term in own)
    weight = {t: math.log(2 + len(by_terms) / n) * (_ONCE if n == 1 else 1) for t, n in holders.items()}
    groups: list[_Group] = []
    sums: dict[str, dict[int, float]] = {term: {} for term in holders}
    for own, members in by_terms.items():
        length = math.hypot(*map(weight.__getitem__, own))
        products: dict[int, float] = {}
        for term in own:
            for at, held in sums[term].items():
                products[at] = products.get(at, 0.0) + held * weight[term] / length
        cosine, at = max(((p / math.sqrt(groups[n].square), n) for n, p in products.items()), default=(0, 0))
        if cosine < _ALIKE:
            at = len(groups)
            groups.append(_Group())
        groups[at].members += members
        groups[at].square += 2 * products.get(at, 0.0) + 1
        for term in own:
            sums[term][at] = sums[term].get(at, 0.0) + weight[term] / length
    return [group.members for group in groups]


def _gap(members: list[Asked]) -> Gap:
    said = (dict.fromkeys(filter(terms, words(gist(asked.query)))) for asked in members)
    counts = Counter(word for own in said for word in own).most_common(_WORDS)
    return Gap(
        words=[word for word, count in counts if 2 * count > counts[0][1]],
        requests=len(members),
        callers=len({asked.caller for asked in members}),
        nearest=_commonest(asked.first for asked in members),
        wanted=_commonest(map(_wanted, members)),
        samples=_samples(members),
    )


def _commonest(routes: Iterable[str | None]) -> str | None:
    return next((route for route, _ in Counter(filter(None, routes)).most_common(1)), None)


def _samples(requests: Sequence[Asked]) -> list[Sample]:
    ids: dict[str, str] = {}
    for asked in requests:
        ids.setdefault(asked.query[:200], asked.id)
    return [Sample(id=id, query=query) for query, id in list(ids.items())[:_SAMPLES]]
