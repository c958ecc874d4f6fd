"""Endpoints that are described by one schema for their arguments and one for their result."""

from typing import Any

from routebus.base.errors import SchemaSourceError
from routebus.catalog.schemas import REF_PREFIX, reachable
from routebus.catalog.shapes import Shape
from routebus.sources.directions import Direction, subschemas
from routebus.sources.fields import output_fields
from routebus.sources.identifiers import resolve_identifiers
from routebus.sources.normalise import Normaliser
from routebus.sources.parameters import object_rules, properties_as_parameters
from routebus.sources.references import References
from routebus_contracts.base import Json, digest


class Signatures:
    """Each schema brings its own `$defs`. A definition that several bring is stored once, in `shared`."""

    def __init__(self, warnings: list[str]) -> None:
        self._warnings = warnings
        self.shared: dict[str, Json] = {}

    def inputs(self, raw: Any, root: Any = None) -> Json:
        """`parameters` and `input_schema` for an `EndpointSpec`."""
        if raw is not None and not isinstance(raw, dict):
            raise SchemaSourceError("its input schema is not an object")
        schema = self.adopt(raw, is_input=True, root=root)
        if (types := Shape([schema], self.shared).types) and "object" not in types:
            raise SchemaSourceError("its input schema must have the type object")
        return {
            "parameters": properties_as_parameters(schema, self.shared, "argument"),
            "input_schema": object_rules(schema, self.shared),
        }

    def outputs(self, raw: Any) -> Json:
        """`output_schema` and `output_fields` for an `EndpointSpec`."""
        schema = self.adopt(raw, is_input=False)
        return {"output_schema": schema, "output_fields": output_fields(schema, self.shared)}

    def adopt(self, raw: Any, *, is_input: bool, root: Any = None) -> Json:
        """`raw` normalised. Its references point into `root`, or else into itself."""
        resolve_identifiers(raw)
        normaliser = Normaliser(References(raw if root is None else root), self._warnings)
        schema = normaliser.convert(raw, lenient=not is_input)
        schema = Direction(normaliser.shared, "input" if is_input else "output").view(schema)
        own = reachable(schema, normaliser.shared)
        if any(self.shared.get(name, value) != value for name, value in own.items()):
            # One name with two meanings. The suffix depends on the content, not on other endpoints.
            suffix = f"-{digest(own)[:8]}"
            nodes = {id(node): node for top in (schema, *own.values()) for node in subschemas(top)}
            for node in nodes.values():
                if node.get("$ref", "").startswith(REF_PREFIX):
                    node["$ref"] += suffix
            own = {name + suffix: value for name, value in own.items()}
        self.shared |= own
        return schema
