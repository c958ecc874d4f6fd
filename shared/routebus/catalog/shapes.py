"""What a normalised schema says about a value, seen through references and combinations."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from routebus.catalog.schemas import REF_PREFIX
from routebus_contracts.base import Json

_MAX_PARTS = 500
_COMBINING = frozenset({"$ref", "allOf", "anyOf", "oneOf", "then", "else", "dependentSchemas"})


def parts(schema: Any, shared: Mapping[str, Json], *, variants: bool = False) -> Iterable[Json]:
    """The schema and all that apply with it, in the document's order; with `variants`, all that may."""
    if type(schema) is dict and _COMBINING.isdisjoint(schema):
        return (schema,)
    return _walk(schema, shared, variants)


def _walk(schema: Any, shared: Mapping[str, Json], variants: bool) -> Iterator[Json]:
    stack = [schema]
    seen: set[int] = set()
    while stack and len(seen) < _MAX_PARTS:
        node = stack.pop()
        if not isinstance(node, dict) or id(node) in seen:
            continue
        seen.add(id(node))
        yield node
        if variants:
            dependent = node.get("dependentSchemas")
            stack += dependent.values() if isinstance(dependent, dict) else ()
            stack += [node.get("else"), node.get("then")]
        for key in ("oneOf", "anyOf"):
            if isinstance(node.get(key), list):
                choices = [choice for choice in node[key] if not _is_null(choice)]
                if variants or len(choices) == 1:
                    stack.extend(reversed(choices))
        if isinstance(node.get("allOf"), list):
            stack.extend(reversed(node["allOf"]))
        if isinstance(node.get("$ref"), str):
            stack.append(shared.get(node["$ref"].removeprefix(REF_PREFIX)))


def _is_null(schema: Any) -> bool:
    return isinstance(schema, dict) and schema.get("type") == "null"


def first(key: str, schema: Any, shared: Mapping[str, Json]) -> Any:
    for part in parts(schema, shared):
        if key in part:
            return part[key]
    return None


def is_sensitive(schema: Any, shared: Mapping[str, Json], *, or_items: bool = True) -> bool:
    for part in parts(schema, shared, variants=True):
        if part.get("writeOnly") or part.get("format") == "password":
            return True
        if or_items and "items" in part and is_sensitive(part["items"], shared, or_items=False):
            return True
    return False


class Shape:
    """The parts of some schemas, added up. A property has one schema for each part that names it."""

    __slots__ = ("description", "items", "properties", "referenced", "required", "types")

    def __init__(self, schemas: list[Any], shared: Mapping[str, Json], variants: bool = False) -> None:
        self.types: list[str] = []
        self.properties: dict[str, list[Any]] = {}
        self.required: list[str] = []
        self.items: list[Json] = []
        self.description = ""
        self.referenced = False
        for part in parts(schemas[0] if len(schemas) == 1 else {"allOf": schemas}, shared, variants=variants):
            if kind := part.get("type"):
                for name in (kind,) if type(kind) is str else kind:
                    if name != "null" and name not in self.types:
                        self.types.append(name)
            if "properties" in part:
                for name, value in part["properties"].items():
                    self.properties.setdefault(name, []).append(value)
            if "items" in part and isinstance(part["items"], dict):
                self.items.append(part["items"])
            if "required" in part:
                self.required += part["required"]
            if "$ref" in part:
                self.referenced = True
            if not self.description:
                self.description = part.get("description", "")
