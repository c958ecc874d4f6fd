"""What an order sets: by its verb ("close", "assign"), or by a field's name."""

from typing import Any

from routebus.arguments.slots import Slot
from routebus.planning.placement.labels import label_at, slot_for
from routebus.planning.placement.names import Name, and_others, name_after, name_at, person_after
from routebus.planning.placement.pairs import TRUTH
from routebus.planning.placement.records import core
from routebus.planning.placement.references import assign, current, is_person
from routebus.planning.placement.resources import Resource
from routebus.planning.placement.sheet import Sheet
from routebus.text.actions import Action
from routebus.text.grammar import ARTICLES
from routebus.text.lexicon import BRINGS_ABOUT, EVERYDAY_VERBS, OPPOSITES, PEOPLE
from routebus.text.words import stem, stem_set, stems, word_set, words
from routebus_contracts.analysis import Clause

REPLACING = word_set("set change update replace edit modify make reassign patch put")
_PLAIN = word_set("set change update edit modify make mark add create put turn switch move give patch")
_ELSEWHERE = stem_set("destination target parent id")
_ENROLLING = word_set("add put invite remove drop kick take")
_MEMBERS = stem_set("member user participant attendee")
_NAMES = tuple(map(stem_set, ("new name", "new title", "name", "title", "display name", "summary")))


def set_by_verbs(sheet: Sheet) -> None:
    for clause, at in sheet.orders:
        _force(sheet, at)
        if sheet.word(at) in _ENROLLING:
            _enrol(sheet, clause)
        if at not in sheet.free or sheet.word(at) in _PLAIN or sheet.resource.action is Action.DELETE:
            continue
        # To tag a message is not to send a tagged one.
        details = sheet.resource.action is not Action.CREATE or clause is not sheet.orders[0][0]
        if _state(sheet, at) or (_member(sheet, clause, at) and details) or _append(sheet, clause, at):
            sheet.served.add(at)


def _enrol(sheet: Sheet, clause: Clause) -> None:
    """As in "add ada and bob to the chess group", where the route takes one list of people."""
    slots = [slot for slot in _open_slots(sheet) if slot.many and is_person(slot) and not sheet.is_set(slot)]
    thing, keys = sheet.object_of(clause), sheet.resource.keys
    where = sheet.worded.mention_at.get(sheet.said_at.get(keys[-1].slot, -1)) if keys else None
    if (
        len(slots) != 1
        or not (thing and where)
        or sheet.word(where.lead) not in ("to", "into", "from", "out")
    ):
        return
    nouned = thing.last > thing.first and not PEOPLE.isdisjoint(sheet.stems(thing.first))
    name = name_after(sheet, thing.first) if nouned else name_at(sheet, thing.first)
    plain = name and name.last == thing.last and (nouned or sheet.word(thing.first - 1) not in ARTICLES)
    if (
        name
        and plain
        and slots[0].words & _MEMBERS
        and assign(sheet, slots[0], and_others(sheet, name, plural=True))
    ):
        sheet.take(thing.first, name.first)


def _force(sheet: Sheet, verb: int) -> None:
    """Only the word just before the verb states so forceful a flag."""
    if verb - 1 in sheet.free and sheet.word(verb - 1) in ("force", "forcibly", "forcefully"):
        for slot in sheet.resource.form.slots:
            if slot.type == "boolean" and slot.name.lower() == "force":
                sheet.put(slot, True, verb - 1, verb - 1)


def _open_slots(sheet: Sheet) -> list[Slot]:
    return [
        slot
        for slot in sheet.resource.settable
        if not (
            slot in sheet.filled
            or slot in sheet.reserved
            or slot.deep
            or slot.type == "object"
            or slot.inverted
        )
    ]


