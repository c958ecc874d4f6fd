"""A route as it is shown to a model or listed to a client: compact, bounded and self-contained."""

from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import msgspec

from routebus.catalog.routes import Route
from routebus.catalog.schemas import resolve
from routebus_contracts.base import Json
from routebus_contracts.discovery import RouteCard

MAX_DESCRIPTION = 500
MAX_FIELDS = 100
MAX_SCHEMA_BYTES = 8_000
MAX_ARGUMENTS = 100

_MAX_NODES = 1_000
_MAX_ENUM = 200
# (levels of nesting, characters of each description), from the fullest form to the barest.
_DETAIL = ((6, 300), (4, 160), (3, 100), (2, 80), (1, 60), (1, 0))
_CONSTRAINTS = (
    *("type", "format", "pattern", "const", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("multipleOf", "minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "required"),
)
_schemas: WeakKeyDictionary[Route, bytes] = WeakKeyDictionary()


def clip(text: str, limit: int) -> str:
    """One line of at most `limit` characters."""
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def card(route: Route, *, schemas: bool) -> RouteCard:
    """A large input schema loses detail, but accepts all that the real one does."""
    endpoint = route.endpoint
    return RouteCard(
        route=route.id,
        tool=route.tool.key,
        description=clip(endpoint.description or route.tool.description, MAX_DESCRIPTION),
        read_only=endpoint.read_only,
        destructive=endpoint.destructive,
        schema_fingerprint=route.fingerprint,
        input_schema=_input_schema(route) if schemas else None,
        output_fields=[field.name for field in endpoint.output_fields[:MAX_FIELDS]],
    )


def _input_schema(route: Route) -> Json:
    if route not in _schemas:
        _schemas[route] = _fitted(route)
    return msgspec.json.decode(_schemas[route], type=Json)


def _fitted(route: Route) -> bytes:
    full = route.input_schema
    names = sorted(route.parameters, key=lambda name: not route.parameters[name].required)[:MAX_ARGUMENTS]
    closed = full["additionalProperties"] is False and len(names) == len(route.parameters)
    frame = {
        "type": "object",
        "required": [name for name in names if route.parameters[name].required],
        "additionalProperties": not closed or "patternProperties" in full,
    }
    for depth, chars in _DETAIL:
        sketch = _Sketch(route.shared, chars)
        properties = {name: sketch.argument(route, name, depth) for name in names}
        encoded = msgspec.json.encode(frame | {"properties": properties})
        if len(encoded) <= MAX_SCHEMA_BYTES:
            return encoded
    return msgspec.json.encode(frame | {"properties": {name: {} for name in names}})


class _Sketch:
    """Inlines references and leaves out keywords, in ways that can only widen a schema."""

    def __init__(self, shared: Mapping[str, Json], chars: int) -> None:
        self._shared, self._chars, self._nodes = shared, chars, _MAX_NODES

    def argument(self, route: Route, name: str, depth: int) -> Json:
        parameter = route.parameters[name]
        sketch = self._of(route.input_schema["properties"][name], depth)
        if parameter.description and self._chars:
            sketch["description"] = clip(parameter.description, self._chars)
        if parameter.sensitive:
            return {key: sketch[key] for key in ("type", "description") if key in sketch}
        return sketch

    def _of(self, node: Any, depth: int) -> Json:
        schema = resolve(node, self._shared)
        sketch = {key: schema[key] for key in _CONSTRAINTS if key in schema}
        if isinstance(choices := schema.get("enum"), list) and len(choices) <= _MAX_ENUM:
            sketch["enum"] = choices
        if self._chars and isinstance(text := schema.get("description"), str):
            sketch["description"] = clip(text, self._chars)
        if self._chars and isinstance(schema.get("default"), str | int | float):
            sketch["default"] = schema["default"]
        self._nodes -= 1
        if depth > 1 and self._nodes > 0:
            sketch |= self._children(schema, depth - 1)
        return sketch

    def _children(self, schema: Json, depth: int) -> Json:
        found: Json = {}
        if isinstance(properties := schema.get("properties"), dict):
            found["properties"] = {name: self._of(value, depth) for name, value in properties.items()}
        if isinstance(schema.get("items"), dict) and "prefixItems" not in schema:
            found["items"] = self._of(schema["items"], depth)
        # Widened branches may overlap, which `oneOf` would refuse.
        for keyword, shown in (("allOf", "allOf"), ("oneOf", "anyOf"), ("anyOf", "anyOf")):
            if isinstance(branches := schema.get(keyword), list) and branches:
                found[shown] = [self._of(branch, depth) for branch in branches]
        return found
