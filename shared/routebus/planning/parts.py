"""The things that a request asks for, each with its tokens, its candidates and the best of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from routebus.planning.drafts import Draft, draft
from routebus.planning.fitting import WIDTH, best_fit, is_sure
from routebus.planning.job import PlanJob
from routebus.planning.placement.inheritance import PRONOUNS, known_from
from routebus.planning.placement.resources import HOLE
from routebus.planning.placement.sheet import Known, Sheet
from routebus.planning.placement.verbs import DETAILING
from routebus.planning.projection import project, words_said
from routebus.planning.vocabulary import vocabulary
from routebus.ranking.ranking import ClauseRanking, Ranked, Ranking
from routebus.text.actions import Action
from routebus_contracts.analysis import Clause

# Two endpoints can both take an `id` and mean different things by it.
_UNSHARED = frozenset(("id", "ids", "name", "key", "index", "number", "query", "q", "body", "text", "title"))
# The confidence that a clause needs to be a call of its own when it gives no value.
_TELLING = 0.6
_BACK = frozenset(("it", "its", "there", "them", "their", "same"))
_REMARKS = ("comment", "note")
_SPEAKERS = frozenset(("i", "i'm", "i'd", "i'll", "i've", "we", "we're"))
_EXPLAINING = ("background", "statement")
_READING = frozenset(("list", "read", "count"))


@dataclass(slots=True)
class Part:
    """`best` is the call that fits best, and `chosen` the decision backend's choice, if it made one."""

    positions: Sequence[int]
    candidates: list[Ranked]
    best: Draft | None = None
    chosen: list[Ranked] = field(default_factory=list)


def fitted(
    job: PlanJob, positions: Sequence[int], candidates: Sequence[Ranked], known: Sequence[Known] = ()
) -> Part:
    best = best_fit(job, positions, candidates, known)
    route = best.route
    return Part(positions, [best.ranked, *[each for each in candidates if each.route is not route]], best)


def spoken_parts(job: PlanJob, ranking: Ranking, whole: Part) -> list[Part]:
    """A part for each clause that needs a call of its own. Any other clause is detail of its neighbour."""
    assert whole.best
    grounded = whole.best.fit.sheet.resource.grounded
    asking = [c for c in ranking.clauses if _has_route(c, ranking) or (grounded and _orders_change(c))]
    if len(asking) < 2:
        return _with_companion(job, whole, 0)
    asking = asking[: 2 * job.request.max_calls + 2]
    if _is_one_at_most(job, asking):
        return [whole]
    cuts = [0, *(each.clause.first for each in asking[1:]), job.worded.sentence.size]
    parts: list[Part] = []
    for n, clause in enumerate(asking):
        positions = range(cuts[n], cuts[n + 1])
        part = None if clause.clause.mood in _EXPLAINING else _clause_part(job, clause, positions, parts)
        own = part if part and _stands_alone(part, clause, ranking) else None
        if parts and (both := _merged(job, parts, positions, own)):
            parts[-1] = both
        elif part and (own or (_orders_change(clause) and clause.clause.mood == "order")):
            parts += _with_companion(job, part, len(parts), _known(parts))
        else:
            cuts[n + 1] = cuts[n]
    if is_sure(whole.best) and not (
        len(parts) > 1 and all(part.best and is_sure(part.best) for part in parts)
    ):
        return [whole]
    if len(parts) < 2:
        return parts if parts and parts[0].best and is_sure(parts[0].best) else [whole]
    return _completed(job, parts) if job.request.max_calls > 1 else _only_one(job, whole, parts)


def _is_one_at_most(job: PlanJob, asking: Sequence[ClauseRanking]) -> bool:
    """Whether one clause at most could be a call, and not a sure one. The whole then stays one part."""
    own = [each for each in asking if each.clause.mood not in _EXPLAINING]
    resources = (job.resource(each.route) for clause in own for each in clause.candidates[:1])
    return len(own) < 2 and not any(each.grounded or each.changes for each in resources)


def _stands_alone(part: Part, clause: ClauseRanking, ranking: Ranking) -> bool:
    """Words that only explain the request match some route too, but neither ask for it nor fill it in."""
    made, own = part.best, clause.clause
    if not made or made.fit.objection:
        return False
    sheet = made.fit.sheet
    details = own.first > 0 and own.verb is not None and sheet.word(own.verb) in DETAILING
    if sheet.resource.grounded:
        if details and not (sheet.resource.changes and is_sure(made)):
            return False
        if own.first > 0 and not _says_what(made, own):
            return False
        return is_sure(made) or (_has_route(clause, ranking) and made.fit.is_named)
    lacks = bool(made.binding.missing(made.route))
    stated = any(at not in sheet.weak for at in sheet.said_at.values())
    if details or _gives_a_reason(sheet, own, ranking):
        return _has_route(clause, ranking) and stated and not lacks
    idle = lacks and not _refers_back(made)
    return _has_route(clause, ranking) and (stated or (clause.confidence >= _TELLING and not idle))