def _state(sheet: Sheet, at: int) -> bool:
    word, resource = sheet.word(at), sheet.resource
    creates = resource.action is Action.CREATE
    # To close a milestone is not to make a closed one, but to approve a change is to make its review.
    if creates and (not resource.keys or sheet.says([resource.subject[-1:] or ("",)])):
        return False
    for slot in _open_slots(sheet):
        value = _state_for(slot, word) if slot.options or not creates else None
        manner = _other_option(sheet, slot, at) if slot.options and value is not None else None
        if manner:
            sheet.put(slot, manner[0], manner[1], manner[1])
            sheet.take(at)
            return True
        if value is not None and not slot.many:
            sheet.put(slot, value, at, at)
            return True
    return False


def _state_for(slot: Slot, verb: str) -> Any:
    """What the verb would set the slot to, or None."""
    if slot.type == "boolean":
        senses = [(stem(each), True) for each in (verb, *BRINGS_ABOUT.get(verb, ()))]
        senses += [(stem(other), False) for other in OPPOSITES.get(verb, ())]
        senses += [(stem(verb[2:]), False)] if verb.startswith(("un", "de")) and len(verb) > 5 else []
        return next((holds for said, holds in senses if core(slot.words) == {said}), None)
    if slot.options:
        wanted = {(stem(verb),), *(stems(state) for state in BRINGS_ABOUT.get(verb, ()))}
        return next((option for option in slot.options[:50] if stems(str(option)) in wanted), None)
    is_state = slot.name.lower() in ("state", "status") and slot.type == "string"
    return BRINGS_ABOUT[verb][0] if is_state and verb in ("close", "reopen") else None


def could_set(resource: Resource, verb: str) -> bool:
    said = {stem(verb), stem(verb.removeprefix("un").removeprefix("re"))}
    slots = [] if verb in _PLAIN else [slot for slot in resource.settable if not (slot.deep or slot.inverted)]
    return any(_state_for(s, verb) is not None or (s.many and core(s.words) <= said) for s in slots)


def _other_option(sheet: Sheet, slot: Slot, verb: int) -> tuple[Any, int] | None:
    """How it is to be done outranks the verb's own option: "squash merge", "merge it by rebase"."""
    for at in sheet.positions:
        said = stems(sheet.word(at)) if at in sheet.free and at != verb and not sheet.denial(at) else None
        if not said or sheet.role(at) == "condition" or said == stems(sheet.word(verb)):
            continue
        if (option := next((o for o in slot.options if stems(str(o)) == said), None)) is not None:
            return option, at
    return None


def name_new_thing(sheet: Sheet) -> None:
    """A pool "called etl" has that name, whatever else the word might be."""
    resource = sheet.resource
    if resource.action is not Action.CREATE or resource.target or not resource.subject:
        return
    own = [stem_set(f"{resource.subject[-1]} {each}") for each in ("name", "id", "key")]
    slots = [
        s
        for s in resource.form.slots
        if s.type == "string" and not (s.many or s.options or s.deep or s.location == "path")
    ]
    slots = [
        s
        for named in (*_NAMES, *own, stem_set("key"))
        for s in slots
        if s.words == named and s not in sheet.filled
    ]
    both = stem_set(f"{resource.subject[-1]} name")
    slots = (
        [s for s in slots if s.required]
        or [s for s in _open_slots(sheet) if s.words >= both]
        or [slot for slot in slots if slot.words in _NAMES[2:]]
    )
    for _, last in sheet.find([resource.subject]) if slots else ():
        name = name_after(sheet, last)
        needed = any(
            s.required and s.type == "string" and s is not slots[0] and not s.options
            for s in resource.settable
        )
        plain = name is not None and name.kind in ("literal", "quoted") and not needed and not name.by
        if name and (
            plain or sheet.word(name.first - 1) in ("called", "named") or sheet.word(name.last + 1) == "="
        ):
            sheet.put(slots[0], name.text, name.first, name.last)
            return


