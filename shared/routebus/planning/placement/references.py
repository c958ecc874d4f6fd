"""Turning a name into what a parameter takes: the name itself, or a look-up of its id."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from routebus.arguments.slots import Slot
from routebus.arguments.values import listed
from routebus.planning.placement.names import Name
from routebus.planning.placement.records import core
from routebus.planning.placement.resources import Key, Noun, Resource
from routebus.planning.placement.sheet import Sheet
from routebus.text.lexicon import PEOPLE
from routebus.text.words import stems, words
from routebus_contracts.selections import Lookup, Where

_IDS = frozenset(("id", "ids", "gid", "gids", "uuid", "sid", "guid"))
_SAYS_ID = re.compile(r"\b(?:g?ids?|uuids?|sids?|identifiers?)\b")
_UUID = re.compile(r"(?:-?[0-9a-fA-F]){32}")
_SAYS_NAME = re.compile(r"\b(?:(?:user)?names?|slug|title|login|email)\b")


@lru_cache(maxsize=8_192)
def wants_id(slot: Slot) -> bool:
    """Whether only an id will do, by the parameter's type, name or first words."""
    if (
        slot.options
        or slot.counts
        or slot.type not in ("integer", "string")
        or words(slot.name)[-2:] == ["or", "name"]
    ):
        return False
    opening = slot.description[:120].lower()
    if slot.type == "integer" or slot.schema.get("format") == "uuid":
        return True
    named = not _IDS.isdisjoint(words(slot.name)[-1:])
    return (named or bool(_SAYS_ID.search(opening[:60]))) and not _SAYS_NAME.search(opening)


def is_person(slot: Slot) -> bool:
    return slot.kind == "person" or not PEOPLE.isdisjoint(slot.words)


def assign(sheet: Sheet, slot: Slot, names: Sequence[Name], key: Key | None = None) -> bool:
    """Give the slot these names, or nothing at all."""
    resolved = [resolve(sheet, slot, name, key) for name in names]
    if None in resolved or (len(names) > 1 and not slot.many):
        return False
    lookups = [each for each in resolved if isinstance(each, Lookup)]
    values = [each for each in resolved if not isinstance(each, Lookup)]
    if lookups and (slot.item_key or (slot.joined and len(names) > 1)):
        return False
    if values:
        value = listed(slot, values) if slot.many else values[0]
        if not (slot.parents or sheet.resource.route.accepts(slot.name, value)):
            return False
        sheet.put(slot, value, names[0].first, names[-1].last)
    sheet.take(names[0].first, names[-1].last)
    sheet.said_at[slot] = names[0].first
    for lookup in lookups:
        sheet.look_up(
            slot, lookup.model_copy(update={"use": "member" if slot.many and not slot.joined else "set"})
        )
    return True


def resolve(sheet: Sheet, slot: Slot, name: Name, key: Key | None = None) -> Any:
    """A value, a `Lookup`, or None when the slot cannot take the name."""
    if name.kind == "me":
        return caller(sheet, ids=wants_id(slot)) if (key.is_person if key else is_person(slot)) else None
    if slot.options:
        return next((option for option in slot.options if stems(str(option)) == stems(name.text)), None)
    if (
        slot.type in ("integer", "number")
        and name.text.isascii()
        and name.text.isdigit()
        and name.by != "name"
    ):
        return int(name.text)
    parent = core(slot.words) == {"parent"}
    if (wants_id(slot) or parent) and (slot.type == "integer" or not _is_id(slot, name)) and name.by != "id":
        nouns = key.heads if key else core(slot.words) | (PEOPLE if is_person(slot) else frozenset())
        nouns = frozenset(sheet.resource.subject[-1:]) if parent else nouns
        for read in where_to_look(sheet, nouns, key):
            fields = _naming(read, slot, name, min(nouns & PEOPLE or nouns, default=""))
            taken = identity_field(read, slot, key)
            if taken and set(fields) - {taken} and (lookup := reading(sheet, read, key, name.text)):
                fields += [taken] if slot.type == "string" and taken not in fields else []
                lookup.where = _by_halves(read, name) or [
                    Where(field=fields[0], or_fields=fields[1:], value=name.text)
                ]
                lookup.field = taken
                return lookup
        if found := _by_name(sheet, key.nouns if key else (), nouns, name):
            return found
    if name.by != "id" and not fits_format(slot, name.text):
        return None
    spaced = " " in name.text and (wants_id(slot) or (key is not None and name.kind == "word"))
    return name.text if slot.type == "string" and not spaced else None


