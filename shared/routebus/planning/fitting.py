"""Ranking by fit: of the routes that the words suggest, the one that leaves least of the request over."""

from collections.abc import Sequence
from itertools import chain

from msgspec.structs import replace

from routebus.planning.conjuncts import conjuncts
from routebus.planning.drafts import Draft, draft
from routebus.planning.job import PlanJob
from routebus.planning.placement.afterthoughts import reconsider
from routebus.planning.placement.sheet import Known
from routebus.planning.suggestions import with_suggested
from routebus.ranking.ranking import Ranked
from routebus.text.actions import Action
from routebus.text.words import stem, stems
from routebus_contracts.plans import ScoreComponent

WIDTH = 30
"""How many of the ranking's routes may be tried."""

SURE = 0.8
"""The confidence of a route that is named, and serves every word."""

# What each flaw costs, in the units of a ranking's score.
_LEFTOVER, _MISSING, _UNSAID, _DOUBT, _UNASKED = 5.0, 2.0, 2.5, 1.0, 12.0
_RIVALRY = 4.0
_MOST_TRIED = 16


def merit(job: PlanJob, made: Draft) -> float:
    fit = made.fit
    missing = min(len(made.binding.missing(made.route)), 2)
    unserved = any(each.kind == "action" for each in fit.unplaced)
    # What is left over beside a missing value is likely that value: one flaw, not two.
    loose = max(min(fit.loose, 3) - 0.5 * missing, 0.5 * bool(fit.loose))
    cost = _LEFTOVER * loose + _MISSING * missing + _DOUBT * fit.sheet.doubt
    cost += _UNSAID * (not fit.is_named) + _UNASKED * bool(fit.objection) + _LEFTOVER * unserved
    return round(made.ranked.score - cost, 4)


def is_sure(made: Draft) -> bool:
    fit = made.fit
    return fit.sheet.resource.grounded and fit.is_clean and fit.is_named and fit.sheet.doubt <= 1.5


def best_fit(
    job: PlanJob,
    positions: Sequence[int],
    candidates: Sequence[Ranked],
    known: Sequence[Known] = (),
    *,
    implied: bool = False,
) -> Draft:
    """A flaw only costs, so the search ends at the first route whose score is below the best merit."""
    first = draft(job, candidates[0], positions, "deterministic", known=known, implied=implied)
    if not first.fit.sheet.resource.grounded or candidates[0].route.id in job.intent.preferred_endpoints:
        return first
    if _is_settled(job, first, candidates):
        return first
    tried = [(merit(job, first), first)]
    best = tried[0]
    for ranked in (
        candidates[1:WIDTH]
        if implied or (is_sure(first) and not first.binding.missing(first.route))
        else with_suggested(job, first, candidates[:WIDTH])
    ):
        if ranked.score <= best[0] - _RIVALRY * _is_guessed_write(best[1]) or len(tried) == _MOST_TRIED:
            break
        if job.resource(ranked.route).grounded and _could_serve(job, ranked, first):
            made = draft(job, ranked, positions, "deterministic", known=known, implied=implied)
            tried.append((merit(job, made), made))
            if tried[-1][0] > best[0] and _may_displace(made, first):
                best = tried[-1]
    value, made = best
    rivals = [
        other
        for each, other in tried
        if other is not made and each >= value - _RIVALRY and _is_rival(made, other)
    ]
    if _is_guessed_write(made) and rivals:
        made.fit.objection = (
            f"the request does not say what kind of thing it names, and fits both {made.route.id} and "
            f"{rivals[0].route.id}; name the kind"
        )
    reconsider(made.fit)
    if made is not first:
        # Its explanation must still add up to its score, which now leads the list.
        lift = ScoreComponent(kind="fit", value=round(first.ranked.score - made.ranked.score, 4))
        made.ranked = replace(
            made.ranked, score=first.ranked.score, components=list(chain(made.ranked.components, [lift]))
        )
    return made