def _says_what(made: Draft, own: Clause) -> bool:
    """A further call needs its own verb or noun: "same for 13" and "leave it open" have neither."""
    sheet = made.fit.sheet
    resource, said = sheet.resource, {word for at in made.positions for word in sheet.stems(at)}
    if not resource.changes:
        acts = (
            own.verb is not None
            and sheet.word(own.verb + 1) in ("it", "them")
            and _READING.isdisjoint(own.asks)
        )
        return not acts and (sheet.answers or not said.isdisjoint(resource.naming | resource.returns))
    return resource.action is not Action.CREATE or not said.isdisjoint(
        {*resource.subject[-1:], *resource.verbs} - {"create"}
    )


def _gives_a_reason(sheet: Sheet, own: Clause, ranking: Ranking) -> bool:
    """A wish beside a request is its reason, and "can you show it" asks for nothing new."""
    words = sheet.worded.sentence.lowers

    def wishes(clause: Clause) -> bool:
        return not _SPEAKERS.isdisjoint(words[clause.first : clause.verb or clause.first + 2])

    asked = any(
        each.clause.mood in ("order", "question") and not wishes(each.clause) for each in ranking.clauses
    )
    points = (
        own.verb is not None
        and words[own.verb + 1] in ("it", "them", "me", "a")
        and words[own.verb + 2] in ("list", "for", "and", "?", ".", "")
    )
    return (wishes(own) and asked) or (points and not own.asks)


def _only_one(job: PlanJob, whole: Part, parts: list[Part]) -> list[Part]:
    """With one call allowed, it is the best route's, and the other parts are left over."""
    assert whole.best
    own = next((part for part in parts if part.best and part.best.route is whole.best.route), None)
    own = own or (parts[0] if whole.best.fit.sheet.resource.grounded else whole)
    return [own, *(part for part in parts if part is not own)] if own is not whole else [whole]


def _has_route(clause: ClauseRanking, ranking: Ranking) -> bool:
    return bool(clause.candidates) and clause.confidence >= ranking.threshold


def _orders_change(clause: ClauseRanking) -> bool:
    own = clause.clause
    return (
        own.mood in ("order", "fragment")
        and own.verb is not None
        and not own.negated
        and _READING.isdisjoint(own.asks)
    )


def _known(parts: Sequence[Part]) -> list[Known]:
    """The nearest call's things first."""
    drafts = [(n, part.best) for n, part in enumerate(parts) if part.best]
    return [each for n, made in reversed(drafts) for each in known_from(made.fit.sheet, n)]


def _clause_part(job: PlanJob, clause: ClauseRanking, positions: range, earlier: list[Part]) -> Part | None:
    candidates = list(clause.candidates)
    if earlier and (before := earlier[-1].best) and before.fit.sheet.resource.grounded:
        candidates = _beside(job, before, positions, candidates)
    return fitted(job, positions, candidates, _known(earlier)) if candidates else None


