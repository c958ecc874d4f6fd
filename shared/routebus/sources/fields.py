"""The output fields of a response schema, found inside its list and paging envelopes."""

import re
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice

from routebus.catalog.shapes import Shape
from routebus.sources.imported import Names
from routebus_contracts.base import Json
from routebus_contracts.specs import FieldSpec

MAX_FIELDS = 1_000
_MAX_PATH = 8
# A shared schema is described once but would be listed for every endpoint that returns it.
_ROOM_FOR_SHARED = 40
_DESCRIPTION_LENGTH = 120

_LISTS = {"data", "items", "results", "result", "value", "values", "records", "entries", "rows", "hits"}
_LISTS |= {"content", "edges", "nodes", "elements", "list", "resources", "objects"}
_WRAPPERS = {"data", "result", "response", "payload", "hits", "_embedded", "d"}
_INNER = {"attributes", "node", "_source"}
_PAGING = re.compile(
    r"page|pagin|cursor|total|count|limit|offset|next|prev|more|token|link|meta|ur[il]$|error|warning|request"
    r"|^(first|last|start|end|size|ok|success|status|code|message|object|kind|api_?version|etag|incomplete.*)"
    r"(_?id)?$",
    re.IGNORECASE,
)
_OWN_IDS = {"id", "_id", "uuid", "key", "sid", "uid", "guid"}
_ID_ENDING = re.compile(r"[_-](?i:id)|[a-z0-9](Id|ID)")
_LABELS = ("fullname", "name", "title", "displayname", "login", "username", "slug", "sha", "path")


@dataclass(slots=True)
class _Object:
    """An object in the response. `prefix` is empty for the record itself and for its envelopes."""

    shape: Shape
    path: list[str]
    prefix: str = ""


class _Finder:
    def __init__(self, shared: Mapping[str, Json]) -> None:
        self._shared = shared

    def shape(self, schemas: list[Json]) -> Shape:
        return Shape(schemas, self._shared, True)

    def object_at(self, shape: Shape, path: list[str], prefix: str = "") -> _Object | None:
        """The object that a value is, or is a list of."""
        if shape.items and (item := self.shape(shape.items)).properties:
            item.referenced |= shape.referenced
            return _Object(item, [*path, "*"], prefix)
        return _Object(shape, path, prefix) if shape.properties else None

    def children(self, parent: _Object) -> dict[str, Shape]:
        properties = parent.shape.properties.items()
        return {
            name: Shape(values, self._shared, True) for name, values in properties if name not in ("", "*")
        }

    def envelope(self, parent: _Object, children: dict[str, Shape]) -> _Object | None:
        """What `parent` only wraps, if anything."""
        if len(parent.path) >= _MAX_PATH:
            return None
        # Only whether there are more than three matters.
        content = list(islice((name for name in children if not _PAGING.search(name)), 4))
        for name, shape in children.items():
            if not (shape.items or shape.properties):
                continue
            known = name.lower()
            if shape.items:
                bare = content in ([name], []) and known not in ("links", "errors", "warnings")
                wraps = bare or (known in _LISTS and len(content) <= 3 and "*" not in parent.path)
            else:
                wraps = known in _INNER or (known in _WRAPPERS and _OWN_IDS.isdisjoint(children))
            if wraps and (inner := self.object_at(shape, [*parent.path, name])):
                return inner
        return None

    def find(self, schema: Json) -> list[FieldSpec]:
        layers: list[tuple[_Object, dict[str, Shape]]] = []
        current = self.object_at(self.shape([schema]), [])
        while current:
            layers.append((current, self.children(current)))
            current = self.envelope(*layers[-1])
        opened = {tuple(step for step in layer.path if step != "*") for layer, _ in layers}
        fields: list[FieldSpec] = []
        names = Names()
        # The record comes first, so that its fields get the plain names.
        queue = deque(reversed(layers))
        keys = _identifiers(layers)
        while queue and len(fields) < MAX_FIELDS:
            parent, children = queue.popleft()
            if parent.prefix:
                room = _ROOM_FOR_SHARED if parent.shape.referenced else MAX_FIELDS
                if len(fields) + len(parent.shape.properties) > room:
                    continue
                children = self.children(parent)
            for name, shape in list(children.items())[: MAX_FIELDS - len(fields)]:
                path = [*parent.path, name]
                label = names.claim(parent.prefix + name)
                fields.append(_field(label, path, shape, tuple(path) in keys))
                if not (shape.properties or shape.items):
                    continue
                is_envelope = tuple(step for step in path if step != "*") in opened
                deeper = not is_envelope and parent.prefix.count(".") < 2 and len(path) < _MAX_PATH
                if deeper and (inner := self.object_at(shape, path, f"{label}.")):
                    inner.shape.referenced |= bool(parent.prefix) and parent.shape.referenced
                    queue.append((inner, {}))
        return fields


def is_identifier(name: str) -> bool:
    return name.lower() in _OWN_IDS or bool(_ID_ENDING.fullmatch(name[-3:]))


def _identifiers(layers: list[tuple[_Object, dict[str, Shape]]]) -> set[tuple[str, ...]]:
    """Ids, and what a person would know a record by where it is one of many or has no id."""
    scalars = [
        (*layer.path, name)
        for layer, children in reversed(layers)
        for name, shape in children.items()
        if not (shape.properties or shape.items) and {"object", "array", "boolean"}.isdisjoint(shape.types)
    ]
    own = {path for path in scalars if path[-1].lower() in _OWN_IDS}
    found = {path for path in scalars if is_identifier(path[-1])}
    listed = [path for path in scalars if "*" in path]
    by_name = {path[-1].lower().replace("_", ""): path for path in listed or ([] if own else scalars)}
    labels = [by_name[name] for name in _LABELS if name in by_name][:1]
    return found | {*labels, *([by_name["number"]] if listed and "number" in by_name else [])}


def _field(name: str, path: list[str], shape: Shape, identifier: bool) -> FieldSpec:
    if description := shape.description:
        description = " ".join(description[: 2 * _DESCRIPTION_LENGTH].split()).partition(". ")[0]
    if len(description) > _DESCRIPTION_LENGTH:
        description = description[:_DESCRIPTION_LENGTH].rsplit(" ", 1)[0]
    return FieldSpec(
        name=name,
        description=description,
        json_schema={"type": shape.types[0]} if len(shape.types) == 1 else {},
        path=[] if path == [name] else path,
        identifier=identifier,
    )


def output_fields(schema: Json, shared: Mapping[str, Json]) -> list[FieldSpec]:
    return _Finder(shared).find(schema) if schema else []
