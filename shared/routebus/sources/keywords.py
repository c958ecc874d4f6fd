"""The JSON Schema keywords that hold no subschema, repaired to 2020-12 or dropped."""

import json
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from routebus.catalog.schemas import Checker
from routebus.sources.limits import MAX_PATTERN_LENGTH
from routebus_contracts.base import Json

_TYPES = {name: name for name in ("string", "number", "integer", "boolean", "array", "object", "null")} | {
    "file": "string",
    "str": "string",
    "float": "number",
    "double": "number",
    "int": "integer",
    "long": "integer",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
}
_COUNTS = [f"{end}{what}" for end in ("min", "max") for what in ("Length", "Items", "Properties", "Contains")]
_BOUNDS = {"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"}


@lru_cache(maxsize=4096)
def _compiles(pattern: str, for_names: bool) -> bool:
    return Checker(
        {"patternProperties": {pattern: {"type": "null"}}} if for_names else {"pattern": pattern}, {}
    ).usable


def usable_pattern(value: Any, for_names: bool = False) -> bool:
    return isinstance(value, str) and len(value) <= MAX_PATTERN_LENGTH and _compiles(value, for_names)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _is_text(value: Any) -> bool:
    return type(value) is str and value != ""


_CHECKS: dict[str, Callable[[Any], bool]] = {
    **dict.fromkeys(("description", "title", "format", "contentEncoding", "contentMediaType"), _is_text),
    **dict.fromkeys(("readOnly", "writeOnly", "deprecated", "uniqueItems"), lambda value: value is True),
    **dict.fromkeys(_COUNTS, lambda value: _is_number(value) and 0 <= value < 2**63 and value == int(value)),
    **dict.fromkeys((*_BOUNDS, *_BOUNDS.values()), _is_number),
    **dict.fromkeys(("default", "const"), lambda _: True),
    "multipleOf": lambda value: _is_number(value) and value > 0,
    "enum": lambda value: isinstance(value, list) and bool(value),
    "pattern": usable_pattern,
}


def plain_keywords(raw: Json) -> Json:
    schema = {}
    for key, value in raw.items():
        if key in _CHECKS and _CHECKS[key](value):
            schema[key] = value
    if "type" in raw and (kind := _type(raw["type"])):
        schema["type"] = kind
        if raw["type"] == "file":
            schema["format"] = "binary"
        if kind == "string" and schema.get("format") == "int-or-string":
            kind = schema["type"] = ["string", "integer"]
        if "enum" in schema:
            schema["enum"] = [_as_type(value, kind) for value in schema["enum"]]
    if "minimum" in schema or "maximum" in schema:
        for bound, exclusive in _BOUNDS.items():
            if raw.get(exclusive) is True and bound in schema:
                schema[exclusive] = schema.pop(bound)
    return schema


def _type(raw: Any) -> str | list[str] | None:
    if isinstance(raw, str):
        return _TYPES.get(raw.strip().lower())
    if not isinstance(raw, list):
        return None
    # A bare `null` in a YAML list of types is read as the value.
    names = [_TYPES.get("null" if name is None else str(name).lower(), "") for name in raw]
    return list(dict.fromkeys(names)) if all(names) else None


def _as_type(value: Any, kind: str | list[str]) -> Any:
    """`type: string` with `enum: [1, 2]`, or the reverse, would otherwise accept nothing."""
    if kind == "string" and isinstance(value, int | float):
        return json.dumps(value)
    if kind == "integer" and isinstance(value, str) and value.isdecimal() and len(value) < 20:
        return int(value)
    if kind == "boolean" and value in ("true", "false"):
        return value == "true"
    return value


def allow_null(schema: Json) -> Json:
    if schema.keys() & {"$ref", "allOf", "anyOf", "oneOf", "const", "not"}:
        notes = ("description", "title", "default", "readOnly", "writeOnly", "deprecated")
        outer = {key: schema.pop(key) for key in notes if key in schema}
        return outer | {"anyOf": [schema, {"type": "null"}]}
    if kind := schema.get("type"):
        schema["type"] = list(dict.fromkeys([*([kind] if isinstance(kind, str) else kind), "null"]))
    if "enum" in schema and None not in schema["enum"]:
        schema["enum"] = [*schema["enum"], None]
    return schema