def fits_format(slot: Slot, text: str) -> bool:
    return slot.schema.get("format") != "uuid" or "name" in words(slot.name) or bool(_UUID.fullmatch(text))


def _by_name(sheet: Sheet, whole: tuple[Noun, ...], nouns: frozenset[str], name: Name) -> Lookup | None:
    for read in sheet.reads.by_name(nouns):
        if (not whole or read.subject in whole) and (taken := read.records.called("id", "gid", "uuid")):
            return Lookup(
                route=read.route.id, arguments={read.keys[0].slot.name: name.text}, field=taken.path
            )
    return None


def _by_halves(read: Resource, name: Name) -> list[Where]:
    """A person's name, where records hold it only as a first and a last one."""
    halves, records = name.text.split(), read.records
    first, last = records.called("first_name", "given_name"), records.called("last_name", "family_name")
    if not (first and last and len(halves) == 2) or records.called("name", "full_name", "display_name"):
        return []
    return [Where(field=first.path, value=halves[0]), Where(field=last.path, value=halves[1])]


def _is_id(slot: Slot, name: Name) -> bool:
    """A quotation that is no plain word, or that the description offers, is taken for the id itself."""
    if name.is_id:
        return True
    if name.kind != "quoted" or name.by or " " in name.text or slot.schema.get("format") == "uuid":
        return False
    offered = re.search(rf"[\"'`]{re.escape(name.text)}[\"'`]", slot.description)
    return bool(offered) or (not name.text.isalpha() and "@" not in name.text)


def id_of(sheet: Sheet, noun: str, name: Name) -> Lookup | None:
    """The id of the thing of this kind that has this name."""
    for read in where_to_look(sheet, frozenset((noun,)), None):
        fields, taken = read.records.naming(noun), read.records.called("id", "gid", "uuid")
        if fields and taken and (lookup := reading(sheet, read, None, name.text)):
            lookup.where, lookup.field = (
                [Where(field=fields[0], or_fields=fields[1:], value=name.text)],
                taken.path,
            )
            return lookup
    return _by_name(sheet, (), frozenset((noun,)), name)


def where_to_look(sheet: Sheet, nouns: frozenset[str], key: Key | None) -> list[Resource]:
    """The caller's own list comes last when the request says where else the thing is."""
    found = sheet.reads.collections(sheet.resource, nouns, key)[:4]
    placed = any(m.role == "place" and m.first == m.last and m.first in sheet.free for m in sheet.mentions)
    return sorted(found, key=lambda read: placed and read.is_own)


def _naming(read: Resource, slot: Slot, name: Name, noun: str) -> list[str]:
    """The fields to find a name in. One that could be the id itself is looked for only in a true name."""
    records = read.records
    if "@" in name.text and (address := records.called("email", "email_address")):
        return [address.path]
    could_be_id = slot.type == "string" and " " not in name.text and slot.schema.get("format") != "uuid"
    if could_be_id and not (name.by == "name" and name.kind == "quoted"):
        named = records.called("name", "title", "login", "username", "filename") if not records.open else None
        return (
            records.naming(noun)
            if named and (named.words.isdisjoint(stems("login")) or noun in PEOPLE)
            else []
        )
    return records.naming(noun) or records.texts()


def caller(sheet: Sheet, *, ids: bool) -> Lookup | None:
    if not (read := sheet.reads.caller()):
        return None
    names = (
        ("id", "gid", "uuid", "user_id") if ids else ("login", "username", "handle", "email", "name", "id")
    )
    found = read.records.called(*names)
    return Lookup(route=read.route.id, field=found.path) if found else None


