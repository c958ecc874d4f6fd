"""The things that a request asks for, each with its stretch of text and its candidates."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from routebus.planning.binding import bind
from routebus.planning.drafts import Draft, draft
from routebus.planning.job import Job, Span
from routebus.planning.projection import project, words_said
from routebus.planning.vocabulary import terms_of, vocabulary
from routebus.ranking.ranking import ClauseRanking, Ranked, Ranking

SEVERAL = "the request seems to ask for several things; raise max_calls to plan them all"

_BACK_REFERENCE = re.compile(r"\b(?:it|its|there|them|their|same)\b", re.IGNORECASE)
# Two endpoints can both take an `id` and mean different things by it.
_UNSHARED = frozenset(("id", "ids", "name", "key", "index", "number", "query", "q", "body", "text", "title"))


@dataclass(slots=True)
class Part:
    """`chosen` is the decision backend's choice for this part, if it made one."""

    span: Span
    candidates: list[Ranked]
    chosen: list[Ranked] = field(default_factory=list)


def spoken_parts(job: Job, ranking: Ranking) -> list[Part]:
    """A part for each clause that has a route of its own. Any other clause is detail of its neighbour."""
    clauses = [c for c in ranking.clauses if _has_route(c, ranking)]
    if len(ranking.clauses) < 2 or not clauses:
        return []
    cuts = [0, *(job.worded.tokens[clause.clause.first][0] for clause in clauses[1:]), job.whole[1]]
    return [Part((cuts[n], cuts[n + 1]), list(clause.candidates)) for n, clause in enumerate(clauses)]


def report_unplanned(job: Job, ranking: Ranking, drafts: Sequence[Draft]) -> None:
    """Name each clause that has no route and adds nothing to a call, by position: its text may be secret."""
    if not drafts or len(ranking.clauses) < 2 or job.request.max_calls == 1:
        return
    read = [s.start for made in drafts for s in made.binding.sources.values() if s.start is not None]
    named = {word for made in drafts for need in made.projection.needs for word in need.words}
    for clause in ranking.clauses:
        first, last = job.worded.span(clause.clause.first, clause.clause.last)
        text = job.request.query[first:last]
        used = any(first <= start < last for start in read)
        if not (_has_route(clause, ranking) or used or named & set(terms_of(text))):
            job.warn(f"no route matches the clause at characters {first} to {last}")


def _has_route(clause: ClauseRanking, ranking: Ranking) -> bool:
    return bool(clause.candidates) and clause.confidence >= ranking.threshold


def assign(chosen: Sequence[Ranked], parts: Sequence[Part]) -> None:
    """Give each of the backend's choices to the part that ranks it best."""
    for choice in chosen:
        fits = [
            (position, bool(part.chosen), n)
            for n, part in enumerate(parts)
            for position, ranked in enumerate(part.candidates)
            if ranked.route is choice.route
        ]
        parts[min(fits)[2] if fits else 0].chosen.append(choice)


def merged(job: Job, earlier: Draft, later: Draft) -> Draft | None:
    """One call for two parts, when the second asks for more of the same: "stars and forks of acme/site"."""
    same = earlier.route is later.route
    if not same and (not earlier.projection.needs or job.writes(earlier.route)):
        return None
    span = earlier.span[0], later.span[1]
    both = draft(job, earlier.ranked, span, earlier.selection)
    stated = [earlier.binding, bind(job, earlier.route, later.span, advised=False)]
    if any(both.binding.values.get(n) != value for each in stated for n, value in each.values.items()):
        return None
    return both if same or _only_names_fields(job, both, later) else None


def _only_names_fields(job: Job, both: Draft, later: Draft) -> bool:
    if later.selection == "decision_backend" or _BACK_REFERENCE.search(job.request.query, *later.span):
        return False
    said = words_said(job, later.span, [both.binding], vocabulary(both.route))
    return bool(said) and said.keys() <= {word for need in both.projection.needs for word in need.words}


def share_arguments(job: Job, made: Draft, others: Sequence[Draft]) -> None:
    """Fill required arguments that another part states: "read acme/site and list its issues".

    A write takes them only from an earlier part, and only when it refers back.
    """
    route, binding = made.route, made.binding
    donors = [other for other in others if other.route.tool is route.tool and other.route is not route]
    if job.writes(route):
        refers = _BACK_REFERENCE.search(job.request.query, *made.span)
        donors = [other for other in donors if refers and other.span[0] < made.span[0]]
    donors.sort(key=lambda other: (other.span[0] > made.span[0], abs(other.span[0] - made.span[0])))
    before = len(binding.values)
    for name in binding.missing(route):
        donor = next((other.binding for other in donors if name in other.binding.values), None)
        if donor and name.lower() not in _UNSHARED and route.accepts(name, donor.values[name]):
            binding.put(name, donor.values[name], donor.sources[name])
    if len(binding.values) > before:
        made.projection = project(job, route, made.span, binding)