def _participle(sheet: Sheet, at: int) -> bool:
    """ "labeled bug", "assigned to bob"."""
    word, led = sheet.word(at), sheet.word(at + 1) in ("to", "with", "as")
    slots = (
        [slot for slot in _open_slots(sheet) if slot.many or is_person(slot)] if word.endswith("ed") else []
    )
    slot = slot_for(slots, frozenset(stems(word)))
    name = (
        person_after(sheet, at + 1 + led) or name_at(sheet, at + 1 + led, sure=True)
        if slot and not sheet.is_set(slot)
        else None
    )
    if not (slot and name and assign(sheet, slot, _series(sheet, slot, name))):
        return False
    sheet.take(at, name.first)
    return True


def _member(sheet: Sheet, clause: Clause, at: int) -> bool:
    """ "assign it to bob", "label it urgent", "unassign bob"."""
    word = sheet.word(at)
    base = word[2:] if word.startswith(("un", "re")) and len(word) > 4 else word
    slots = [slot for slot in _open_slots(sheet) if slot.many or is_person(slot) or word.endswith("assign")]
    slot = slot_for(slots, frozenset(stems(word))) or slot_for(slots, frozenset(stems(base)))
    if not slot or (word.startswith("un") and not slot.many) or slot.type == "boolean":
        return False
    for mention in sheet.mentions:
        free = [n for n in range(mention.first, mention.last + 1) if n in sheet.free]
        if not (free and clause.first <= mention.first <= clause.last) or mention.negated:
            continue
        led = sheet.word(mention.lead) in ("to", "as", "with")
        noun = not (PEOPLE | slot.words).isdisjoint(sheet.stems(free[0])) and len(free) > 1
        name = name_after(sheet, free[0]) if noun else name_at(sheet, free[0], sure=led)
        if (
            name
            and (led or mention.role == "thing" or free[0] > mention.first)
            and mention.role != "condition"
        ) and assign(sheet, slot, and_others(sheet, name, plural=True)):
            sheet.take(at)
            sheet.take(free[0], name.first)
            return True
    return False


def _append(sheet: Sheet, clause: Clause, at: int) -> bool:
    """ "append "see also" to the description"."""
    if sheet.word(at) not in ("append", "prepend") or sheet.resource.action is not Action.UPDATE:
        return False
    tokens = [n for n in range(at + 1, clause.last + 1) if n in sheet.free]
    texts = [name for n in tokens if sheet.kind(n) == "quoted" and (name := name_at(sheet, n))]
    labels = (label_at(sheet, sheet.resource, n) for n in tokens)
    label = next((each for each in labels if each and each.slot and each.slot.type == "string"), None)
    if not (label and label.slot and len(texts) == 1) or label.slot.many:
        return False
    if not (lookup := current(sheet, label.slot, sheet.word(at))) or not assign(sheet, label.slot, texts):
        return False
    sheet.look_up(label.slot, lookup)
    sheet.take(at)
    sheet.take(label.first, label.last)
    return True


def set_by_labels(sheet: Sheet) -> None:
    """What the weighted reader leaves, such as names that need a look-up."""
    for at in sheet.positions:
        if (
            at in sheet.free
            and sheet.role(at) not in ("condition", "aside")
            and sheet.is_ordered(at)
            and not sheet.denial(at)
        ):
            _ = (
                _participle(sheet, at)
                or _labelled(sheet, at)
                or _flag(sheet, at)
                or _parent(sheet, at)
                or _side(sheet, at)
            )
    for clause, verb in sheet.orders:
        _new_value(sheet, clause, verb)
    _kind_of_new_thing(sheet)
    _old_value(sheet)


def _old_value(sheet: Sheet) -> None:
    """In "from 5 to 6", what it was needs no place once the new value has one."""
    new = {at for slot, at in sheet.said_at.items() if not slot.many and slot.side is None}
    for at in sheet.positions if sheet.resource.action is Action.UPDATE else ():
        stated = sheet.kind(at + 1) in ("literal", "quoted") and at + 1 in sheet.free
        if sheet.word(at) == "from" and stated and sheet.word(at + 2) == "to" and at + 3 in new:
            sheet.take(at, at + 1, spent=False)


