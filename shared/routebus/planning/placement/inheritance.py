"""Things that one call of a request identifies or makes, for a later call that says "it"."""

from routebus.planning.placement.references import identity_field
from routebus.planning.placement.resources import Key
from routebus.planning.placement.sheet import Known, Sheet
from routebus.text.actions import Action
from routebus.text.words import word_set, words
from routebus_contracts.plans import ArgumentSource
from routebus_contracts.selections import Lookup

PRONOUNS = word_set("it its them their there that this one")


def inherit(sheet: Sheet, key: Key, *, pointed: bool) -> bool:
    """From another call of the request. What a write acts on must be pointed at, or go without saying."""
    for known in sheet.known:
        if key.heads.isdisjoint(known.nouns):
            continue
        if key is sheet.resource.target and sheet.resource.changes and not pointed:
            refers = any(sheet.word(at) in PRONOUNS for at in sheet.positions)
            if not (known.acted_on and (refers or not sheet.says(key.nouns))):
                continue
        if known.lookup and (known.value is None or words(key.slot.name)[-1:] != ["name"]):
            sheet.look_up(key.slot, _adapted(sheet, known, key))
        elif key.slot.parents or sheet.resource.route.accepts(key.slot.name, known.value):
            sheet.set(key.slot, known.value, known.source)
        else:
            continue
        return True
    return False


def _adapted(sheet: Sheet, known: Known, key: Key) -> Lookup:
    assert known.lookup
    if known.lookup.from_call is None or not known.made_by:
        return known.lookup
    return known.lookup.model_copy(update={"field": identity_field(known.made_by, key.slot, key) or "id"})


def known_from(sheet: Sheet, number: int) -> list[Known]:
    """What call `number` of the plan identifies or makes."""
    resource, binding, found = sheet.resource, sheet.binding, []
    unsaid = ArgumentSource(origin="request")
    if resource.action is Action.CREATE and resource.subject:
        made = Lookup(from_call=number)
        named = binding.values.get("name"), binding.sources.get("name", unsaid)
        found.append(Known(frozenset(resource.subject[-1:]), *named, made, True, resource))
    for key in reversed(resource.keys):
        lookup = next((each for each in binding.lookups if tuple(each.argument) == key.slot.path), None)
        acted_on = key is resource.keys[-1] and (not found or resource.target is None)
        if lookup:
            found.append(Known(key.heads, None, unsaid, lookup, acted_on))
        elif not key.slot.parents and (name := key.slot.name) in binding.values:
            found.append(Known(key.heads, binding.values[name], binding.sources[name], None, acted_on))
    return found
