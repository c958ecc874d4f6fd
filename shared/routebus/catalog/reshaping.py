"""What a written spec may say about a result beyond its schema, and the part of that which is refused.

`server_projection` names the argument that asks the tool for some fields. `result_path` says where a selected
field is put. `unit_normalization` converts a value, which Routebus does not do.
"""

from collections.abc import Sequence
from typing import Any

from routebus.catalog.routes import Route
from routebus_contracts.base import Json
from routebus_contracts.specs import FieldSpec


def _places(field: FieldSpec) -> tuple[list[str], list[str]]:
    """Where it is and where it goes. The step into a list at the top may be left unsaid."""
    source = field.path or [field.name]
    source, target = (path[path[0] == "*" :] for path in (source, field.result_path or source))
    return source, target


def _lists_in(path: list[str]) -> list[str]:
    return path[: len(path) - path[::-1].index("*")] if "*" in path else []


def not_honoured(route: Route, fields: Sequence[str]) -> str | None:
    """Why a call for `fields`, or with none for all, would not get the data that the spec promises."""
    for field in route.endpoint.output_fields:
        rule, path = field.unit_normalization or {}, ".".join(s for s in field.path if s != "*")
        returned = not fields or any(
            name == field.name or f"{path}.".startswith(f"{name}.") for name in fields
        )
        if returned and (rule.get("scale", 1), rule.get("offset", 0)) != (1, 0):
            return f"{route.id}: unit_normalization of {field.name} is not supported; remove it"
        if field.result_path and field.name in fields:
            source, target = _places(field)
            if (
                not (source and target)
                or "*" in (source[-1], target[-1])
                or _lists_in(source) != _lists_in(target)
            ):
                return f"{route.id}: result_path of {field.name} leaves its list, which is not supported"
    projection = route.endpoint.server_projection
    if fields and projection and str(projection.get("parameter")) not in route.parameters:
        return f"{route.id}: server_projection names no parameter of the endpoint; declare it, or remove that"
    return None


def projection_argument(route: Route, fields: Sequence[str]) -> Json:
    """The argument that asks the tool for `fields`, or with none for all that are declared."""
    if not (rule := route.endpoint.server_projection):
        return {}
    known = rule["field_map"] if isinstance(rule.get("field_map"), dict) else {}
    wanted = fields or [field.name for field in route.endpoint.output_fields]
    names, argument = list(dict.fromkeys(str(known.get(name, name)) for name in wanted)), rule["parameter"]
    joined = str(rule.get("separator", ",")).join(names)
    return {argument: joined if route.accepts(argument, joined) else names}


def moved(route: Route, data: Any, fields: Sequence[str]) -> Any:
    """`data` with each of `fields` at its `result_path`."""
    moves = [_places(f) for f in route.endpoint.output_fields if f.result_path and f.name in fields]
    return _moved(data, [(source, target) for source, target in moves if source != target])


def _moved(value: Any, moves: list[tuple[list[str], list[str]]]) -> Any:
    if not moves or not isinstance(value, dict | list):
        return value
    if isinstance(value, list):
        inner = [(s[s[0] == "*" :], t[t[0] == "*" :]) for s, t in moves]
        return [_moved(item, inner) for item in value]
    value = {
        key: _moved(member, [(s[1:], t[1:]) for s, t in moves if "*" in s and s[0] == key])
        for key, member in value.items()
    }
    # All are taken before any is put, so two fields may trade places.
    taken = [
        (target, found) for source, target in moves if "*" not in source for found in _take(value, source)
    ]
    for target, found in taken:
        _put(value, target, found)
    return value


def _take(node: Json, path: list[str]) -> list[Any]:
    """The value, if it is there. A parent that it leaves empty goes too."""
    if len(path) == 1:
        return [node.pop(path[0])] if path[0] in node else []
    if not isinstance(node.get(path[0]), dict):
        return []
    child = node[path[0]] = dict(node[path[0]])
    if (found := _take(child, path[1:])) and not child:
        del node[path[0]]
    return found


def _put(node: Json, path: list[str], value: Any) -> None:
    for step in path[:-1]:
        node[step] = dict(node[step]) if isinstance(node.get(step), dict) else {}
        node = node[step]
    node[path[-1]] = value
