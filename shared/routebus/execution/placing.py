"""Putting a looked-up value into a call's arguments, in the type that the schema has there."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import msgspec

from routebus.catalog.records import with_value
from routebus.catalog.routes import Route
from routebus.catalog.shapes import Shape, first
from routebus.execution.checks import Refusal
from routebus.execution.selecting import same
from routebus_contracts.base import Json
from routebus_contracts.jsontext import to_json
from routebus_contracts.selections import Lookup

_TYPES = {
    bool: {"boolean"},
    int: {"integer", "number"},
    float: {"number"},
    Decimal: {"number"},
    str: {"string"},
}


def placed(route: Route, arguments: Json, lookup: Lookup, found: Any) -> Json:
    if lookup.use == "rest":
        return _with_rest(route, arguments, found)
    path, name = lookup.argument, ".".join(lookup.argument)[:100]
    if not path:
        raise Refusal("not_sent", "invalid_arguments", "a look-up names no argument for its value")
    own: Any = arguments
    for step in path:
        own = own.get(step) if isinstance(own, dict) else None
    match lookup.use:
        case "set":
            value = found
        case "member":
            value = _listed(own) + [one for one in _listed(found) if not _among(one, _listed(own))]
        case "keep":
            value = _listed(found) + [one for one in _listed(own) if not _among(one, _listed(found))]
        case "drop":
            if not all(_among(one, _listed(found)) for one in _listed(own)):
                refusal = Refusal("not_sent", "not_found", f"what was to be taken out of {name} is not in it")
                refusal.problem.body = {"argument": name, "matches": []}
                raise refusal
            value = [one for one in _listed(found) if not any(same(one, mine) for mine in _listed(own))]
        case _:
            if not isinstance(own, str) or not isinstance(found, str | None):
                raise Refusal("not_sent", "invalid_arguments", f"{name} is no text, so nothing can be added")
            value = _joined(found or "", own) if lookup.use == "append" else _joined(own, found or "")
    return dict(with_value(arguments, tuple(path), converted(route, path, value)))


def _with_rest(route: Route, arguments: Json, record: Any) -> Json:
    """Each body field that the call leaves out, as the record has it."""
    if not isinstance(record, dict):
        raise Refusal("not_sent", "invalid_arguments", "the record that would be replaced could not be read")
    whole = dict(arguments)
    for name, parameter in route.parameters.items():
        present = record if parameter.location == "body_root" else record.get(parameter.wire_name or name)
        own = arguments.get(name, {} if isinstance(present, dict) else None)
        if not parameter.location.startswith("body") or present is None:
            continue
        if isinstance(own, dict) and isinstance(present, dict):
            value = present | own
        elif name in arguments or first("readOnly", parameter.json_schema, route.shared):
            continue
        else:
            value = present
        if route.accepts(name, value):
            whole[name] = value
        elif present:
            message = f"the call replaces the whole record, and would lose its {name[:100]}; give that too"
            raise Refusal("not_sent", "invalid_arguments", message)
    return whole


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _among(value: Any, others: list[Any]) -> bool:
    return any(same(other, value) for other in others)


def _joined(first: str, second: str) -> str:
    if not (first and second) or first[-1].isspace() or second[0].isspace():
        return first + second
    return first + ("\n" if "\n" in first + second else " ") + second


def converted(route: Route, path: Sequence[str], value: Any) -> Any:
    """`7` as `"7"` or the reverse, and one value as a list of one. Whatever would lose something is left."""
    schemas = [route.input_schema]
    for step in path:
        schemas = Shape(schemas, route.shared, True).properties.get(step, [])
    return _converted(value, schemas, route)


def _converted(value: Any, schemas: list[Any], route: Route) -> Any:
    shape = Shape(schemas, route.shared, True)
    if isinstance(value, list):
        return [_converted(member, shape.items, route) for member in value]
    own = _TYPES.get(type(value))
    if own is None or not shape.types or own & set(shape.types):
        return value
    if "string" in shape.types:
        return to_json(value).decode()
    if "array" in shape.types:
        return [_converted(value, shape.items, route)]
    if isinstance(value, str):
        try:
            read = msgspec.json.decode(value, type=int | float | bool)
        except msgspec.DecodeError:
            return value
        if _TYPES[type(read)] & set(shape.types) and to_json(read).decode() == value:
            return read
    return value
