"""Placing some tokens of a request on one route. The surer readings go first, and keep their tokens."""

from dataclasses import dataclass

from routebus.planning.placement.changes import name_new_thing, rename, set_by_labels, set_by_verbs
from routebus.planning.placement.conditions import place_condition
from routebus.planning.placement.criteria import Narrowing
from routebus.planning.placement.identity import (
    identify,
    identify_others,
    identify_places,
    identify_rest,
    identify_root,
)
from routebus.planning.placement.keeping import keep_the_rest, reserve_key
from routebus.planning.placement.leftovers import Accounting, spans
from routebus.planning.placement.listing import count, list_narrowing, whole_list
from routebus.planning.placement.objections import objection
from routebus.planning.placement.ordering import order
from routebus.planning.placement.pairs import place_json, place_named_pairs, place_other_pairs
from routebus.planning.placement.sheet import Sheet
from routebus.planning.placement.stated import read_stated
from routebus.planning.placement.verbs import mark_served, says_subject
from routebus_contracts.plans import Unplaced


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
            or sheet.synonym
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
        reserve_key(sheet)
        identify_others(sheet)
        if resource.changes:
            set_by_verbs(sheet)
            name_new_thing(sheet)
            rename(sheet)
            place_json(sheet)
            place_named_pairs(sheet)
        elif resource.lists:
            narrowing = list_narrowing(sheet)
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


def _place_the_rest(sheet: Sheet, narrowing: Narrowing | None) -> None:
    resource = sheet.resource
    if resource.changes:
        set_by_labels(sheet)
        place_other_pairs(sheet)
    elif narrowing:
        narrowing.apply()
    identify_rest(sheet)
    identify_root(sheet)
    if resource.changes:
        keep_the_rest(sheet)
        place_condition(sheet)
    else:
        count(sheet, narrowing)
    if narrowing:
        narrowing.guess()
        narrowing.guess_owner()
        whole_list(sheet, narrowing)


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
    strict = resource.grounded and (
        resource.changes or resource.lists or bool(resource.keys or resource.segments)
    )
    # A route that takes nothing and cannot be called is only something to point at.
    held = resource.grounded or bool(resource.route.parameters)
    reason = None if pinned else objection(sheet, leftovers)
    kept = [each for each in leftovers if (strict or each.firm) and (held or each.kind == "action")]
    loose = sum(1 + 0.25 * min(each.last - each.first, 3) for each in leftovers)
    return Fit(sheet, spans(sheet, kept), loose, reason, resource.grounded and says_subject(sheet))
