"""Values that a request states, and those that the caller or a model gave."""

from functools import partial
from typing import Any, Literal

from routebus.arguments.evidence import LABELLED
from routebus.arguments.extract import Found, find_values
from routebus.planning.placement.admission import CONVINCING, WORDS, allows, covered, is_anothers
from routebus.planning.placement.names import Name
from routebus.planning.placement.references import assign, wants_id
from routebus.planning.placement.sheet import Sheet
from routebus_contracts.plans import ArgumentSource


def read_stated(sheet: Sheet) -> None:
    worded, resource = sheet.worded, sheet.resource
    # What a condition says is no new value: "delete it if its port is 21".
    positions = [at for at in sheet.positions if not (resource.changes and sheet.role(at) == "condition")]
    # The "and" that joins two clauses is no part of the first one's last value.
    while positions and positions[-1] > worded.clause_at[positions[-1]].last:
        positions.pop()
    found = find_values(
        worded.query,
        [worded.tokens[at] for at in positions],
        resource.route,
        now=sheet.now,
        writes=resource.writes,
        allows=partial(allows, sheet) if resource.grounded else None,
    )
    for each in found:
        _place(sheet, each)
    for name in sheet.given & resource.route.parameters.keys():
        _take_given(sheet, (name,), sheet.binding.values[name])


def _place(sheet: Sheet, found: Found) -> None:
    slot, tokens = found.slot, covered(sheet, found)
    guessed = found.kind not in ("option", "flag") and CONVINCING.isdisjoint(found.evidence)
    if guessed and found.kind == "phrase" and slot.path[0] in sheet.given:
        return
    key = next((key for key in sheet.resource.keys if key.slot is slot), None)
    if key and key is sheet.resource.keys[-1] and not sheet.says(key.nouns):
        sheet.guessed |= LABELLED.isdisjoint(found.evidence) and not slot.halved and slot.kind != "path"
    if sheet.resource.grounded and isinstance(found.value, str) and wants_id(slot) and tokens:
        labelled = {"id", "ids", "gid", "identifier"} & set(
            sheet.worded.sentence.lowers[max(tokens[0] - 3, 0) : tokens[0]]
        )
        kind: Literal["quoted", "word"] = (
            "quoted" if sheet.kind(tokens[0]) == "quoted" or len(tokens) > 1 else "word"
        )
        name = Name(tokens[0], tokens[-1], found.value, kind, "id" if labelled or slot.joined else "")
        if found.kind in (*WORDS, "text") and not name.is_id and assign(sheet, slot, [name], key):
            return
    if guessed:
        sheet.weak.update(tokens[:1] if found.kind in WORDS or not slot.required else ())
    sheet.set(slot, found.value, ArgumentSource(origin="request", start=found.start, end=found.end))
    for at in tokens:
        sheet.take(at)


def _take_given(sheet: Sheet, path: tuple[str, ...], value: Any) -> None:
    """Words that say what the caller or a model gave are placed, under the same rules."""
    slot = sheet.resource.form.by_path.get(path)
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else (("", each) for each in value[:100]):
            _take_given(sheet, (*path, key) if (*path, key) in sheet.resource.form.by_path else path, inner)
        return
    if slot is None:
        return
    sheet.filled.add(slot)
    text, query = str(value).lower(), sheet.worded.query.lower()
    start = query.find(text) if 0 < len(text) <= len(query) == len(sheet.worded.query) else -1
    for _ in range(8):
        if start < 0:
            break
        tokens = sheet.worded.sentence.positions(start, start + len(text))
        whole = tokens and sum(len(sheet.word(at)) for at in tokens) <= 2 * len(text) + 3
        if whole and not (sheet.resource.grounded and is_anothers(sheet, slot, tokens[0])):
            sheet.take(tokens[0], tokens[-1])
        start = query.find(text, start + len(text))
