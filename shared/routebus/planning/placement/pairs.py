"""Values for parameters whose schema names no properties: pairs such as `team=web`, and JSON."""

from typing import Any

from routebus.arguments.lists import read_json
from routebus.arguments.slots import Slot
from routebus.planning.placement.names import Name, name_at
from routebus.planning.placement.records import core
from routebus.planning.placement.sheet import Sheet
from routebus.text.words import stems, terms

TRUTH = {"true": True, "false": False}
_LINKS: tuple[list[str], ...] = (["set", "to"], ["="], [":"], ["to"], [])


def _maps(sheet: Sheet) -> list[Slot]:
    open_ones = (s for s in sheet.resource.settable if s.type == "object" and not s.schema.get("properties"))
    return [slot for slot in open_ones if not (slot.many or slot.path[0] in sheet.given)]


def place_named_pairs(sheet: Sheet) -> None:
    """After the parameter's own name, as in "with the labels team=web and tier=2"."""
    for slot in _maps(sheet):
        for _, last in sheet.find([tuple(terms(slot.name)) or ("",)]):
            at = last + 1 + (sheet.word(last + 1) in ("are", ":"))
            while (end := _pair(sheet, slot, at, linked=True)) is not None:
                sheet.take(last, spent=False)
                at = end + 1 + (sheet.word(end + 1) == ",")
                at += sheet.word(at) == "and"


def place_other_pairs(sheet: Sheet) -> None:
    """In a body that takes any field, as in "status=retired" and "set enabled to true"."""
    bodies = [slot for slot in _maps(sheet) if slot.wraps]
    for at in sheet.positions if len(bodies) == 1 else ():
        mention = sheet.worded.mention_at.get(at)
        if mention and mention.role not in ("condition", "aside") and not mention.negated:
            ordered = sheet.is_verb(at - 1 - (sheet.word(at - 1) == "the")) and sheet.word(at + 1) == "to"
            listed = at == mention.first and sheet.word(at - 1) in ("with", "and", ",")
            if ordered or listed or sheet.word(at + 1) == "=":
                _pair(sheet, bodies[0], at, linked=False)


def _pair(sheet: Sheet, holder: Slot, at: int, *, linked: bool) -> int | None:
    """Put the pair that begins at `at` into the holder, and return its last token."""
    token, lowers = sheet.worded.sentence.tokens[at], sheet.worded.sentence.lowers
    if (
        at not in sheet.free
        or sheet.is_verb(at)
        or not sheet.is_ordered(at)
        or not (token.stems or token.kind == "quoted")
    ):
        return None
    link = next(each for each in _LINKS if lowers[at + 1 : at + 1 + len(each)] == each)
    name = name_at(sheet, at + 1 + len(link), sure=True)
    if not name or name.kind == "me":
        return None
    text = token.text[1:-1] if token.kind == "quoted" else token.text
    if not link and ((name.kind == "word" and name.text not in TRUTH) or (linked and name.kind != "quoted")):
        return None
    words = frozenset(stems(text))
    slot = Slot(text, "string", "thing", False, "", {}, words, frozenset(), parents=holder.path)
    sheet.put(slot, _typed(holder, name), name.first, name.last)
    sheet.take(at, name.last)
    return name.last


def _typed(holder: Slot, name: Name) -> Any:
    values = holder.schema.get("additionalProperties")
    if isinstance(values, dict) and values.get("type") == "string":
        return name.text
    if name.kind == "number":
        return int(name.text)
    return TRUTH.get(name.text, name.text) if name.kind == "word" else name.text


def place_json(sheet: Sheet) -> None:
    """For a body that takes any field, a list of rows, or a text that must hold JSON."""
    if "{" not in sheet.worded.sentence.lowers and "[" not in sheet.worded.sentence.lowers:
        return
    tables = [
        slot for slot in sheet.resource.settable if slot.many and slot.type == "array" and not slot.deep
    ]
    texts = [slot for slot in sheet.resource.settable if slot.holds_json and not slot.parents]
    for found in read_json(sheet.worded.sentence):
        if isinstance(found.value, list) and len(tables) == 1 and found.first in sheet.free:
            nested = all(isinstance(row, list) for row in found.value)
            sheet.put(tables[0], found.value if nested else [found.value], found.first, found.last)
            sheet.take(found.first - (sheet.word(found.first - 1) in ("row", "rows")), spent=False)
        before = {word for at in range(max(found.first - 6, 0), found.first) for word in sheet.stems(at)}
        wanted = [s for s in texts if core(s.words) <= before] or [s for s in texts if s.required]
        slots = [slot for slot in wanted or [s for s in _maps(sheet) if s.wraps] if not sheet.is_set(slot)]
        if (
            len(slots) == 1
            and (slots[0].holds_json or isinstance(found.value, dict))
            and sheet.free.issuperset(range(found.first, found.last + 1))
        ):
            text = sheet.worded.sentence.written(found)
            sheet.put(slots[0], text if slots[0].holds_json else found.value, found.first, found.last)
