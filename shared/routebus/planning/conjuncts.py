"""One clause that asks for several reads: "the time in Tokyo and Paris", "the branches and tags of a/b".

Each read is drafted from the request with the other conjuncts blanked out, so spans keep their positions.
"""

import copy
import re
from collections.abc import Iterable, Sequence

import msgspec

from routebus.planning.drafts import Draft, draft
from routebus.planning.job import Job, Span
from routebus.planning.vocabulary import terms_of, vocabulary
from routebus.ranking.ranking import Ranked

_JOIN = r"(?:,? and |, )"
_JOINER = re.compile(_JOIN)
_PLURALS = re.compile(rf"\b[a-z]+s(?:{_JOIN}(?:[a-z]+ )?[a-z]+s\b){{1,8}}")
_ITEM = re.compile(rf"(?:^|{_JOIN})((?:[a-z]+ )??[a-z]+s)(?=$|{_JOIN})")
# "Romeo and Juliet" is one thing to search for.
_FREE_TEXT = frozenset(("q", "query", "search", "keyword", "keywords", "text", "title"))


def conjuncts(job: Job, lead: Draft, candidates: Sequence[Ranked]) -> list[Draft]:
    """The reads in spoken order, or `lead` alone. A write is never multiplied on a guess."""
    if not _JOINER.search(job.request.query, *lead.span) or job.writes(lead.route):
        return [lead]
    return _resources(job, lead, candidates) or _values(job, lead)


def _values(job: Job, lead: Draft) -> list[Draft]:
    """The same route for each value that can stand exactly where its neighbour did."""
    text = job.request.query[slice(*lead.span)]
    if "between" in text or " and " not in text:  # a range, or "Paris, Texas"
        return [lead]
    first = _walk(job, lead, forwards=False)[-1]
    found = _walk(job, first, forwards=True)
    return found if any(made.binding.values == lead.binding.values for made in found) else [lead]


def _walk(job: Job, lead: Draft, *, forwards: bool) -> list[Draft]:
    found, made = [lead], lead
    for _ in range(job.request.max_calls + 1):
        if not (gap := _value_and_joiner(job, made, forwards)):
            break
        job = _without(job, [gap])
        made = draft(job, lead.ranked, lead.span, lead.selection)
        adjoins = any(start == gap[1] if forwards else end == gap[0] for start, end in _read(made))
        if not adjoins or made.binding.values.keys() != lead.binding.values.keys():
            break
        if all(made.binding.values != other.binding.values for other in found):
            found.append(made)
    return found


def _value_and_joiner(job: Job, made: Draft, forwards: bool) -> Span | None:
    """A value with the joiner after or before it, if no other argument is on the joiner's far side."""
    query, read = job.request.query, _read(made)
    ends_at, starts_at = {end: start for start, end in read}, dict(read)
    for joiner in _JOINER.finditer(query, *made.span):
        before, after = ends_at.get(joiner.start()), starts_at.get(joiner.end())
        # The whole word goes, since `owner/repo` holds two values.
        if forwards and before is not None and after is None:
            return query.rfind(" ", 0, before) + 1, joiner.end()
        if not forwards and after is not None and before is None:
            return joiner.start(), f"{query} ".replace(",", " ").index(" ", after)
    return None


def _read(made: Draft) -> list[Span]:
    return [
        (source.start, source.end)
        for name, source in made.binding.sources.items()
        if source.start is not None and source.end is not None and name.lower() not in _FREE_TEXT
    ]


def _resources(job: Job, lead: Draft, candidates: Sequence[Ranked]) -> list[Draft]:
    """A route of the lead's tool for each plural of a series, if the lead is one or lacks a value."""
    series = _PLURALS.search(job.request.query, *lead.span)
    if series is None:
        return []
    items = [(series.start() + m.start(1), series.start() + m.end(1)) for m in _ITEM.finditer(series[0])]
    nouns = [set(terms_of(job.request.query[start:end])[-1:]) for start, end in items]
    every, missing = set[str]().union(*nouns), set(lead.binding.missing(lead.route))
    reads = [c for c in candidates if c.route.tool is lead.route.tool and not job.writes(c.route)]
    found = []
    for (start, end), noun in zip(items, nouns, strict=True):
        for ranked in (c for c in reads if noun and every & vocabulary(c.route).own == noun):
            alone = _without(job, [(series.start(), start), (end, series.end())])
            made = draft(alone, ranked, lead.span, lead.selection)
            if set(made.binding.missing(made.route)) <= missing:
                found.append(made)
                break
    routes = {made.route for made in found}
    if not (len(routes) == len(found) > 1 and (lead.route in routes or missing)):
        return []
    if len(found) < len(items) and job.request.max_calls > 1:
        job.warn(f"no route matches part of the series at characters {series.start()} to {series.end()}")
    return found


def _without(job: Job, spans: Iterable[Span]) -> Job:
    query, other = job.request.query, copy.copy(job)
    for start, end in spans:
        query = query[:start] + " " * (end - start) + query[end:]
    other.request = msgspec.structs.replace(job.request, query=query)
    return other
