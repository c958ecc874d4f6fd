"""Routes that a request's structure points to, which its words alone may rank too low to be tried.

"Reopen acme/site#8" shares no word with the route that edits an issue.
"""

from collections.abc import Iterator, Sequence
from itertools import chain

from msgspec.structs import replace

from routebus.planning.drafts import Draft
from routebus.planning.job import PlanJob
from routebus.planning.placement.changes import could_set
from routebus.planning.placement.records import core
from routebus.planning.placement.resources import Family, Resource, family_of
from routebus.planning.placement.sheet import Sheet
from routebus.ranking.ranking import Ranked
from routebus.text.actions import SAME_VERB, Action
from routebus.text.lexicon import PEOPLE
from routebus.text.words import is_plural, stem, terms, words
from routebus_contracts.plans import ScoreComponent

_TOOLS, _MOST = 3, 5
# How far behind the best score a suggestion starts.
_BEHIND = 2.5


def with_suggested(job: PlanJob, first: Draft, candidates: Sequence[Ranked]) -> list[Ranked]:
    """All but the first candidate, best first, with the suggested routes raised or added."""
    said, floor = _Said(first.fit.sheet), round(first.ranked.score - _BEHIND, 4)
    tools = list({each.route.tool.key: each.route for each in reversed(candidates[:10])}.values())[::-1]
    order = {each.route: n for n, each in enumerate(candidates)}
    found = [
        (flaws, each.is_variant, order.get(each.route, len(order)), each.route.id, each.route)
        for route in tools[:_TOOLS]
        for each in _pointed_to(said, family_of(job.index, route))
        if each.grounded and (job.scope.allowed is None or job.scope.allowed(each.route))
        if (flaws := said.flaws(each)) <= 1
    ]
    listed = {each.route: each for each in candidates[1:]}
    for *_, route in sorted(set(found), key=lambda each: each[:-1])[:_MOST]:
        own = listed.get(route) or Ranked(route, 0.0, [])
        if route is not first.route and (own.score < floor or route not in listed):
            lift = ScoreComponent(kind="structure", value=round(floor - own.score, 4))
            listed[route] = replace(own, score=floor, components=list(chain(own.components, [lift])))
    return sorted(listed.values(), key=lambda each: -each.score)


def _pointed_to(said: "_Said", family: Family) -> Iterator[Resource]:
    sheet = said.sheet
    for clause in sheet.clauses[:3]:
        things = [m for m in sheet.mentions if clause.first <= m.first <= clause.last and m.role == "thing"]
        nouns = [
            word for m in things[:1] for at in range(m.first, m.last + 1) for word in sheet.stems(at)[-1:]
        ]
        if clause.verb is not None and not {"list", "read", "count"} & set(clause.asks):
            word = sheet.word(clause.verb)
            specific = clause.asks[:1] == ["other"] or (
                clause.asks in (["change"], []) and stem(word) in SAME_VERB
            )
            verbs = SAME_VERB.get(stem(word), (stem(word),))
            yield from (each for each in family.changing if specific and not each.leading.isdisjoint(verbs))
            settling = [*family.by_action[Action.UPDATE]]
            settling += (
                [r for r in family.by_action[Action.CREATE] if r.keys] if clause.asks == ["other"] else []
            )
            yield from (r for r in settling if r.changes and said.is_near(r) and could_set(r, word))
        reading = clause.mood in ("question", "fragment") or not {"list", "read", "count"}.isdisjoint(
            clause.asks
        )
        if clause.mood == "question":
            asked = {word for at in range(clause.first, clause.last + 1) for word in sheet.stems(at)}
            for each in filter(said.is_near, family.items):
                wanted = asked - each.naming
                if any(core(field.words) <= wanted for field in each.records.fields):
                    yield each
        elif clause.verb is not None and sheet.word(clause.verb) in ("make", "mark"):
            state = sheet.word(clause.last - (sheet.kind(clause.last) == "mark"))
            yield from (r for r in family.by_action[Action.UPDATE] if said.is_near(r) and could_set(r, state))
        elif clause.verb is not None and sheet.word(clause.verb) in ("add", "remove"):
            whole = [m for m in sheet.mentions if sheet.word(m.lead) in ("to", "from")]
            nouns += [
                word for m in whole[:1] for at in range(m.first, m.last + 1) for word in sheet.stems(at)[-1:]
            ]
            yield from (each for each in family.changing if _holds_members(each, nouns))
        if sheet.word(clause.first) in ("who", "who's"):
            nouns = sorted(PEOPLE)
        several = not things or any(
            is_plural(sheet.word(at)) for at in range(things[0].first, things[0].last + 1)
        )
        for noun in nouns if clause.mood not in ("background", "statement") else ():
            found = (each for each in family.by_subject.get(noun, ()) if each.changes != reading)
            yield from (each for each in found if each.changes or each.lists or not several)


def _holds_members(resource: Resource, nouns: Sequence[str]) -> bool:
    """Whether it changes who is in one of these things."""
    if all(key.heads.isdisjoint(nouns) for key in resource.keys):
        return False
    return not PEOPLE.isdisjoint(resource.subject[-1:]) or (
        resource.action is Action.UPDATE and stem("member") in terms(" ".join(resource.route.parameters))
    )


class _Said:
    """What a request names, roughly and without placing anything."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self._words = {word for at in sheet.positions for word in sheet.stems(at)}
        self._keyed = self._words & sheet.reads.family.keyed
        self._pair = any(value.kind == "pair" for value in sheet.worded.values.values())
        self._numbered = any(sheet.word(at).startswith("#") for at in sheet.positions)

    def is_near(self, resource: Resource) -> bool:
        return self.flaws(resource) <= 1

    def flaws(self, resource: Resource) -> float:
        """Keys that nothing in the request names, and names with no key."""
        keys, strays = resource.keys, self._keyed.difference(resource.subject)
        flaws = float(self._pair and len(keys) < 2)
        for key in keys:
            strays -= key.heads
            if self._words.isdisjoint(key.heads) and not (
                (self._pair and key in resource.adjacent_keys)
                or (self._numbered and words(key.slot.name)[-1:] in (["index"], ["number"]))
            ):
                flaws += 0.75
        return flaws + 0.25 * len(strays)
