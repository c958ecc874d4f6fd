"""An endpoint seen as a form to fill in. It is worked out once for each route."""

import re
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from weakref import WeakKeyDictionary

from routebus.arguments.choices import Choice, index_choices
from routebus.arguments.slots import Slot, make_slot
from routebus.catalog.routes import Route
from routebus.catalog.schemas import resolve
from routebus.catalog.shapes import parts
from routebus.text.grammar import content
from routebus.text.lexicon import EVERYDAY_VERBS
from routebus.text.words import stem_set, word_set
from routebus.text.words import words as split
from routebus_contracts.base import Json

MAX_SLOTS = 256
"""Required parameters come first, so only optional ones are ever past this."""

MAX_DEPTH = 4
"""How far into an argument values are placed."""

_MAX_BRANCHES = 16
_WRAPPERS = word_set("data body attributes fields properties params input payload request")
_OWNERS = word_set("owner org organization namespace workspace user username")
_REPOSITORIES = word_set("repo repository repo_name repo_slug project")
_DELETING = word_set("delete remove drop destroy purge erase wipe revoke terminate truncate kill")
_USER = stem_set("user")
_GENERIC = stem_set("id name number type value")


class Form:
    """It holds no reference to its route, which would keep the cache's key alive."""

    def __init__(self, route: Route) -> None:
        endpoint = route.endpoint
        slots = list(_slots(route))
        if len(slots) > MAX_SLOTS:
            slots = sorted(slots, key=lambda slot: not slot.required)[:MAX_SLOTS]
        _name_by_path(slots, endpoint.path or "")
        # An inner `name` takes nothing from the outer one.
        _tell_apart(slots)
        _tell_apart([slot for slot in slots if not slot.deep])
        _direct(slots)
        self.slots = slots + _repository(slots)
        self.by_path = {slot.path: slot for slot in slots}
        # With nothing required, the first parameter is usually the one that a request is about.
        self.leading = slots[0] if slots and not any(slot.required for slot in slots) else None
        summary = re.split(r"\.\s|\n", endpoint.description[:300], maxsplit=1)[0]
        self.named = content(endpoint.name)
        self.operation = (
            self.named | content(summary) | content(re.sub(r"\{[^{}]*\}", " ", endpoint.path or ""))
        )
        self.labels = frozenset(word for slot in slots for word in slot.words)
        self.telling_labels = frozenset(word for slot in slots for word in slot.own_words) - _GENERIC
        self.subject = self.operation - self.labels - EVERYDAY_VERBS
        self.known = self.operation | self.labels
        self.kinds = frozenset(slot.kind for slot in self.slots)
        self.choices: Mapping[str, list[Choice]] = index_choices(slots)
        self.wants_text = any(slot.type == "string" and not slot.options for slot in slots)
        self.wants_coordinates = any(slot.dimension == "latitude" for slot in slots)
        self.wants_country = any(slot.coded and slot.kind == "place" for slot in slots)
        self.wants_lists = any(slot.many for slot in slots)
        deletes = (endpoint.method or "").upper() == "DELETE" or not _DELETING.isdisjoint(
            split(endpoint.name)
        )
        self.target = _target(slots, endpoint.path) if deletes else ""
        self.destroys = deletes or bool(endpoint.destructive)


_forms: WeakKeyDictionary[Route, Form] = WeakKeyDictionary()


def form_of(route: Route) -> Form:
    if (form := _forms.get(route)) is None:
        form = _forms.setdefault(route, Form(route))  # one for all threads
    return form


def plain(schemas: Sequence[object], shared: Mapping[str, Json]) -> Json:
    """One schema for a value that all of `schemas` describe, with a union cut to its first real branch."""
    found: Json = {}
    properties: dict[str, list[object]] = {}
    required: list[str] = []
    pending = list(schemas)
    for _ in range(_MAX_BRANCHES):
        if not pending:
            break
        for part in parts(pending.pop(0), shared):
            found = part | found
            for key, inner in part.get("properties", {}).items():
                properties.setdefault(key, []).append(inner)
            required += part["required"] if isinstance(part.get("required"), list) else []
            listed = part.get("anyOf") or part.get("oneOf") or ()
            branches = [item for item in listed if resolve(item, shared).get("type") != "null"]
            pending += branches[:1] if len(branches) > 1 else ()
    if properties:
        found |= {"properties": properties, "required": required}
    return found | {"enum": [found["const"]]} if "const" in found else found


def _slots(route: Route) -> Iterator[Slot]:
    """Outer ones first. A property is known by its object's name too, unless that only wraps the rest."""
    pending: deque[tuple[Slot, Json, str]] = deque()
    bodies = sum(p.location in ("body", "body_root") for p in route.parameters.values())
    for name, parameter in route.parameters.items():
        if parameter.location in ("header", "cookie") and not parameter.required:
            continue
        schema = plain([parameter.json_schema], route.shared)
        said = name.removeprefix(f"{parameter.location}__")
        if slot := _slot(said, schema, parameter.description, parameter.required, parameter.aliases, route):
            slot.name, slot.location = name, parameter.location
            slot.sensitive = parameter.sensitive or schema.get("format") == "password"
            slot.wraps = name.lower() in _WRAPPERS or (bodies == 1 and parameter.location.startswith("body"))
            yield slot
            pending.append((slot, schema, "" if slot.wraps or not route.endpoint.method else name))
    for _ in range(MAX_SLOTS):
        if not pending:
            break
        outer, schema, prefix = pending.popleft()
        for key, schemas in schema.get("properties", {}).items():
            inner, required = plain(schemas, route.shared), outer.required and key in schema["required"]
            if slot := _slot(f"{prefix}_{key}" if prefix else key, inner, "", required, [], route):
                slot.name, slot.parents, slot.location = key, outer.path, outer.location
                slot.sensitive = inner.get("format") == "password"
                slot.deep, slot.wraps = bool(prefix), not prefix and key.lower() in _WRAPPERS
                yield slot
                if len(slot.path) < MAX_DEPTH:
                    pending.append((slot, inner, "" if slot.wraps else key))


