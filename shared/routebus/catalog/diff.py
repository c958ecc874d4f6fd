"""Explaining why two specs have different fingerprints. The executor still needs an exact one."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel

from routebus.catalog.changes import (
    REWORDED,
    SEVERITIES,
    SchemaChange,
    SchemaDiffReport,
    Severity,
    canonical,
    change,
    schema_changes,
    some,
)
from routebus.catalog.routes import Route
from routebus.catalog.schemas import reachable, references, schemas_of
from routebus.catalog.shapes import Shape
from routebus_contracts.base import Json
from routebus_contracts.specs import EndpointSpec, FieldSpec, ParameterSpec, ToolSpec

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
    added = new.parameters.keys() - old.parameters.keys()
    return [
        *attribute_changes("", old.endpoint, new.endpoint, apart),
        *_member_changes("parameters", "parameter", _parameters(old), _parameters(new)),
        *schema_changes("input_schema", _rules(old, ()), _rules(new, added)),
        *_field_changes(old, new),
        *schema_changes(
            "output_schema", old.endpoint.output_schema, new.endpoint.output_schema, returned=True
        ),
    ]


def _field_changes(old: Route, new: Route) -> Iterator[SchemaChange]:
    """A new field can push a nested one off the list, or become the record's label. Neither breaks a call."""
    before, after = ({field.name: field for field in route.endpoint.output_fields} for route in (old, new))
    if after.keys() - before.keys():
        for name in before.keys() & after.keys():
            after[name] = after[name].model_copy(update={"identifier": before[name].identifier})
    unlisted = [name for name, field in before.items() if name not in after and _still_returned(field, new)]
    yield from _listed("output_fields", "field_unlisted", "compatible", unlisted, "comes with its parent now")
    kept = {name: field for name, field in before.items() if name not in unlisted}
    yield from _member_changes("output_fields", "field", kept, after)


def _still_returned(field: FieldSpec, route: Route) -> bool:
    schemas = [route.endpoint.output_schema]
    for step in field.path:
        shape = Shape(schemas, route.shared, variants=True)
        schemas = shape.items if step == "*" else shape.properties.get(step, [])
    return "." in field.name and len(field.path) > 1 and bool(schemas)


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
    yield from _listed(
        path, f"{noun}_removed", "breaking", [n for n in old if n not in new], f"{noun} removed"
    )
    yield from _listed(path, f"{noun}_added", "breaking", demanding, f"required {noun} added")
    harmless = [name for name, member in added.items() if not _is_demanding(member)]
    yield from _listed(path, f"{noun}_added", "compatible", harmless, f"optional {noun} added")
    yield from order_changes(path, old, new)
    for name in (name for name in old if name in new):
        yield from attribute_changes(f"{path}.{name}.", old[name], new[name], ["json_schema"])
        yield from schema_changes(f"{path}.{name}.json_schema", old[name].json_schema, new[name].json_schema)


def _is_demanding(member: ParameterSpec | FieldSpec) -> bool:
    return isinstance(member, ParameterSpec) and member.required


def _listed(path: str, kind: str, severity: Severity, names: list[str], message: str) -> list[SchemaChange]:
    side = "new" if kind.endswith("added") else "old"
    if len(names) > _LISTED:
        return [change(path, kind, severity, message=f"{message}: {some(names)}", **{side: names})]
    return [change(f"{path}.{name}", kind, severity, message=message, **{side: name}) for name in names]


__all__ = ["SchemaChange", "SchemaDiffReport", "compare_endpoint_specs", "compare_tool_specs"]

_FOLLOW_FROM_SCHEMA = {"field_added", "field_removed", "order_changed", "schema_changed", "schema_widened"}


def compare_endpoint_specs(old: EndpointSpec, new: EndpointSpec) -> SchemaDiffReport:
    """Explain the differences between two endpoints. Schemas that they share are their tools' to compare."""
    changes = _endpoint(*(Route(ToolSpec(name="tool", endpoints=[spec]), spec) for spec in (old, new)))
    return _report(old.fingerprint, new.fingerprint, changes)


def compare_tool_specs(old: ToolSpec, new: ToolSpec) -> SchemaDiffReport:
    """Explain why two tool fingerprints differ. A change that many endpoints share is reported once."""
    fingerprints = old.fingerprint, new.fingerprint
    if fingerprints[0] == fingerprints[1]:
        return _report(*fingerprints, [])
    before, after = ({endpoint.name: endpoint for endpoint in tool.endpoints} for tool in (old, new))
    kept = {
        name: _endpoint(Route(old, endpoint), Route(new, after[name]))
        for name, endpoint in before.items()
        if name in after
    }
    changes = [*attribute_changes("", old, new, ("endpoints", "schemas"))]
    changes += [_removed(name) for name in before if name not in after]
    changes += [_added(new, endpoint) for name, endpoint in after.items() if name not in before]
    changes += order_changes("endpoints", before, after)
    shared = list(_shared(old, new, kept))
    for found, users in shared:
        for name in users:
            kept[name] = _fold(kept[name], found)
    changes += [item for found, _ in shared for item in found]
    return _report(*fingerprints, changes + _grouped(kept))


