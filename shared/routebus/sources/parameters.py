"""Schemas as named arguments."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from routebus.catalog.shapes import Shape, first, is_sensitive, parts
from routebus.sources.imported import Names
from routebus_contracts.base import Json
from routebus_contracts.specs import Location, ParameterSpec


def parameter(name: str, schema: Json, shared: Mapping[str, Json], **facts: Any) -> ParameterSpec:
    """The schema's description moves to the parameter, where a rewording is no change of type."""
    description = facts.pop("description", "") or first("description", schema, shared) or ""
    return ParameterSpec(
        name=name,
        description=description.strip(),
        json_schema={key: value for key, value in schema.items() if key != "description"},
        sensitive=is_sensitive(schema, shared),
        **facts,
    )


def _combined(schemas: list[Any], keyword: str) -> Json:
    if len(schemas) == 1 and isinstance(schemas[0], dict):
        return schemas[0]
    distinct = [schema for index, schema in enumerate(schemas) if schema not in schemas[:index]]
    if len(distinct) == 1 and isinstance(distinct[0], dict):
        return distinct[0]
    return {} if distinct == [True] else {keyword: distinct}


def properties_as_parameters(
    schema: Json, shared: Mapping[str, Json], location: Location
) -> list[ParameterSpec]:
    """An object's properties, those of its variants, and names that it only requires or tests."""
    own = Shape([schema], shared)
    possible = Shape([schema], shared, variants=True)
    found = {name: _combined(values, "allOf") for name, values in own.properties.items()}
    found |= {
        name: _combined(values, "anyOf") for name, values in possible.properties.items() if name not in found
    }
    tested = Shape([part.get("if") for part in parts(schema, shared, variants=True)], shared, variants=True)
    needs = [need for part in parts(schema, shared) for need in part.get("dependentRequired", {}).items()]
    mentioned = [*possible.required, *tested.properties, *tested.required]
    mentioned += [name for trigger, needed in needs for name in (trigger, *needed)]
    found |= {name: {} for name in mentioned if name not in found}
    required = set(own.required)
    return [
        parameter(name, value, shared, required=name in required, location=location)
        for name, value in found.items()
        if name
    ]


def object_rules(schema: Json, shared: Mapping[str, Json]) -> Json:
    """What an object's schema says beyond its properties, and still holds beside other arguments."""
    rules: Json = {}
    for part in parts(schema, shared):
        for key in ("additionalProperties", "unevaluatedProperties"):
            if part.get(key, False) is not False:
                rules.setdefault("additionalProperties", part[key] or True)
        if "if" in part and (condition := _condition(part, schema, shared)):
            rules.setdefault("allOf", []).append(condition)
        for key in ("patternProperties", "dependentRequired"):
            if key in part:
                rules[key] = rules.get(key, {}) | part[key]
        for key in ("anyOf", "oneOf"):
            choices = part.get(key, ())
            if choices and all(isinstance(c, dict) and c.keys() == {"required"} for c in choices):
                rules.setdefault(key, choices)
    if any(part.get("additionalProperties") for part in parts(schema, shared, variants=True)):
        rules.setdefault("additionalProperties", True)
    return rules


def _condition(part: Json, whole: Json, shared: Mapping[str, Json]) -> Json | None:
    """The names that a `then` requires, where its `if` only tests properties that are given."""
    test = part["if"]
    if not isinstance(test, dict) or not test.keys() <= {"properties", "required", "type"}:
        return None
    always = Shape([whole], shared).required
    needed = [
        name for name in dict.fromkeys(Shape([part.get("then")], shared).required) if name not in always
    ]
    properties = test.get("properties", {})
    given = list(dict.fromkeys([*properties, *test.get("required", ())]))
    return (
        {"if": {"properties": properties, "required": given}, "then": {"required": needed}}
        if needed
        else None
    )


def with_distinct_names(parameters: list[ParameterSpec]) -> list[ParameterSpec]:
    """Names that collide become `path__code` and `body__code`."""
    if len({p.name for p in parameters}) == len(parameters):
        return parameters
    counts = Counter(p.name for p in parameters)
    names = Names()
    for name in (name for name, count in counts.items() if count == 1):
        names.claim(name)

    def renamed(p: ParameterSpec) -> ParameterSpec:
        name = names.claim(f"{p.location.removesuffix('_root')}__{p.name}")
        return p.model_copy(update={"name": name, "wire_name": p.name})

    return [p if counts[p.name] == 1 else renamed(p) for p in parameters]