def _kind_of_new_thing(sheet: Sheet) -> None:
    """ "A postgres connection", where a type is required."""
    resource = sheet.resource
    slots = [
        s
        for s in _open_slots(sheet)
        if s.required and words(s.name)[-1:] in (["type"], ["kind"]) and not sheet.is_set(s)
    ]
    for first, _ in sheet.find([resource.subject]) if len(slots) == 1 and resource.subject else ():
        if (
            resource.action is Action.CREATE
            and (name := name_at(sheet, first - 1))
            and name.kind in ("word", "literal")
        ):
            assign(sheet, slots[0], [name])


def _labelled(sheet: Sheet, at: int) -> bool:
    label = label_at(sheet, sheet.resource, at)
    if not (label and (slot := label.slot)) or sheet.is_set(slot) or slot.type == "boolean":
        return False
    mention = sheet.worded.mention_at[at]
    name = name_after(sheet, label.last)
    following = label.last + 1
    if (
        not name
        and sheet.word(following) in ("from", "as", "to", "is")
        and (is_person(slot) or sheet.word(following) != "from")
    ):
        name = name_at(sheet, following + 1, sure=True)
    if (
        not name
        and sheet.word(following) in ("at", "on", "in")
        and sheet.kind(following + 1) in ("literal", "quoted")
    ):
        stamp = sheet.worded.value_at.get(following + 1)
        if (
            stamp
            and stamp.first == stamp.last
            and stamp.kind in ("date", "text")
            and sheet.word(label.last).endswith(("ing", "es"))
        ):
            name = Name(stamp.first, stamp.last, sheet.worded.text(stamp).strip("\"'"), "literal")
    if not name:
        before = [n for n in range(mention.first, at) if n in sheet.free and sheet.word(n) != "new"]
        earlier = sheet.worded.mention_at.get(mention.lead - 1)
        if (
            not before
            and earlier
            and earlier.role == "thing"
            and sheet.word(mention.lead) in ("as", "to", "from")
        ):
            before = [earlier.first] if slot.many or is_person(slot) else []
        name = name_at(sheet, before[0], sure=bool(slot.options)) if before else None
        if name and not (
            slot.many or slot.options or is_person(slot) or core(slot.words) & sheet.reads.family.nouns
        ):
            name = None
    if (
        not name
        or (name.kind == "number" and name.first < at)
        or not assign(sheet, slot, _series(sheet, slot, name))
    ):
        return False
    sheet.take(label.first, max(label.last, name.first - 1), spent=False)
    return True


def _flag(sheet: Sheet, at: int) -> bool:
    """As in "set it to active", where the route's summary has the word too."""
    flags = [slot for slot in _open_slots(sheet) if slot.type == "boolean" and not sheet.is_set(slot)]
    slot = slot_for(flags, frozenset(sheet.stems(at))) if _is_a_state(sheet, at) else None
    verbal = sheet.word(at - 1) == "to" and stem(sheet.word(at)) in EVERYDAY_VERBS
    if slot is None or sheet.kind(at) != "word" or verbal:
        return False
    sheet.put(slot, True, at, at)
    return True


def _is_a_state(sheet: Sheet, at: int) -> bool:
    """After "to" or "as", or at the end of "make ada an admin"."""
    clause = sheet.worded.clause_at[at]
    made = (
        clause.verb is not None
        and sheet.word(clause.verb) in ("make", "mark")
        and sheet.kind(at + 1) == "mark"
    )
    return sheet.word(at - 1) in ("to", "as", "be") or (made and sheet.resource.action is Action.UPDATE)


def _parent(sheet: Sheet, at: int) -> bool:
    """As in "under Brand", for a thing that has a parent of its own kind."""
    if sheet.word(at) not in ("under", "inside", "into"):
        return False
    slot = slot_for((each for each in _open_slots(sheet) if not sheet.is_set(each)), stem_set("parent"))
    name = name_at(sheet, at + 1 + (sheet.word(at + 1) == "the")) if slot else None
    return slot is not None and name is not None and assign(sheet, slot, [name])


