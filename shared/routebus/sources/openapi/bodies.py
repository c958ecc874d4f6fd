"""A request body as arguments."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from routebus.catalog.shapes import Shape, first, parts
from routebus.sources.imported import mapping, text
from routebus.sources.openapi import media
from routebus.sources.parameters import object_rules, parameter, properties_as_parameters
from routebus_contracts.base import Json
from routebus_contracts.specs import ParameterSpec

_BINARY = {"type": "string", "format": "binary"}


@dataclass
class Body:
    parameters: list[ParameterSpec] = field(default_factory=list)
    rules: Json = field(default_factory=dict)
    facts: Json = field(default_factory=dict)

    def form_fields(self) -> list[Json]:
        """As parameters of the document, since one of them may be a credential."""
        fields = self.parameters if media.essence(self.facts.get("content_type", "")) == media.FORM else []
        return [
            {"in": "form", "name": p.name, "description": p.description, "required": p.required}
            for p in fields
        ]

    def keep_form_fields(self, names: set[str]) -> None:
        if (
            kept := [p for p in self.parameters if p.name in names]
        ) != self.parameters and self.form_fields():
            self.parameters = kept
            self.facts["body_required"] = True


def serialisation(raw: Json) -> Json:
    """How a parameter or form field is written, as far as the document says."""
    return {
        "style": text(raw.get("style")) or None,
        "explode": raw["explode"] if isinstance(raw.get("explode"), bool) else None,
        "allow_reserved": raw.get("allowReserved") is True,
    }


def read_body(raw: Json, convert: Callable[[Any], Json], shared: Mapping[str, Json]) -> Body:
    content = mapping(raw.get("content"))
    if (kind := media.best(content)) is None:
        return Body()
    described = mapping(content[kind])
    schema = convert(described.get("schema"))
    is_binary = first("format", schema, shared) == "binary"
    if "*" in kind:
        kind = media.JSON if media.is_json(kind) and not is_binary else "application/octet-stream"
    required = raw.get("required") is True
    body = Body(facts={"content_type": kind} | ({"body_required": True} if required else {}))
    if not (media.is_json(kind) or media.is_form(kind)):
        # Other types are sent as given, whatever structure the schema says that the text has.
        schema = {"type": "string"} if media.is_text(kind) and not is_binary else dict(_BINARY)
    elif _is_object(schema, shared) or (media.is_form(kind) and not schema):
        _spread(body, schema, shared, optional=raw.get("required") is False)
        if media.is_form(kind):
            encoding = mapping(described.get("encoding"))
            body.parameters = [_encoded(p, mapping(encoding.get(p.name)), kind) for p in body.parameters]
        return body
    facts = {"required": required, "location": "body_root", "description": text(raw.get("description"))}
    body.parameters = [parameter("body", schema, shared, **facts)]
    return body


def _is_object(schema: Json, shared: Mapping[str, Json]) -> bool:
    shape = Shape([schema], shared)
    if shape.types not in ([], ["object"]):
        return False
    if shape.properties:
        return True
    has_variants = len(list(parts(schema, shared, variants=True))) > len(list(parts(schema, shared)))
    return not has_variants and bool(shape.types or first("additionalProperties", schema, shared))


def _spread(body: Body, schema: Json, shared: Mapping[str, Json], *, optional: bool) -> None:
    body.parameters = properties_as_parameters(schema, shared, "body")
    body.rules = object_rules(schema, shared)
    if not body.parameters and first("additionalProperties", schema, shared) is not False:
        body.rules.setdefault("additionalProperties", True)
    if not optional:
        return
    # The body may be left out, but any part of it brings the required ones.
    body.rules = {key: rule for key, rule in body.rules.items() if key not in ("anyOf", "oneOf")}
    if needed := [p.name for p in body.parameters if p.required]:
        needs = body.rules["dependentRequired"] = dict(body.rules.get("dependentRequired", {}))
        for p in body.parameters:
            p.required = False
            wanted = needed if p.name == needed[0] else needed[:1]
            needs[p.name] = list(dict.fromkeys([*needs.get(p.name, ()), *wanted]))


def _encoded(field: ParameterSpec, encoding: Json, kind: str) -> ParameterSpec:
    if not encoding and media.essence(kind) != media.MULTIPART:
        return field
    update = serialisation(encoding)
    if media.essence(kind) == media.MULTIPART:
        update["json_schema"] = _with_files(field.json_schema)
    part_type = text(encoding.get("contentType")).partition(",")[0].strip()
    if part_type and "*" not in part_type:
        update["content_type"] = part_type
    return field.model_copy(update=update)


def _with_files(schema: Json) -> Json:
    """OpenAPI 3.1 marks a file by its media type alone."""
    if "contentMediaType" in schema and "contentEncoding" not in schema:
        return schema if media.is_json(schema["contentMediaType"]) else schema | _BINARY
    if isinstance(schema.get("items"), dict):
        return schema | {"items": _with_files(schema["items"])}
    if "anyOf" in schema:
        return schema | {"anyOf": [_with_files(s) if isinstance(s, dict) else s for s in schema["anyOf"]]}
    return schema