def identity_field(read: Resource, slot: Slot, key: Key | None) -> str | None:
    """The field of the read's records that the slot takes."""
    said = words(slot.name.removeprefix(f"{slot.location}__"))
    last = said[-1].removesuffix("s") if said else ""
    names = ["_".join(said)] if last in _IDS or len(said) > 1 else []
    if last in ("index", "number", "iid"):
        names += [last, "number", "iid", "index"]
    elif last in ("key", "name", "slug", "username"):
        names += [last, "login", "username", "name"]
    elif wants_id(slot) or last in _IDS or last == "parent":
        names += [last if last in _IDS else "id", "id", "gid", "uuid", "sid"]
    else:
        names += ["login", "username", "name", "key", "slug"]
    if found := read.records.called(*names):
        return found.path
    return f"{read.records.prefix}id" if read.records.open and last in _IDS else None


def reading(sheet: Sheet, read: Resource, key: Key | None = None, sought: str = "") -> Lookup | None:
    """A look-up on `read`, in the place that the call is for; None if that place is not known.

    It has no filter of the tool's, so a list that hides some records unless asked is asked for all.
    """
    lookup, route = Lookup(route=read.route.id), sheet.resource.route
    keys = sheet.resource.around(key)
    for name in read.route.input_schema["required"]:
        wanted = next((each for each in read.keys if each.slot.name == name), None)
        same = [k for k in keys if wanted and (k.at, k.nouns[:1]) == (wanted.at, wanted.nouns[:1])]
        same += [k for k in keys if wanted and k.heads & wanted.heads]
        if sought and read.searches and read.searches.name == name:
            lookup.arguments[name] = sought
        elif same:
            lookup.inherits[name] = ".".join(same[0].slot.path)
        elif name in route.parameters and not wanted:
            lookup.inherits[name] = name
        elif not (wanted and _elsewhere(sheet, lookup, wanted)):
            return None
    if read.lists:
        lookup.arguments |= {slot.name: value for slot, value in read.unhiding.items()}
    return lookup


def _elsewhere(sheet: Sheet, lookup: Lookup, key: Key) -> bool:
    """The place of a thing whose own path does not name it: "in acme", for a team that has an id."""
    for mention in sheet.mentions:
        free = [at for at in range(mention.first, mention.last + 1) if at in sheet.free]
        nouns = [at for at in free if not key.heads.isdisjoint(sheet.stems(at))]
        named = [at for at in free if at not in nouns]
        whole = len(free) == mention.last - mention.first + 1
        if mention.role != "place" or not whole or len(named) != 1 or wants_id(key.slot):
            continue
        if sheet.kind(named[0]) in ("word", "literal") and "/" not in sheet.word(named[0]):
            lookup.arguments[key.slot.name] = sheet.worded.sentence.tokens[named[0]].text
            sheet.take(mention.first, mention.last)
            sheet.doubt += 0.0 if nouns else 0.5
            return True
    return False


def current(sheet: Sheet, slot: Slot, use: str) -> Lookup | None:
    """A look-up of what the thing that is being changed now has for `slot`."""
    if not (read := sheet.reads.item(sheet.resource)) or not (lookup := reading(sheet, read)):
        return None
    records, lookup.arguments = read.records, {}
    if read.lists and not read.target:  # the path is the list itself
        path = identity_field(read, slot, None) if records.fields else slot.name
    else:
        found = records.called(slot.name.removeprefix(f"{slot.location}__"))
        if not (found or records.open):
            return None
        path = found.path if found else ".".join(slot.path)
        if found and found.inside and slot.type != "object" and not slot.item_key:
            names = ("id", "gid") if wants_id(slot) else ("login", "username", "name", "email", "key")
            leaf = next((name for name in names if name in found.inside), None)
            path = leaf and f"{path}.{leaf}"
    return lookup.model_copy(update={"field": path, "use": use}) if path else None
