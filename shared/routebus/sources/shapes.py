"""What a normalised schema says about a value, seen through references and combinations."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from routebus.catalog.schemas import REF_PREFIX
from routebus_contracts.base import Json

_MAX_PARTS = 500


def parts(schema: Any, shared: Mapping[str, Json], *, variants: bool = False) -> Iterator[Json]:
    """The schema and all that apply with it, in the document's order; with `variants`, all that may."""
    stack, seen = [schema], set()
    while stack and len(seen) < _MAX_PARTS:
        node = stack.pop()
        if not isinstance(node, dict) or id(node) in seen:
            continue
        seen.add(id(node))
        yield node
        for key in ("oneOf", "anyOf"):
            if key in node:
                choices = [choice for choice in node[key] if not _is_null(choice)]
                if variants or len(choices) == 1:
                    stack.extend(reversed(choices))
        if "allOf" in node:
            stack.extend(reversed(node["allOf"]))
        if "$ref" in node:
            stack.append(shared.get(node["$ref"].removeprefix(REF_PREFIX)))


def _is_null(schema: Any) -> bool:
    return isinstance(schema, dict) and schema.get("type") == "null"


def first(key: str, schema: Any, shared: Mapping[str, Json]) -> Any:
    return next((part[key] for part in parts(schema, shared) if key in part), None)


def is_sensitive(schema: Json, shared: Mapping[str, Json]) -> bool:
    found = list(parts(schema, shared, variants=True))
    found += [item for part in found for item in parts(part.get("items"), shared, variants=True)]
    return any(part.get("writeOnly") or part.get("format") == "password" for part in found)


@dataclass(slots=True)
class Shape:
    """The parts of a schema, added up. A property has one schema for each part that names it."""

    types: list[str] = field(default_factory=list)
    properties: dict[str, list[Any]] = field(default_factory=dict)
    required: list[str] = field(default_factory=list)
    items: list[Json] = field(default_factory=list)
    description: str = ""
    referenced: bool = False


def shape_of(schemas: list[Any], shared: Mapping[str, Json], *, variants: bool = False) -> Shape:
    shape = Shape()
    for part in parts(schemas[0] if len(schemas) == 1 else {"allOf": schemas}, shared, variants=variants):
        if kind := part.get("type"):
            listed = [kind] if isinstance(kind, str) else kind
            shape.types += [name for name in listed if name != "null" and name not in shape.types]
        if "properties" in part:
            for name, value in part["properties"].items():
                shape.properties.setdefault(name, []).append(value)
        if isinstance(part.get("items"), dict):
            shape.items.append(part["items"])
        shape.required += part.get("required", ())
        shape.description = shape.description or part.get("description", "")
        shape.referenced = shape.referenced or "$ref" in part
    return shape
