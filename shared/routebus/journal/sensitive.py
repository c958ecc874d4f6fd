"""Which arguments are sensitive, at any depth, and masking them."""

from collections.abc import Iterator, Mapping
from typing import Any
from weakref import WeakKeyDictionary

from routebus.catalog.overrides import settings_for
from routebus.catalog.routes import Route
from routebus.catalog.schemas import REF_PREFIX, objects_in, reachable
from routebus.config.planning import RouteSettings
from routebus_contracts.base import Json

MASK = "[redacted]"
Found = list[tuple[str, Any]]
"""The path and the value of everything that was masked."""

_marked: WeakKeyDictionary[Route, frozenset[str]] = WeakKeyDictionary()


def _is_secret(schema: Json) -> bool:
    return schema.get("format") == "password" or schema.get("writeOnly") is True


def _holds_secret(schema: Any) -> bool:
    return any(map(_is_secret, objects_in(schema)))


def marked(route: Route) -> frozenset[str]:
    """The arguments that the spec marks as sensitive, wholly or in part; "*" if undeclared ones may be."""
    if (names := _marked.get(route)) is None:
        whole = route.input_schema
        schemas = whole["properties"] | {
            "*": {k: v for k, v in whole.items() if k not in ("properties", "$defs")}
        }
        names = _marked[route] = frozenset(
            {
                name
                for name, schema in schemas.items()
                if _holds_secret([schema, reachable(schema, route.shared)])
            }
            | {name for name, parameter in route.parameters.items() if parameter.sensitive}
        )
    return names


def secret_names(route: Route) -> Iterator[str]:
    """The names, at any depth, whose own value is sensitive."""
    yield from (name for name, parameter in route.parameters.items() if parameter.sensitive)
    masker, whole = _Masker(route.shared, set(), set()), route.input_schema
    for node in objects_in([whole, reachable(whole, route.shared)]):
        if isinstance(properties := node.get("properties"), dict):
            yield from (
                name for name, own in properties.items() if any(map(_is_secret, masker.alternatives([own])))
            )


def configured(route: Route, routes: Mapping[str, RouteSettings]) -> list[str]:
    return settings_for(route, routes).sensitive if routes else []


def mask_arguments(route: Route, arguments: Json, routes: Mapping[str, RouteSettings]) -> tuple[Json, Found]:
    """A configured name counts at any depth, as does a dotted path such as `user.token`."""
    names, local = marked(route), configured(route, routes)
    if not names and not local:
        return arguments, []
    paths = {name for name in names if name in route.parameters and route.parameters[name].sensitive}
    masker = _Masker(route.shared, set(local), paths | set(local))
    schemas = list(masker.alternatives([route.input_schema]))
    return masker.members(arguments, schemas, ""), masker.found


def mask_names(arguments: Json, names: set[str]) -> tuple[Json, Found]:
    masker = _Masker({}, names, names)
    return masker.members(arguments, [], ""), masker.found


class _Masker:
    def __init__(self, shared: Mapping[str, Json], names: set[str], paths: set[str]) -> None:
        self.shared, self.names, self.paths = shared, names, paths
        self.found: Found = []

    def alternatives(self, schemas: list[Any]) -> Iterator[Json]:
        """Every schema that may describe a value: one secret branch is enough to hide it."""
        seen: set[int] = set()
        while schemas:
            schema = schemas.pop()
            if isinstance(schema, list):
                schemas.extend(schema)
            elif isinstance(schema, dict) and id(schema) not in seen:
                seen.add(id(schema))
                yield schema
                schemas.extend(schema.get(word) for word in ("allOf", "anyOf", "oneOf", "then", "else"))
                schemas.append(self._target(schema.get("$ref")))

    def _target(self, ref: object) -> Any:
        if not isinstance(ref, str):
            return None
        node: Any = self.shared
        for step in ref.removeprefix(REF_PREFIX).split("/"):
            node = node.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(node, Mapping) else None
        return node

    def members(self, value: Json, schemas: list[Json], prefix: str) -> Json:
        masked = {}
        for name, member in value.items():
            described = [own for schema in schemas for own in _member_schemas(schema, name)]
            masked[name] = self._value(member, described, f"{prefix}{name}", name in self.names)
        return masked

    def _value(self, value: Any, described: list[Any], path: str, named: bool = False) -> Any:
        schemas = list(self.alternatives(described))
        if named or path in self.paths or any(map(_is_secret, schemas)):
            self.found.append((path, value))
            return MASK
        if isinstance(value, dict):
            return self.members(value, schemas, f"{path}.")
        if isinstance(value, list | tuple):
            items = [schema.get(word) for schema in schemas for word in ("items", "prefixItems", "contains")]
            return [self._value(item, list(items), path) for item in value]
        return value


def _member_schemas(schema: Json, name: str) -> list[Any]:
    properties, patterns = schema.get("properties"), schema.get("patternProperties")
    if isinstance(properties, dict) and name in properties:
        return [properties[name]]
    return [schema.get("additionalProperties"), *(patterns.values() if isinstance(patterns, dict) else ())]