def _slot(
    name: str, schema: Json, description: str, required: bool, aliases: list[str], route: Route
) -> Slot | None:
    description = description or str(schema.get("description", ""))
    retired = schema.get("deprecated") is True or description.lower().startswith("deprecated")
    if schema.get("readOnly") or schema.get("format") == "binary" or (retired and not required):
        return None
    declared = schema.get("type")
    many = declared == "array" or (isinstance(declared, list) and "array" in declared)
    own = plain([schema.get("items")], route.shared) if many else schema
    key = _item_key(own) if many else None
    if key:
        own = plain(own["properties"][key], route.shared)
    slot = make_slot(name, own, description, required=required, aliases=aliases)
    worded = slot.type == "string" and slot.kind != "number"
    slot.many = many or (worded and bool(re.search("comma[- ]sep", slot.description.lower())))
    slot.joined, slot.item_key = slot.many and not many, key
    if key == "email":
        slot.kind = "email"
    return slot


def _item_key(item: Json) -> str | None:
    """The one property that says which thing an item is, as `email` does of an attendee."""
    needed = list(dict.fromkeys(item.get("required", ()))) if "properties" in item else None
    if needed is None or len(needed) > 1:
        return None
    return next((key for key in needed or ("email", "name") if key in item["properties"]), None)


def _name_by_path(slots: list[Slot], path: str) -> None:
    """In /issues/{index}, "issue" labels the index as well as its own name does."""
    owners = {name: segment for segment, name in re.findall(r"/([\w-]+)/\{([^{}/]+)\}", path[:2_000])}
    for slot in slots:
        if (
            slot.name in owners
            and not slot.parents
            and slot.name not in _OWNERS - {"user", "username", "org"}
        ):
            slot.words |= content(owners[slot.name])


def _tell_apart(slots: list[Slot]) -> None:
    named = Counter(word for slot in slots for word in slot.words)
    described = Counter(word for slot in slots for word in slot.described | slot.words)
    groups: dict[tuple[str, bool, bool], list[Slot]] = {}
    bare = Counter(slot.words - _GENERIC for slot in slots)
    for slot in slots:
        slot.own_words = frozenset(word for word in slot.words if named[word] == 1)
        if not slot.own_words - _GENERIC and bare[slot.words - _GENERIC] == 1:
            # Beside `base_branch`, a plain "branch" means `branch_name`.
            slot.own_words |= slot.words - _GENERIC
        elif slot.name.lower() == "username" and bare[_USER] == 0:
            slot.own_words |= _USER
        slot.own_described = frozenset(word for word in slot.described - slot.words if described[word] == 1)
        if not slot.options:
            groups.setdefault((slot.kind, slot.many, slot.required), []).append(slot)
    for group in groups.values():
        for rank, slot in enumerate(group):
            slot.rank, slot.peers = rank, len(group)


def _target(slots: list[Slot], path: str | None) -> str:
    """The parameter that says what is deleted, as opposed to where that is."""
    if path:
        return path.rstrip("/").rpartition("/")[2].partition("}")[0].removeprefix("{")
    required = [slot.name for slot in slots if slot.required]
    return required[-1] if required else ""


def _direct(slots: list[Slot]) -> None:
    """Beside `base_branch`, which is where a branch comes from, `branch_name` is where it goes."""
    for kind in ("revision", "path"):
        pair = sorted((slot for slot in slots if slot.kind == kind), key=lambda slot: not slot.side)
        if [slot.name for slot in pair] == ["base", "head"]:
            # A branch is made from its base, but a head is merged into its base.
            pair[0].side, pair[1].side = "end", "start"
        elif len(pair) > 1 and pair[0].side and pair[1].required and not pair[1].side:
            pair[1].side = "end" if pair[0].side == "start" else "start"


def _repository(slots: list[Slot]) -> list[Slot]:
    """One more slot, for "acme/site", where an owner and a repository are separate parameters."""
    plain = [slot for slot in slots if slot.type == "string" and not slot.parents and not slot.many]
    owner = next((slot for slot in plain if slot.name.lower() in _OWNERS), None)
    repository = next((slot for slot in plain if "_".join(split(slot.name)) in _REPOSITORIES), None)
    if not owner or not repository or owner.location != repository.location:
        return []
    words = repository.words | stem_set("repository project")
    both = Slot(owner.name, "string", "repository", repository.required, "", {}, words, frozenset())
    both.own_words, both.partner = words, repository.name
    owner.halved = repository.halved = True
    return [both]