def _report(old: str, new: str, changes: list[SchemaChange]) -> SchemaDiffReport:
    if old == new:
        return SchemaDiffReport(compatibility="identical", old_fingerprint=old, new_fingerprint=new)
    changes = sorted(changes or [_unexplained()], key=lambda item: -SEVERITIES.index(item.severity))
    worst = changes[0].severity
    return SchemaDiffReport(
        compatibility="security_review"
        if worst == "security"
        else "breaking"
        if worst == "breaking"
        else "compatible",
        old_fingerprint=old,
        new_fingerprint=new,
        changes=changes,
    )


def _unexplained() -> SchemaChange:
    return change("spec", "spec_changed", "breaking", message="it is written differently")


def _endpoint(old: Route, new: Route) -> list[SchemaChange]:
    if old.endpoint.fingerprint == new.endpoint.fingerprint:
        return []
    return endpoint_changes(old, new) or [_unexplained()]


def _removed(name: str) -> SchemaChange:
    return change(f"endpoints.{name}", "endpoint_removed", "breaking", old=name, message="endpoint removed")


def _added(tool: ToolSpec, endpoint: EndpointSpec) -> SchemaChange:
    writes = endpoint.read_only is False or str(endpoint.method).upper() in WRITING_METHODS
    unclassified = tool.remote and endpoint.read_only is None
    risk = "destructive" if endpoint.destructive else "mutating" if writes else "unclassified" * unclassified
    return change(
        f"endpoints.{endpoint.name}",
        "endpoint_added",
        "security" if risk else "compatible",
        new=endpoint.name,
        message=f"{risk} endpoint added".strip(),
    )


class _Users:
    """Which endpoints of a tool depend on a shared schema."""

    def __init__(self, tool: ToolSpec) -> None:
        self._schemas: dict[str, set[str]] = defaultdict(set)
        self._endpoints: dict[str, set[str]] = defaultdict(set)
        for name, schema in tool.schemas.items():
            for target in references(schema):
                self._schemas[target].add(name)
        for endpoint in tool.endpoints:
            for target in references(schemas_of(endpoint)):
                self._endpoints[target].add(endpoint.name)

    def of(self, name: str) -> set[str]:
        seen, stack = {name}, [name]
        while stack:
            stack += (unseen := self._schemas[stack.pop()] - seen)
            seen |= unseen
        return {endpoint for schema in seen for endpoint in self._endpoints[schema]}


def _shared(
    old: ToolSpec, new: ToolSpec, kept: dict[str, list[SchemaChange]]
) -> Iterator[tuple[list[SchemaChange], list[str]]]:
    """Each changed schema's changes, and the endpoints that used it before and still do."""
    earlier, later = _Users(old), _Users(new)
    sent = reachable(
        [[e.input_schema, *(p.json_schema for p in e.parameters)] for e in new.endpoints], new.schemas
    )
    incidental: dict[str, list[str]] = {"added": [], "removed": []}
    for name in old.schemas | new.schemas:
        before, after = old.schemas.get(name), new.schemas.get(name)
        if canonical(before) == canonical(after):
            continue
        users = sorted(earlier.of(name) & later.of(name) & kept.keys())
        if before is not None and after is not None:
            found = schema_changes(f"schemas.{name}", before, after, returned=name not in sent)
        elif users:
            found = [change(f"schemas.{name}", "schema_changed", "breaking", before, after)]
        else:
            # Whatever began or ceased to refer to it has a change of its own.
            incidental["added" if before is None else "removed"].append(name)
            continue
        for item in found:
            item.message += f" ({_count(users)})"
        yield found, users
    for verb, names in incidental.items():
        if names:
            yield [change("schemas", f"schemas_{verb}", "compatible", message=f"{verb}: {some(names)}")], []


def _count(endpoints: list[str]) -> str:
    if not endpoints:
        return "in no endpoint"
    return f"in {len(endpoints)} endpoint{'s' * (len(endpoints) != 1)}: {some(endpoints)}"


def _fold(own: list[SchemaChange], shared: list[SchemaChange]) -> list[SchemaChange]:
    """Drop the changes to an endpoint's fields that only echo a shared schema's. None is worse than it."""
    if any(item.path.startswith("output_schema") for item in own):
        return own
    kinds = {item.kind for item in shared}
    echoes = kinds & {REWORDED} | (_FOLLOW_FROM_SCHEMA if kinds - {REWORDED} else set())
    worst = max(SEVERITIES.index(item.severity) for item in shared)
    return [
        item
        for item in own
        if not item.path.startswith("output_fields")
        or item.kind not in echoes
        or SEVERITIES.index(item.severity) > worst
    ]


def _grouped(by_endpoint: dict[str, list[SchemaChange]]) -> list[SchemaChange]:
    groups: dict[str, tuple[SchemaChange, list[str]]] = {}
    for name, changes in by_endpoint.items():
        for item in changes:
            groups.setdefault(item.model_dump_json(), (item, []))[1].append(name)
    for item, names in groups.values():
        item.path = f"endpoints.{names[0] if len(names) == 1 else '*'}.{item.path}"
        if len(names) > 1:
            item.message += f" ({_count(names)})"
    return [item for item, _ in groups.values()]
