"""Any dialect of schema as JSON Schema 2020-12, with shared schemas converted once."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from routebus.base.errors import SchemaSourceError
from routebus.catalog.schemas import REF_PREFIX, reachable, schemas_of
from routebus.sources.imported import Names, mapping, safe_name, sequence, warn
from routebus.sources.keywords import allow_null, plain_keywords, usable_pattern
from routebus.sources.references import References
from routebus.sources.subtypes import Subtypes
from routebus_contracts.base import Json
from routebus_contracts.specs import EndpointSpec

ONE_SCHEMA = frozenset(
    {"items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames"}
    | {"unevaluatedProperties", "unevaluatedItems"}
)
SCHEMA_LISTS = frozenset({"allOf", "anyOf", "oneOf", "prefixItems"})
SCHEMA_MAPS = frozenset({"properties", "patternProperties", "dependentSchemas"})
NESTING = ONE_SCHEMA | SCHEMA_LISTS | SCHEMA_MAPS | {"$ref"}
_BEYOND_PLAIN = NESTING | {"required", "dependencies", "dependentRequired", "enum", "x-nullable"}


class Normaliser:
    """Converts the schemas of one document. What they refer to collects in `shared`."""

    def __init__(self, references: References, warnings: list[str]) -> None:
        self.shared: dict[str, Json] = {}
        self._references = references
        self._warnings = warnings
        self._names = Names()
        self._named: dict[str, str] = {}
        self._waiting: list[tuple[str, str]] = []
        self._broken: dict[str, str] = {}
        self._subtypes = Subtypes(references)
        self._families: dict[str, str] = {}
        self._waiting_families: list[tuple[str, str, list[Json]]] = []

    def convert(self, raw: Any, *, lenient: bool = False) -> Json:
        """With `lenient`, a part that cannot be read accepts anything, and is reported."""
        schema = _as_object(self._schema(raw))
        # A queue, not recursion: a chain of references can be as long as the document.
        while self._waiting or self._waiting_families:
            if self._waiting_families:
                name, ref, conditions = self._waiting_families.pop()
                self.shared[name] = _as_object(self._schema({"$ref": ref, "allOf": conditions}, extends=True))
                continue
            name, ref = self._waiting.pop()
            try:
                self.shared[name] = _as_object(self._schema(self._references.target(ref), extends=True))
            except SchemaSourceError as error:
                self.shared[name], self._broken[name] = {}, str(error)
        for name in reachable(schema, self.shared) if self._broken else ():
            if name in self._broken:
                if not lenient:
                    raise SchemaSourceError(self._broken[name])
                warn(self._warnings, f"part of a response is not checked, because {self._broken[name]}")
        return schema

    def _reference(self, ref: str) -> str:
        if ref not in self._named:
            canonical = self._references.canonical(ref)
            if canonical not in self._named:
                self._named[canonical] = self._names.claim(_name_for(canonical))
                self._waiting.append((self._named[canonical], canonical))
            self._named[ref] = self._named[canonical]
        return REF_PREFIX + self._named[ref]

    def _family(self, ref: str) -> str:
        """A reference to the schema together with its subtypes, such as `Pet.any`, if it has some."""
        plain = self._reference(ref)
        if plain not in self._families:
            self._families[plain] = plain
            if conditions := self._subtypes.conditions(self._references.canonical(ref)):
                self._families[plain] += ".any"
                self._waiting_families.append((f"{plain.removeprefix(REF_PREFIX)}.any", ref, conditions))
        return self._families[plain]

    def _schema(self, raw: Any, extends: bool = False) -> Json | bool:
        """`extends` holds at the top of a shared schema, where a reference names a parent and no subtype."""
        if not isinstance(raw, dict):
            return raw if isinstance(raw, bool) else {}
        schema = plain_keywords(raw)
        if "pattern" in raw and "pattern" not in schema:
            self._report("pattern", raw["pattern"], "invalid or too large")
        if "type" not in schema and raw.get("type") not in (None, "any"):
            self._report("type", raw["type"], "unknown")
        if _BEYOND_PLAIN.isdisjoint(raw):
            return allow_null(schema) if raw.get("nullable") is True else schema
        for key, value in raw.items():
            if key == "$ref" and isinstance(value, str):
                schema[key] = self._reference(value) if extends else self._family(value)
            elif key in ONE_SCHEMA and isinstance(value, dict | bool):
                schema[key] = self._schema(value, extends and key in ("not", "if", "then", "else"))
            elif key in SCHEMA_LISTS and sequence(value):
                schema[key] = [self._schema(item, extends and key != "prefixItems") for item in value]
            elif key in SCHEMA_MAPS and isinstance(value, dict):
                schema[key] = {
                    name: self._schema(item, extends and key == "dependentSchemas")
                    for name, item in value.items()
                }
        if required := _required(raw):
            schema["required"] = required
        self._repair(raw, schema)
        return allow_null(schema) if raw.get("nullable") is True or raw.get("x-nullable") is True else schema

    def _report(self, keyword: str, value: Any, fault: str) -> None:
        warn(self._warnings, f"the {keyword} {str(value)[:60]!r} is {fault}, so it is not checked")

    def _has_format(self, raw: Any) -> bool:
        with suppress(SchemaSourceError):
            choice = self._references.follow(raw, "a variant")
            return not {"format", "contentMediaType"}.isdisjoint([*choice, *mapping(choice.get("items"))])
        return False

    def _repair(self, raw: Json, schema: Json) -> None:
        if sequence(raw.get("items")):
            schema["prefixItems"] = [self._schema(item) for item in raw["items"]]
            if "additionalItems" in raw:
                schema["items"] = self._schema(raw["additionalItems"])
        if "dependencies" in raw or "dependentRequired" in raw:
            needs = mapping(raw.get("dependencies")) | mapping(raw.get("dependentRequired"))
            for name, need in needs.items():
                if isinstance(need, list):
                    schema.setdefault("dependentRequired", {})[name] = _names(need)
                else:
                    schema.setdefault("dependentSchemas", {})[name] = self._schema(need, True)
        if unusable := [
            p for p in schema.get("patternProperties", ()) if not usable_pattern(p, for_names=True)
        ]:
            self._report("pattern", unusable[0], "invalid or too costly")
            for key in ("patternProperties", "additionalProperties", "unevaluatedProperties"):
                schema.pop(key, None)
        # A discriminator picks among variants that may overlap, which `oneOf` alone would refuse.
        # So may a format, which is not checked.
        if (
            "oneOf" in schema
            and "anyOf" not in schema
            and ("discriminator" in raw or any(map(self._has_format, raw["oneOf"])))
        ):
            schema["anyOf"] = schema.pop("oneOf")
        # Swagger authors often put the items' choices on the array.
        if "enum" in schema and schema.get("type") == "array" and not isinstance(schema["enum"][0], list):
            schema["items"] = {"enum": schema.pop("enum")} | mapping(schema.get("items"))


def _as_object(schema: Json | bool) -> Json:
    return schema if isinstance(schema, dict) else {} if schema else {"not": {}}


def _names(values: Iterable[Any]) -> list[str]:
    return list(dict.fromkeys(str(value) for value in values if type(value) in (str, int)))


def _required(raw: Json) -> list[str]:
    if "required" not in raw and "properties" not in raw:
        return []
    properties = mapping(raw.get("properties")).items()
    flagged = [name for name, value in properties if type(value) is dict and value.get("required") is True]
    return _names([*sequence(raw.get("required")), *flagged])


def _name_for(ref: str) -> str:
    address, _, pointer = ref.partition("#")
    tokens = [unquote(token) for token in pointer.split("/") if token]
    if not tokens:
        stem = (
            address.partition("?")[0].rpartition("/")[2].partition(".")[0] if address.count("/") > 2 else ""
        )
        return safe_name(stem) or "Root"
    if tokens[0] == "components":
        tokens = tokens[2:] or tokens
    elif len(tokens) > 1 and tokens[0] in ("definitions", "$defs", "responses"):
        tokens = tokens[1:]
    kept = [token for token in tokens[1:] if token not in ("content", "schema") and "~1" not in token]
    return safe_name("_".join([tokens[0], *kept]))[:120]


def in_use(endpoints: list[EndpointSpec], shared: dict[str, Json]) -> dict[str, Json]:
    schemas = (schema for endpoint in endpoints for schema in schemas_of(endpoint))
    used = [schema for schema in schemas if not NESTING.isdisjoint(schema)] if shared else []
    return dict(sorted(reachable(used, shared).items()))