def _side(sheet: Sheet, at: int) -> bool:
    """Where something comes "from" or goes "to", for the one parameter that is for that."""
    word, resource = sheet.word(at), sheet.resource
    if word not in ("from", "to"):
        return False
    noun = at + 1 + (sheet.word(at + 1) == "the")
    again = any(
        not key.heads.isdisjoint(sheet.stems(noun)) and sheet.is_set(key.slot) for key in resource.keys
    )
    slots = [
        slot for slot in _open_slots(sheet) if slot.type in ("string", "integer") and not sheet.is_set(slot)
    ]
    if again and word == "to":
        name, slots = name_after(sheet, noun), [slot for slot in slots if slot.words <= _ELSEWHERE]
    else:
        side = "start" if word == "from" else "end"
        name, slots = (
            name_at(sheet, at + 1),
            [slot for slot in slots if slot.kind == "revision" and slot.side == side],
        )
    if not name or len(slots) != 1 or not assign(sheet, slots[0], [name]):
        return False
    sheet.take(at, name.first)
    return True


def _series(sheet: Sheet, slot: Slot, name: Name) -> list[Name]:
    if not slot.many:
        return [name]
    # "the bug and docs labels"
    earlier = name_at(sheet, name.first - 2) if sheet.word(name.first - 1) == "and" else None
    return (
        [earlier, name]
        if earlier and earlier.last == name.first - 2
        else and_others(sheet, name, plural=True)
    )


def _new_value(sheet: Sheet, clause: Clause, verb: int) -> None:
    """The value after "to", for the field that the order names, renames, or alone can set."""
    own = [m for m in sheet.mentions if verb < m.lead <= clause.last and m.role != "condition"]
    last = next(
        (m for m in reversed(own) if sheet.word(m.lead) in ("to", "=") and m.first in sheet.free), None
    )
    renames, equals = sheet.word(verb) in ("rename", "retitle"), last and sheet.word(last.lead) == "="
    if (
        not last
        or not (renames or equals or sheet.word(verb) in REPLACING)
        or sheet.word(last.lead + 1) in ARTICLES
    ):
        return
    name = name_at(sheet, last.first, sure=True)
    if not name or (name.last < last.last and name.last + 1 in sheet.free):
        return
    labels = (label_at(sheet, sheet.resource, at) for at in range(verb + 1, last.lead))
    label = next((each for each in labels if each and each.slot), None)
    slots = [slot for slot in _open_slots(sheet) if not sheet.is_set(slot)]
    if label:
        slot = label.slot if label.slot in slots else None
    elif renames:
        slot = next((s for named in _NAMES for s in slots if s.words == named and s.type == "string"), None)
    else:
        slot = next((s for s in slots if s.words == stem_set("value")), None)
    if slot and slot.type == "boolean" and name.text in TRUTH:
        sheet.put(slot, TRUTH[name.text], name.first, name.last)
    elif not (slot and assign(sheet, slot, _series(sheet, slot, name))):
        return
    if label:
        sheet.take(label.first, label.last, spent=False)


def rename(sheet: Sheet) -> None:
    """A new name that is capitalised to the clause's end is one name: "to Work in Progress"."""
    tokens = sheet.worded.sentence.tokens
    slots = [s for named in _NAMES for s in _open_slots(sheet) if s.words == named and s.type == "string"]
    for clause, verb in sheet.orders if slots else ():
        last = clause.last - (sheet.kind(clause.last) == "mark")
        first = next((at + 1 for at in range(verb, last) if sheet.word(at) == "to"), last)
        run = range(first, last + 1)
        worded = sheet.free.issuperset(run) and all(sheet.kind(at) in ("word", "filler") for at in run)
        if (
            sheet.word(verb) == "rename"
            and worded
            and len(run) > 1
            and tokens[first].capitalised
            and tokens[last].capitalised
        ):
            sheet.put(slots[0], sheet.worded.query[slice(*sheet.worded.span(first, last))], first, last)
