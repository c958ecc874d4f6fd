"""Placing some tokens of a request on one route. The surer readings go first, and keep their tokens."""

from dataclasses import dataclass

from routebus.planning.placement.changes import (
    keep_the_rest,
    name_new_thing,
    reserve_key,
    set_by_labels,
    set_by_verbs,
)
from routebus.planning.placement.conditions import place_condition
from routebus.planning.placement.criteria import Narrowing
from routebus.planning.placement.identity import identify, identify_places, identify_rest
from routebus.planning.placement.leftovers import Accounting, Leftover, spans
from routebus.planning.placement.ordering import order
from routebus.planning.placement.records import core
from routebus.planning.placement.sheet import Sheet
from routebus.planning.placement.stated import read_stated
from routebus.planning.placement.verbs import mark_served, object_of, objection, says_subject
from routebus.reading.clauses import counting
from routebus.text.actions import Action
from routebus.text.words import stem_set, stems, words
from routebus_contracts.plans import ArgumentSource, Unplaced

_PAGING = stem_set("cursor page offset token")


@dataclass(slots=True)
class Fit:
    """`unplaced` holds the call back. `loose` counts all that is left over, which tells routes apart.

    With an `objection`, the route is a write that was not asked for, and the call is not even shown.
    """

    sheet: Sheet
    unplaced: list[Unplaced]
    loose: float
    objection: str | None
    says_subject: bool

    @property
    def is_named(self) -> bool:
        """By its thing, by a field of its answer, or by a word that sets one of its values."""
        sheet = self.sheet
        chosen = sheet.resource.changes and any(slot.options for slot in sheet.filled) and not self.loose
        return (
            self.says_subject
            or (sheet.answers and not sheet.weak - sheet.free)
            or bool(sheet.spent & sheet.served)
            or chosen
        )

    @property
    def is_clean(self) -> bool:
        return not (self.loose or self.objection)


def place(sheet: Sheet, *, vouched: bool, pinned: bool) -> Fit:
    resource = sheet.resource
    narrowing = None
    if resource.grounded:
        identify(sheet)
        if resource.changes:
            reserve_key(sheet)
            set_by_verbs(sheet)
            name_new_thing(sheet)
        elif resource.lists:
            narrowing = _narrowing(sheet)
            order(narrowing)
            narrowing.apply(labelled=False)
        identify_places(sheet)
    if resource.form.slots:
        read_stated(sheet)
    if resource.grounded:
        _place_the_rest(sheet, narrowing)
    _drop_incomplete(sheet)
    # A look-up may need the keys before its own.
    keyed = {key.slot.path: n for n, key in enumerate(resource.keys)}
    sheet.binding.lookups.sort(key=lambda lookup: keyed.get(tuple(lookup.argument), len(keyed)))
    mark_served(sheet)
    return _judged(sheet, vouched, pinned)


def _narrowing(sheet: Sheet) -> Narrowing:
    found = list(sheet.find([sheet.resource.subject])) if sheet.resource.subject else []
    found = found or [
        (m.last, m.last)
        for m in sheet.mentions
        if set(sheet.stems(m.last)[-1:]) & sheet.resource.own and m.last in sheet.free and m.role == "thing"
    ]
    noun = next((each for each in found if sheet.role(each[1]) == "thing"), found[0] if found else None)
    while (
        noun
        and (*sheet.stems(noun[1])[-1:], *sheet.stems(noun[1] + 1)[:1]) in sheet.resource.pairs
        and noun[1] + 1 in sheet.free
    ):
        noun = noun[0], noun[1] + 1
    scope = [at for at in sheet.positions if sheet.role(at) not in ("aside", "condition")]
    return Narrowing(sheet, sheet.resource, scope, noun)


def _place_the_rest(sheet: Sheet, narrowing: Narrowing | None) -> None:
    resource = sheet.resource
    if resource.changes:
        set_by_labels(sheet)
    elif narrowing:
        narrowing.apply()
    identify_rest(sheet)
    if resource.changes:
        keep_the_rest(sheet)
        place_condition(sheet)
    else:
        _count(sheet, narrowing)
    if narrowing:
        narrowing.guess()
        _whole_list(sheet, narrowing)


def _count(sheet: Sheet, narrowing: Narrowing | None) -> None:
    """By counting a list of the very things, or by a field that holds their number."""
    for clause in (each for each in sheet.clauses if "count" in each.asks):
        tokens = counting(sheet.worded.sentence, clause.first, clause.last)
        after = sheet.worded.mention_at.get(tokens[-1] + 1)
        counted = (
            after
            if (after and sheet.word(tokens[-1] + 1) not in ("of", "for", "in"))
            or sheet.word(tokens[0] - 1) in ("a", "the", "")
            else None
        )
        counted = counted or sheet.worded.mention_at.get(tokens[0])
        run = [at for at in range(counted.first, counted.last + 1) if at not in tokens] if counted else []
        if narrowing and narrowing.noun:
            if narrowing.noun[0] in run or not run:
                sheet.select.count = True
                sheet.take(tokens[0], tokens[-1])
        elif not sheet.resource.lists:
            said = {word for at in run for word in sheet.stems(at)}
            fields = sheet.resource.records.fields
            if any(f.kind == "number" and core(f.words) == said for f in fields) or not fields:
                sheet.answers = True
                for at in (*tokens, *(run if fields else ())):
                    sheet.take(at, spent=False)


