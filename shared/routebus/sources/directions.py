"""A schema as it applies to requests or to responses.

A `readOnly` property is no input, and a `writeOnly` one is not required of an output. Only a shared
schema that this changes gets a second copy, such as `Pet.input`.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Literal

from routebus.catalog.schemas import REF_PREFIX
from routebus.catalog.shapes import Shape, parts
from routebus.sources.normalise import NESTING, ONE_SCHEMA, SCHEMA_LISTS, SCHEMA_MAPS
from routebus_contracts.base import Json

_MAX_INLINED = 3


def subschemas(schema: Json) -> Iterator[Json]:
    stack: list[Any] = [schema]
    while stack:
        if isinstance(node := stack.pop(), dict):
            yield node
            if NESTING.isdisjoint(node):
                continue
            for key, value in node.items():
                if key in ONE_SCHEMA:
                    stack.append(value)
                elif key in SCHEMA_LISTS:
                    stack.extend(value)
                elif key in SCHEMA_MAPS:
                    stack.extend(value.values())


class Direction:
    def __init__(self, shared: dict[str, Json], side: Literal["input", "output"]) -> None:
        self._shared = shared
        self._side = side
        self._marker = "readOnly" if side == "input" else "writeOnly"
        self._seen: set[str] = set()
        self._marked: set[str] = set()
        self._waiting: list[str] = []

    def view(self, schema: Json) -> Json:
        if NESTING.isdisjoint(schema):
            return schema
        marked, names = self._scan(schema)
        self._explore(names)
        if not marked and self._marked.isdisjoint(names):
            return schema
        result: Json = self._rewrite(schema)
        while self._waiting:
            name = self._waiting.pop()
            self._shared[f"{name}.{self._side}"] = self._rewrite(self._shared[name])
        return result

    def _scan(self, schema: Json) -> tuple[bool, list[str]]:
        nodes = list(subschemas(schema))
        names = [node["$ref"].removeprefix(REF_PREFIX) for node in nodes if "$ref" in node]
        return any(self._marker in node for node in nodes), names

    def _explore(self, names: list[str]) -> None:
        """Find which shared schemas hold the marker, themselves or through references."""
        stack, found, users = list(names), [], defaultdict(list)
        while stack:
            if (name := stack.pop()) not in self._seen:
                self._seen.add(name)
                marked, targets = self._scan(self._shared[name])
                if marked or not self._marked.isdisjoint(targets):
                    found.append(name)
                for target in targets:
                    users[target].append(name)
                stack += targets
        while found:
            if (name := found.pop()) not in self._marked:
                self._marked.add(name)
                found += users[name]

    def _hidden(self, schema: Json) -> frozenset[str]:
        return frozenset(
            name
            for name, values in Shape([schema], self._shared).properties.items()
            if any(self._marker in part for value in values for part in parts(value, self._shared))
        )

    def _rewrite(self, schema: Any, hidden: frozenset[str] = frozenset(), inlined: int = 0) -> Any:
        """`hidden` comes from the enclosing schema: one `allOf` member may mark what another requires."""
        if not isinstance(schema, dict) or (NESTING.isdisjoint(schema) and "required" not in schema):
            return schema
        hidden |= self._hidden(schema)
        result = dict(schema)
        for key, value in schema.items():
            if key in ONE_SCHEMA:
                result[key] = self._rewrite(value)
            elif key in SCHEMA_LISTS:
                same_value = frozenset() if key == "prefixItems" else hidden
                result[key] = [self._rewrite(item, same_value, inlined) for item in value]
            elif key in SCHEMA_MAPS:
                dropped = hidden if key == "properties" and self._side == "input" else ()
                result[key] = {name: self._rewrite(v) for name, v in value.items() if name not in dropped}
        if "required" in schema:
            result["required"] = [name for name in schema["required"] if name not in hidden]
        if "$ref" in schema:
            self._redirect(result, hidden, inlined)
        return result

    def _redirect(self, schema: Json, hidden: frozenset[str], inlined: int) -> None:
        name = schema["$ref"].removeprefix(REF_PREFIX)
        target = self._shared[name]
        if hidden and inlined < _MAX_INLINED:
            shape = Shape([target], self._shared)
            if (hidden - self._hidden(target)) & {*shape.required, *shape.properties}:
                del schema["$ref"]
                schema["allOf"] = [self._rewrite(target, hidden, inlined + 1), *schema.get("allOf", ())]
                return
        if name in self._marked:
            schema["$ref"] += f".{self._side}"
            if f"{name}.{self._side}" not in self._shared:
                self._shared[f"{name}.{self._side}"] = {}
                self._waiting.append(name)
