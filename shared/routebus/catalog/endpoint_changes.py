"""Where two versions of an endpoint differ, and how much each difference matters."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel

from routebus.catalog.changes import REWORDED, SchemaChange, Severity, canonical, change, some
from routebus.catalog.routes import Route
from routebus.catalog.schema_changes import schema_changes
from routebus_contracts.base import Json
from routebus_contracts.specs import FieldSpec, ParameterSpec

WRITING_METHODS = ("POST", "PUT", "PATCH", "DELETE")
_LISTED = 8
_Member = TypeVar("_Member", ParameterSpec, FieldSpec)

# An attribute in neither table is breaking, so one added to a spec later cannot pass unseen.
_FIXED: dict[str, Severity] = {
    **dict.fromkeys(("description", "tags", "deprecated"), "info"),
    **dict.fromkeys(("aliases", "operation_aliases"), "compatible"),
    **dict.fromkeys(
        ("auth_requirements", "execution_metadata", "provider", "access_mode", "remote"), "security"
    ),
}
_BY_VALUE: dict[str, Callable[[Any, Any], Severity]] = {
    "required": lambda _, new: "breaking" if new else "compatible",
    "sensitive": lambda _, new: "compatible" if new else "security",
    "method": lambda _, new: "security" if str(new).upper() in WRITING_METHODS else "breaking",
    "read_only": lambda old, new: "security" if old is True or new is False else "breaking",
    "destructive": lambda _, new: "security" if new else "breaking",
}


def attribute_changes(
    prefix: str, old: BaseModel, new: BaseModel, apart: Collection[str]
) -> Iterator[SchemaChange]:
    before, after = (spec.model_dump(mode="json", exclude={"metadata", *apart}) for spec in (old, new))
    for name, was in before.items():
        if canonical(was) != canonical(now := after[name]):
            severity = _BY_VALUE[name](was, now) if name in _BY_VALUE else _FIXED.get(name, "breaking")
            kind = f"{name}_changed"
            yield change(prefix + name, kind, severity, was, now, "reworded" if kind == REWORDED else "")


def order_changes(path: str, old: Collection[str], new: Collection[str]) -> Iterator[SchemaChange]:
    if [name for name in old if name in new] != [name for name in new if name in old]:
        yield change(path, "order_changed", "compatible", message="reordered")


def endpoint_changes(old: Route, new: Route) -> list[SchemaChange]:
    """Paths are relative to the endpoint."""
    apart = ("parameters", "input_schema", "output_fields", "output_schema")
    fields = [{field.name: field for field in route.endpoint.output_fields} for route in (old, new)]
    added = new.parameters.keys() - old.parameters.keys()
    return [
        *attribute_changes("", old.endpoint, new.endpoint, apart),
        *_member_changes("parameters", "parameter", _parameters(old), _parameters(new)),
        *schema_changes("input_schema", _rules(old, ()), _rules(new, added)),
        *_member_changes("output_fields", "field", *fields),
        *schema_changes("output_schema", old.endpoint.output_schema, new.endpoint.output_schema),
    ]


def _parameters(route: Route) -> dict[str, ParameterSpec]:
    """Each with the schema that its value is checked against, wherever the spec gives it."""
    schemas = route.input_schema["properties"]
    return {
        name: p.model_copy(update={"json_schema": _overlaid(p.json_schema, schemas[name])})
        for name, p in route.parameters.items()
    }


def _overlaid(listed: Json, checked: Any) -> Json:
    if not isinstance(checked, dict):
        return {"allOf": [checked]}
    # Where a spec gives two that disagree, a change to either must show.
    return checked if listed.items() <= checked.items() else checked | {"listed": listed}


def _rules(route: Route, added: Collection[str]) -> Json:
    """What the input schema says beyond its parameters. A new parameter's needs break no old call."""
    rules = {key: value for key, value in route.input_schema.items() if key not in ("properties", "required")}
    if isinstance(needs := rules.get("dependentRequired"), dict):
        rules["dependentRequired"] = {name: need for name, need in needs.items() if name not in added}
    return rules


def _member_changes(
    path: str, noun: str, old: Mapping[str, _Member], new: Mapping[str, _Member]
) -> Iterator[SchemaChange]:
    added = {name: member for name, member in new.items() if name not in old}
    demanding = [name for name, member in added.items() if _is_demanding(member)]
    words = ("required parameter", "optional parameter") if noun == "parameter" else ("typed field", "field")
    yield from _listed(
        path, f"{noun}_removed", "breaking", [n for n in old if n not in new], f"{noun} removed"
    )
    yield from _listed(path, f"{noun}_added", "breaking", demanding, f"{words[0]} added")
    harmless = [name for name, member in added.items() if not _is_demanding(member)]
    yield from _listed(path, f"{noun}_added", "compatible", harmless, f"{words[1]} added")
    yield from order_changes(path, old, new)
    for name in (name for name in old if name in new):
        yield from attribute_changes(f"{path}.{name}.", old[name], new[name], ["json_schema"])
        yield from schema_changes(f"{path}.{name}.json_schema", old[name].json_schema, new[name].json_schema)


def _is_demanding(member: ParameterSpec | FieldSpec) -> bool:
    return member.required if isinstance(member, ParameterSpec) else bool(member.json_schema)


def _listed(path: str, kind: str, severity: Severity, names: list[str], message: str) -> list[SchemaChange]:
    side = "new" if kind.endswith("added") else "old"
    if len(names) > _LISTED:
        return [change(path, kind, severity, message=f"{message}: {some(names)}", **{side: names})]
    return [change(f"{path}.{name}", kind, severity, message=message, **{side: name}) for name in names]
