"""What a change must leave as it is: the other members of a list, and the other fields of a record."""

import re

from routebus.arguments.slots import Slot
from routebus.planning.placement.changes import REPLACING
from routebus.planning.placement.references import current, reading
from routebus.planning.placement.sheet import Sheet
from routebus.text.actions import Action
from routebus.text.words import stem, stem_set, word_set
from routebus_contracts.plans import ArgumentSource

_MERGES = re.compile(r"only (?:the )?(?:fields|properties)|(?:remain|left) unchanged|partial", re.IGNORECASE)
_ADDING = word_set("add append attach give grant invite include share")
_DROPPING = word_set("remove delete drop detach revoke take kick")


def keep_the_rest(sheet: Sheet) -> None:
    """A change to one member or field must not cost the others."""
    resource, route = sheet.resource, sheet.resource.route
    if resource.action is Action.UPDATE:
        _merge_lists(sheet)
    keyed = {key.slot for key in resource.keys}
    changed = bool(sheet.filled - keyed or sheet.given - {slot.name for slot in keyed})
    for name in sheet.binding.missing(route):
        slot = resource.form.by_path.get((name,))
        if not slot or not slot.location.startswith("body"):
            continue
        if resource.target and slot in sheet.reserved:
            _repeat_key(sheet, resource.target.slot, slot)
        elif (
            resource.action is Action.UPDATE and changed and not slot.sensitive and _is_returned(sheet, slot)
        ):
            if lookup := current(sheet, slot, "set"):
                sheet.look_up(slot, lookup)
        elif (
            resource.action is not Action.UPDATE and route.accepts(name, None) and not route.accepts(name, {})
        ):
            sheet.set(slot, None, ArgumentSource(origin="request"))
    replaces = resource.method == "PUT" and not _MERGES.search(route.endpoint.description[:600])
    read = sheet.reads.item(resource) if replaces and resource.target else None
    if read and changed and resource.action is Action.UPDATE and (lookup := reading(sheet, read)):
        sheet.binding.lookups.append(lookup.model_copy(update={"use": "rest"}))
        # A PATCH of the same thing does it in one call.
        sheet.doubt += 1.0 + 2.0 * any(
            each.method == "PATCH" for each in sheet.reads.family.by_path[resource.segments]
        )


def reserve_key(sheet: Sheet) -> None:
    """A body that repeats the path's key takes nothing else there, unless the order renames."""
    target = sheet.resource.target
    if target and sheet.resource.changes and not any(sheet.word(at) == "rename" for _, at in sheet.orders):
        sheet.reserved = {
            s
            for s in sheet.resource.settable
            if s.required and not s.parents and s.words <= target.slot.words
        }


def _repeat_key(sheet: Sheet, key: Slot, slot: Slot) -> None:
    binding = sheet.binding
    if key.name in binding.values:
        binding.put(slot.name, binding.values[key.name], binding.sources[key.name])
    for lookup in [each for each in binding.lookups if each.argument == [key.name]]:
        binding.lookups.append(lookup.model_copy(update={"argument": [slot.name]}))


def _is_returned(sheet: Sheet, slot: Slot) -> bool:
    read = sheet.reads.item(sheet.resource)
    return read is not None and slot.type != "object" and read.records.called(slot.name) is not None


def _merge_lists(sheet: Sheet) -> None:
    for slot, n in sheet.said_at.items():
        verb = sheet.worded.clause_at[n].verb
        if (
            slot.kind == "number"
            and slot.dimension != "id"
            and not (slot.many or slot.location == "path")
            and verb == n - 1
            and sheet.word(verb) in ("add", "remove")
        ):
            sheet.refused.add(verb)  # to add 5 is not to set 5
    for slot in sheet.resource.settable:
        if not (slot.many and slot in sheet.filled) or not slot.words.isdisjoint(stem_set("add remove")):
            continue
        at = sheet.said_at.get(slot)
        verb = sheet.worded.clause_at[at].verb if at is not None else None
        if verb is None or sheet.word(verb) in REPLACING or sheet.word(verb) in ("rename", "move"):
            continue
        drops = sheet.word(verb) in _DROPPING or sheet.word(verb).startswith("un")
        adds = sheet.word(verb) in _ADDING or verb in sheet.spent
        if stem(sheet.word(verb)) in sheet.resource.verbs or not (adds or drops):
            continue
        lookup = None if slot.joined else current(sheet, slot, "drop" if drops else "keep")
        if lookup and any(at == verb for _, at in sheet.orders):
            sheet.look_up(slot, lookup)
            sheet.served.add(verb)
        else:
            sheet.served.discard(verb)
            sheet.refused.add(verb)