def _is_settled(job: PlanJob, first: Draft, candidates: Sequence[Ranked]) -> bool:
    """Nothing betters a write that is only wondered about, or a route that serves a whole series."""
    if first.fit.objection:
        return any(clause.mood == "wonder" for clause in first.fit.sheet.clauses)
    series = conjuncts(job, first, candidates) if first.fit.loose else []
    return len(series) > 1 and all(each.fit.is_clean for each in series)


def _could_serve(job: PlanJob, ranked: Ranked, first: Draft) -> bool:
    """Cheaply: a question is not for a write, nor an order to change for a read."""
    resource, clauses = job.resource(ranked.route), first.fit.sheet.clauses
    reading = all(
        c.mood in ("question", "background", "statement")
        or (c.asks and set(c.asks) <= {"list", "read", "count"})
        for c in clauses
    )
    changing = any(
        c.mood == "order" and c.asks and set(c.asks).isdisjoint(("list", "read", "count"))
        for c in clauses[:1]
    )
    return not (resource.changes and reading) and not (resource.reads and changing)


def _may_displace(made: Draft, first: Draft) -> bool:
    """A route that the request does not name is no better for having nothing against it."""
    fit, other, unserved = made.fit, first.fit, _is_unserved(first)
    lacks, lacked = (len(each.binding.missing(each.route)) for each in (made, first))
    if fit.objection or len(fit.sheet.weak - fit.sheet.free) > 1 or lacks > lacked + unserved:
        return False
    if fit.loose and not (fit.unplaced or lacks) and (other.unplaced or other.objection):
        return False  # it would run only for being held less strictly
    # A route that is for merging is not bettered by one that has "merge" among its options.
    ordered = {stem(other.sheet.word(at)) for at in other.sheet.served} & other.sheet.resource.leading
    named = [ordered.intersection(stems(each.route.endpoint.name)) for each in (first, made)]
    if (
        not other.objection
        and other.sheet.resource.action is Action.OTHER
        and (ordered - fit.sheet.resource.verbs or named[0] - named[1])
    ):
        return False
    naming = other.sheet.resource.naming
    if not other.objection and any(not naming.isdisjoint(fit.sheet.stems(at)) for at in fit.sheet.weak):
        return False
    if other.is_named and not unserved:
        return is_sure(made) if other.is_clean else fit.is_named and 2 * fit.loose <= other.loose
    return fit.is_named or (
        fit.is_clean and not (lacks or fit.sheet.resource.changes or (other.is_named and not other.objection))
    )


def _is_unserved(made: Draft) -> bool:
    return bool(made.fit.objection) or any(each.kind == "action" for each in made.fit.unplaced)


def _is_guessed_write(made: Draft) -> bool:
    sheet, resource = made.fit.sheet, made.fit.sheet.resource
    nouns = {*resource.subject, *(head for key in resource.keys[-1:] for head in key.heads)}
    # In `/reports/generate`, the last segment is only the verb.
    verbal = not resource.keys and nouns <= {stem(sheet.word(at)) for at in sheet.served}
    if verbal:
        nouns = set(stems(" ".join(resource.segments[-2:-1])))
    unsaid = (
        (resource.action is Action.DELETE or (verbal and bool(nouns)))
        and bool(resource.segments)
        and all(nouns.isdisjoint(sheet.stems(at)) for at in sheet.positions)
    )
    return (sheet.guessed or unsaid) and resource.changes and made.fit.is_clean


def _is_rival(made: Draft, other: Draft) -> bool:
    one, two = made.fit.sheet.resource, other.fit.sheet.resource
    kinds = [each.keys[-1].heads if each.keys else each.segments[-2:-1] for each in (one, two)]
    differs = (
        one.subject != two.subject
        or kinds[0] != kinds[1]
        or (Action.DELETE in (one.action, two.action) and one.action != two.action)
    )
    return (
        differs
        and two.changes
        and other.fit.is_clean
        and (other.fit.is_named or not made.fit.is_named)
        and not other.binding.missing(other.route)
    )
