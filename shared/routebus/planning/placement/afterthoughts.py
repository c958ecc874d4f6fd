"""Doubts about the route that fits best.

They are raised only after the choice. As flaws they would hand the request to a worse route.
"""

from collections.abc import Iterator

from routebus.arguments.slots import Slot
from routebus.catalog.changes import some
from routebus.planning.placement.leftovers import Leftover, spans
from routebus.planning.placement.place import Fit
from routebus.planning.placement.references import is_person
from routebus.planning.placement.sheet import Sheet
from routebus.text.actions import Action
from routebus.text.lexicon import KIND_FIELDS, PEOPLE
from routebus.text.words import is_plural, stem, stem_set, word_set, words
from routebus_contracts.analysis import Clause

# "Confirm that it is paid" asks to be shown, and "confirm order 7" asks for a change.
_ALSO_DEEDS = word_set("take return verify validate test report confirm complete correct clone configure")
_CLAIMS = word_set("is are was were has have does exists still 's")
_SHOWING_UP = word_set(
    "pull look bring call dig load draw sum total tally add count open round check read fetch"
)
_REMARKS = stem_set("review comment note reply answer")
_TEXTS = stem_set("body text")


def reconsider(fit: Fit) -> None:
    sheet, resource = fit.sheet, fit.sheet.resource
    if not fit.is_clean or not resource.segments:
        return
    if resource.changes:
        fit.objection = _nothing_added(sheet)
    else:
        found = [*_deeds(sheet), *_owners(sheet), *_other_kinds(sheet)]
        fit.unplaced = spans(sheet, sorted(found, key=lambda each: each.first))


def _nothing_added(sheet: Sheet) -> str | None:
    """To label a thing needs a label and to review it a text, though the route may require neither."""
    resource, binding = sheet.resource, sheet.binding
    if resource.action is not Action.CREATE or not resource.keys or binding.missing(resource.route):
        return None
    if binding.spare or any(s in sheet.filled or s.path[0] in sheet.given for s in resource.settable):
        return None
    subject = set(resource.subject[-1:])
    names = [
        slot.name
        for slot in resource.settable
        if (slot.many and slot.words == subject) or (subject & _REMARKS and slot.words <= _TEXTS)
    ]
    return f"{resource.route.id} would add nothing; give a value for: {some(names)}" if names else None


def _deeds(sheet: Sheet) -> Iterator[Leftover]:
    """Orders to do something, in words that may also ask to be shown."""
    for clause, at in sheet.orders:
        word, particle = sheet.word(at), sheet.word(at + 1)
        if stem(word) in sheet.resource.leading or at in sheet.spent:
            continue
        up = particle == "up" and sheet.word(at + 2) != "to" and word not in _SHOWING_UP
        if up or (word, particle) in (("check", "off"), ("bring", "back")):
            yield Leftover(at, at + 1, "action", True)
        elif _is_done_to_it(sheet, clause, at) or (clause.mood == "fragment" and _is_half_a_name(sheet, at)):
            yield Leftover(at, at, "action", True)


def _is_half_a_name(sheet: Sheet, at: int) -> bool:
    """The "request" of a "leave request" begins no name, so at the start it is a verb."""
    resource, word = sheet.resource, stem(sheet.word(at))
    if word in resource.subject or (word, *sheet.stems(at + 1)) in resource.pairs:
        return False
    return any((head, word) in resource.pairs for key in resource.keys[-1:] for head in key.heads)


def _is_done_to_it(sheet: Sheet, clause: Clause, at: int) -> bool:
    """Whether the verb's object is the thing itself, and nothing is claimed or asked about it."""
    if sheet.word(at) not in _ALSO_DEEDS:
        return False
    thing, said = sheet.object_of(clause), {sheet.word(n) for n in range(at, clause.last + 1)}
    if not thing or said & _CLAIMS:
        return False
    takes_back = ("return" in words(each.route.endpoint.name) for each in sheet.reads.family.changing)
    if sheet.word(at) == "return" and "to" not in said and not any(takes_back):
        return False
    if any(
        sheet.word(n).endswith("ed") and sheet.kind(n) == "word" for n in range(thing.last, clause.last + 1)
    ):
        return False
    nouns = {head for key in sheet.resource.keys for head in key.heads}
    paired = (stem(sheet.word(at)), *sheet.stems(at + 1)[:1]) in sheet.resource.pairs
    names_a_part = sheet.kind(at + 1) == "word" and nouns.isdisjoint(sheet.stems(at + 1))
    keyed = any(thing.first <= sheet.said_at.get(k.slot, -1) <= thing.last for k in sheet.resource.keys[-1:])
    return keyed and not (paired or names_a_part)


def _owners(sheet: Sheet) -> Iterator[Leftover]:
    """A "my" or "his" that narrowed nothing, on a tool whose lists hold several people's records."""
    resource = sheet.resource
    if resource.is_own or not resource.lists or resource.records.words.isdisjoint(PEOPLE):
        return
    others = sheet.filled.difference(key.slot for key in resource.adjacent_keys)
    if sheet.given or any(map(is_person, others)) or any(test.lookup for test in sheet.select.where):
        return
    for mention in sheet.mentions:
        at = mention.first - 1
        said = at in sheet.free and sheet.word(at) in ("my", "his", "her")
        if said and mention.role == "thing" and sheet.reads.caller():
            yield Leftover(at, at, "filter", True)


def _other_kinds(sheet: Sheet) -> Iterator[Leftover]:
    """A kind that the list was asked for, where the word meant something else."""
    for slot, at in sheet.said_at.items() if sheet.resource.lists else ():
        if slot.options and (_is_what_they_are_about(sheet, slot, at) or _is_rivalled(sheet, slot, at)):
            yield Leftover(at, at, "thing", True)


def _is_what_they_are_about(sheet: Sheet, slot: Slot, at: int) -> bool:
    """To list the alerts whose `subject_type` is order is not to list orders."""
    resource = sheet.resource
    alone = len(sheet.said_at) == 1 and not (sheet.select.where or sheet.says([resource.subject]))
    things = is_plural(sheet.word(at)) and not sheet.reads.family.keyed.isdisjoint(sheet.stems(at))
    of_another = bool(slot.words & KIND_FIELDS) and not slot.words <= KIND_FIELDS.union(resource.subject)
    return alone and things and of_another


def _is_rivalled(sheet: Sheet, slot: Slot, at: int) -> bool:
    """To "refund orders" is not to list the kind `refund`, where `order` is a kind too."""
    options = {stem(str(option).lower()) for option in slot.options}
    verb = any(n == at for _, n in sheet.orders)
    return verb and stem(sheet.word(at + 1)) in options and at + 1 not in sheet.spent