def _beside(job: PlanJob, before: Draft, positions: Sequence[int], candidates: list[Ranked]) -> list[Ranked]:
    """ "And close it" names no thing, so the routes for the last call's thing that have its words lead."""
    resource, sentence = before.fit.sheet.resource, job.worded.sentence
    said = {word for at in positions for word in sentence.tokens[at].stems}
    if resource.action is Action.CREATE and not resource.target:
        stems = [
            (*resource.segments, HOLE),
            resource.segments[: resource.keys[-1].at + 1] if resource.keys else ("",),
        ]
    else:
        stems = [resource.segments[: resource.keys[-1].at + 1] if resource.keys else ("",)]
    family = before.fit.sheet.reads.family.resources.values()
    near = [
        r
        for r in family
        if any(r.segments[: len(s)] == s and len(r.segments) <= len(s) + 2 for s in stems)
        and resource.segments
    ]
    near = [
        r
        for r in near
        if (r.segments in stems or not said.isdisjoint(r.verbs | set(r.subject))) and not r.is_variant
    ]
    scores = {each.route: each for each in candidates}
    top = candidates[0].score if candidates else 0.0
    lifted = [
        replace(scores.get(r.route) or Ranked(r.route, top, []), score=top)
        for r in sorted(
            near,
            key=lambda r: (-scores[r.route].score if r.route in scores else 0, len(r.segments), r.route.id),
        )
        if job.scope.allowed is None or job.scope.allowed(r.route)
    ][: WIDTH // 3]
    refers = any(
        sentence.lowers[at] in PRONOUNS for at in positions
    ) or not said & before.fit.sheet.reads.family.keyed - said & {*sentence.tokens[positions[0]].stems}
    rest = [each for each in candidates if all(each.route is not other.route for other in lifted)]
    return (
        lifted + rest
        if refers or not candidates
        else candidates[:1]
        + [e for e in lifted if e.route is not candidates[0].route]
        + [e for e in rest if e is not candidates[0]]
    )


def _merged(job: PlanJob, parts: list[Part], positions: range, own: Part | None) -> Part | None:
    """One call for two clauses, when the second adds to it: "create it and assign it", "stars and forks".

    A clause with no call of its `own` is joined in any case, and shows as left over if it adds nothing.
    """
    earlier = parts[-1].best
    assert earlier
    joined = [*parts[-1].positions, *positions]
    both = draft(job, earlier.ranked, joined, earlier.selection, known=_known(parts[:-1]))
    part = Part(joined, parts[-1].candidates, both)
    if own is None or own.best is None:
        return part
    if any(
        both.binding.values.get(name) != value
        for name, value in earlier.binding.values.items()
        if not isinstance(value, dict)
    ):
        return None
    if earlier.fit.sheet.resource.changes and earlier.fit.sheet.resource.grounded:
        return part if both.fit.loose <= earlier.fit.loose and not both.fit.objection else None
    alone = draft(job, earlier.ranked, positions, earlier.selection, advised=False)
    if any(both.binding.values.get(name) != value for name, value in alone.binding.values.items()):
        return None
    same = earlier.route is own.best.route and both.fit.sheet.select == earlier.fit.sheet.select
    return part if same or _only_names_fields(job, both, own.best) else None


def _only_names_fields(job: PlanJob, both: Draft, later: Draft) -> bool:
    if not both.projection.needs or job.writes(both.route) or _refers_back(later):
        return False
    said = words_said(job, later.positions, [both.fit.sheet], vocabulary(both.route))
    return bool(said) and said.keys() <= {word for need in both.projection.needs for word in need.words}


def _refers_back(made: Draft) -> bool:
    return any(made.fit.sheet.word(at) in _BACK for at in made.positions)


def _with_companion(job: PlanJob, part: Part, number: int, known: Sequence[Known] = ()) -> list[Part]:
    """ "Close it with the comment X" is two calls, if a comment is a thing that is made under it."""
    made = part.best
    if not made or not made.fit.unplaced or made.fit.objection or not made.fit.sheet.resource.changes:
        return [part]
    sheet, sentence = made.fit.sheet, job.worded.sentence
    left = [sentence.positions(each.start, each.end) for each in made.fit.unplaced]
    mention = job.worded.mention_at.get(left[0][0])
    if not mention or sentence.lowers[mention.lead] not in ("with", "and", "saying") or mention.negated:
        return [part]
    tail = range(mention.lead, left[-1][-1] + 1)
    head = draft(
        job, made.ranked, [at for at in part.positions if at not in tail], made.selection, known=known
    )
    nouns = {word for at in range(mention.first, mention.last + 1) for word in sentence.tokens[at].stems}
    nouns = set(_REMARKS) if sentence.lowers[mention.lead] == "saying" else nouns
    children = [
        Ranked(each.route, made.ranked.score, [])
        for noun in sorted(nouns)
        for each in sheet.reads.family.by_subject.get(noun, ())
        if each.action is Action.CREATE
        and each.keys
        and (job.scope.allowed is None or job.scope.allowed(each.route))
    ]
    if not (children and head.fit.is_clean):
        return [part]
    second = best_fit(job, tail, children, known_from(head.fit.sheet, number), implied=True)
    if not (second.fit.is_clean and second.fit.sheet.spent) or second.binding.missing(second.route):
        return [part]
    return [Part(head.positions, part.candidates, head), Part(tail, [second.ranked], second)]


def _completed(job: PlanJob, parts: list[Part]) -> list[Part]:
    """A place that is named last is that of the earlier calls too: "close 3 and reopen 4 in acme/site"."""
    for n, part in enumerate(parts):
        if part.best and part.best.binding.missing(part.best.route) and part.best.fit.sheet.resource.keys:
            later = [each for each in _known(parts[n + 1 :]) if not (each.lookup or each.acted_on)]
            if later:
                parts[n] = fitted(job, part.positions, part.candidates, _known(parts[:n]) + later)
    return parts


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


def share_arguments(job: PlanJob, made: Draft, others: Sequence[Draft]) -> None:
    """Fill required arguments that another part states under the same name.

    A write takes them only from an earlier part, and only when it refers back.
    """
    route, binding, start = made.route, made.binding, made.positions[0]
    donors = [other for other in others if other.route.tool is route.tool and other.route is not route]
    if job.writes(route):
        donors = [other for other in donors if _refers_back(made) and other.positions[0] < start]
    donors.sort(key=lambda other: (other.positions[0] > start, abs(other.positions[0] - start)))
    before, keyed = len(binding.values), {key.slot.name for key in made.fit.sheet.resource.keys}
    for name in binding.missing(route):
        donor = next((other.binding for other in donors if name in other.binding.values), None)
        if (
            donor
            and name.lower() not in _UNSHARED
            and name not in keyed
            and route.accepts(name, donor.values[name])
        ):
            binding.put(name, donor.values[name], donor.sources[name])
    if len(binding.values) > before:
        made.projection = project(job, made.fit.sheet)