def _whole_list(sheet: Sheet, narrowing: Narrowing) -> None:
    resource, select, unsaid = sheet.resource, sheet.select, ArgumentSource(origin="request")
    noun = sheet.stems(narrowing.noun[0]) if narrowing.noun else None
    for slot in resource.settable:
        # A list that can hold other things too is asked for the kind that was named.
        option = next((o for o in slot.options if stems(str(o)) == noun), None)
        if (
            option is not None
            and len(slot.options) > 1
            and slot.words <= stem_set("type kind")
            and not sheet.is_set(slot)
        ):
            sheet.set(slot, [option] if slot.many else option, unsaid)
    for slot, value in sheet.defaults.items():
        if not sheet.is_set(slot):
            sheet.set(slot, value, unsaid)
    sizes = [
        slot for slot in sheet.filled if slot.counts and not slot.parents and slot.name not in sheet.given
    ]
    if sizes and (select.where or select.order) and not select.limit:
        # The tool would cut the list before it is tested.
        select.limit = max(sheet.binding.values.pop(sizes[0].name), 1)
        del sheet.binding.sources[sizes[0].name]
    sheet.doubt += 0.25 * bool(select.where)
    if (
        narrowing.noun
        and not (select.order or select.count or select.where)
        and _wants_one(sheet, narrowing.noun[1])
    ):
        sheet.doubt += 2.0
    paged = any(slot.counts or slot.words & _PAGING for slot in sheet.filled)
    every = any(sheet.word(at) in ("all", "every") and sheet.role(at) != "aside" for at in sheet.positions)
    sheet.all = every and not (paged or select.where or select.order or select.count)


def _wants_one(sheet: Sheet, noun: int) -> bool:
    """ "The time" is not a list of times."""
    own = words(sheet.resource.raw[-1] if sheet.resource.raw else sheet.resource.route.endpoint.name)
    listing = any("list" in clause.asks for clause in sheet.clauses)
    return not listing and sheet.word(noun - 1) == "the" and f"{sheet.word(noun)}s" in own


def _drop_incomplete(sheet: Sheet) -> None:
    """An object that lacks a required property is no argument, and its words are free again."""
    binding, route = sheet.binding, sheet.resource.route
    looked_up = {lookup.argument[0] for lookup in binding.lookups if lookup.argument}
    for name in {slot.parents[0] for slot in sheet.filled if slot.parents} - sheet.given - looked_up:
        if not route.accepts(name, binding.values[name]):
            del binding.values[name]
            source = binding.sources.pop(name)
            tokens = sheet.worded.sentence.positions(source.start or 0, source.end or 0)
            own = [s for s in sheet.filled if s.path[0] == name]
            sheet.free.update(at for s in own if (at := sheet.said_at.get(s)) is not None and at in tokens)
            sheet.spent -= sheet.free
            sheet.filled.difference_update(own)


def _judged(sheet: Sheet, vouched: bool, pinned: bool) -> Fit:
    resource = sheet.resource
    leftovers = Accounting(sheet, vouched=vouched).leftovers()
    strict = resource.grounded and (resource.changes or resource.lists or bool(resource.keys))
    # A route that takes nothing and cannot be called is only something to point at.
    held = resource.grounded or bool(resource.route.parameters)
    reason = None if pinned else objection(sheet) or _other_thing(sheet, leftovers)
    kept = [each for each in leftovers if (strict or each.firm) and (held or each.kind == "action")]
    loose = sum(1 + 0.25 * min(each.last - each.first, 3) for each in leftovers)
    return Fit(sheet, spans(sheet, kept), loose, reason, says_subject(sheet))


def _other_thing(sheet: Sheet, leftovers: list[Leftover]) -> str | None:
    """A write on something else than was named is not shown, so that nobody completes it."""
    resource = sheet.resource
    if not resource.changes:
        return None
    things = [
        m for m in (object_of(sheet, clause) for clause in sheet.clauses if clause.verb in sheet.served) if m
    ]
    left = [at for each in leftovers for at in range(each.first, each.last + 1) if each.kind != "condition"]
    in_object = [at for at in left if any(m.first <= at <= m.last for m in things[:1])]
    if resource.action is Action.DELETE and in_object and _is_a_kind(sheet, in_object[0]):
        return (
            f"{resource.route.id} deletes something other than what the request names; "
            "if it is the right route, add that word to its aliases"
        )
    nouns = sheet.reads.family.keyed - {
        *resource.subject,
        *resource.labels,
        *(h for k in resource.keys for h in k.heads),
    }
    # "The milestone from issue 4" is not one to delete, whichever id is supplied.
    lacking = resource.action is Action.DELETE and resource.target and not sheet.is_set(resource.target.slot)
    if any(not nouns.isdisjoint(sheet.stems(at)[-1:]) for at in (left if lacking else in_object)):
        return f"{resource.route.id} changes something other than what the request names"
    unnamed = (
        resource.keys
        and not sheet.is_set(resource.keys[-1].slot)
        and not any(True for _ in sheet.find(resource.keys[-1].nouns))
    )
    if (
        unnamed
        and any(sheet.word(at) in ("it", "them", "that", "this") for at in sheet.positions)
        and not things
    ):
        return f"{resource.route.id} writes, and the request does not say what it is to act on"
    return None


def _is_a_kind(sheet: Sheet, at: int) -> bool:
    """A bare word may be the value that is missing, as in "remove bob"; "the README" is a kind of thing."""
    mention = sheet.worded.mention_at[at]
    subject = any(sheet.stems(n)[-1:] == sheet.resource.subject[-1:] for n in range(at + 1, mention.last + 1))
    return not subject and (sheet.word(at - 1) == "the" or not sheet.binding.missing(sheet.resource.route))
