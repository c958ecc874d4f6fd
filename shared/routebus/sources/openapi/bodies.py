"""A request body as arguments."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from routebus.base.errors import SchemaSourceError
from routebus.catalog.files import allows_file, file_use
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


def encodings(described: Json) -> Json:
    """What a form's `encoding` says, as attributes of each field's `ParameterSpec`."""
    found = {}
    for name, raw in mapping(described.get("encoding")).items():
        said = serialisation(mapping(raw)) | {"content_type": text(mapping(raw).get("contentType")) or None}
        found[name] = {
            key: value for key, value in said.items() if value or (key, value) == ("explode", False)
        }
    return {name: attributes for name, attributes in found.items() if attributes}


def read_body(raw: Json, convert: Callable[[Any], Json], shared: Mapping[str, Json]) -> Body:
    content = mapping(raw.get("content"))
    if (kind := media.best(content)) is None:
        return Body()
    body = _read(raw, kind, convert, shared)
    multipart = next((other for other in content if media.essence(other) == media.MULTIPART), kind)
    if multipart == kind:
        return _with_other_shape(body, raw, convert, shared)
    try:
        upload = _read(raw, multipart, convert, shared)
    except SchemaSourceError:
        return body
    return _with_upload(body, upload, encodings(content[multipart]), shared)


def _read(raw: Json, kind: str, convert: Callable[[Any], Json], shared: Mapping[str, Json]) -> Body:
    described = mapping(raw["content"][kind])
    schema = convert(described.get("schema"))
    is_binary = first("format", schema, shared) == "binary"
    if kind.lower().startswith("multipart/*"):
        kind = media.MULTIPART
    elif "*" in kind and (media.is_json(kind) or "/*" not in kind):
        kind = media.JSON if media.is_json(kind) and not is_binary else "application/octet-stream"
    required = raw.get("required") is True
    body = Body(facts={"content_type": kind} | ({"body_required": True} if required else {}))
    has_fields = media.is_form(kind) or (kind.lower().startswith("multipart/") and _is_object(schema, shared))
    if media.is_json_lines(kind):
        items = convert(described["itemSchema"]) if "itemSchema" in described else {}
        schema = {"anyOf": [{"type": "array", "items": items}, {"type": "string"}]}
    elif not (media.is_json(kind) or has_fields):
        # Other types are sent as given, whatever structure the schema says that the text has.
        schema = {"type": "string"} if media.is_text(kind) and not is_binary else dict(_BINARY)
    elif _is_object(schema, shared) or (has_fields and not schema):
        _spread(body, schema, shared, optional=raw.get("required") is False)
        if has_fields:
            encoding = encodings(described)
            body.parameters = [_encoded(p, encoding.get(p.name, {}), kind) for p in body.parameters]
        return body
    elif has_fields and (encoding := encodings(described)):
        body.facts["encoding"] = encoding
    facts = {"required": required, "location": "body_root", "description": text(raw.get("description"))}
    body.parameters = [parameter("body", schema, shared, **facts)]
    return body


def _with_other_shape(
    body: Body, raw: Json, convert: Callable[[Any], Json], shared: Mapping[str, Json]
) -> Body:
    """Beside an object of optional members, `body` is what only another type carries: a list, or bytes."""
    if not body.parameters or body.rules.keys() & {"anyOf", "oneOf"}:
        return body
    if any(p.required or p.name == "body" for p in body.parameters):
        return body
    own = mapping(raw["content"][media.best(raw["content"])]).get("schema")
    for kind, described in raw["content"].items():
        with suppress(SchemaSourceError):
            if "*" in kind or media.is_text(kind) or mapping(described).get("schema") == own:
                continue
            found = _read(raw, kind, convert, shared).parameters
            if [p.location for p in found] == ["body_root"]:
                description = f"In place of the body's other arguments: the whole body, as {kind}."
                facts = {"required": False, "content_type": kind, "description": description}
                body.parameters.append(found[0].model_copy(update=facts))
                break
    return body


def _may_be_file(field: ParameterSpec, shared: Mapping[str, Json]) -> bool:
    return file_use(field, shared) in ("always", "either")


def _with_upload(body: Body, upload: Body, encoding: Json, shared: Mapping[str, Json]) -> Body:
    """Where JSON or a form is offered beside multipart, only multipart can carry a file."""
    if any(p.location == "body_root" for p in (*body.parameters, *upload.parameters)):
        return upload if any(allows_file(p.json_schema, shared) for p in upload.parameters) else body
    if not any(_may_be_file(p, shared) for p in upload.parameters):
        return body
    plain, parts = ({p.name: p for p in side.parameters} for side in (body, upload))
    for name, p in plain.items():
        p.required = p.required and name in parts and parts[name].required
        if name in parts and p.json_schema != parts[name].json_schema:
            p.json_schema = {"anyOf": [p.json_schema, parts[name].json_schema]}
    added = [p.model_copy(update={"required": False}) for name, p in parts.items() if name not in plain]
    body.parameters += added
    body.rules = {key: rule for key, rule in body.rules.items() if upload.rules.get(key) == rule}
    body.facts["upload"] = {
        "only": [p.name for p in added],
        "never": [name for name in plain if name not in parts],
        "encoding": encoding,
    }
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
    if body.rules.keys() & {"anyOf", "oneOf"} or first("minProperties", schema, shared):
        body.facts["never_empty"] = True
    body.rules = {key: rule for key, rule in body.rules.items() if key not in ("anyOf", "oneOf")}
    if needed := [p.name for p in body.parameters if p.required]:
        needs = body.rules["dependentRequired"] = dict(body.rules.get("dependentRequired", {}))
        for p in body.parameters:
            p.required = False
            wanted = needed if p.name == needed[0] else needed[:1]
            needs[p.name] = list(dict.fromkeys([*needs.get(p.name, ()), *wanted]))


def _encoded(field: ParameterSpec, encoding: Json, kind: str) -> ParameterSpec:
    if media.essence(kind) == media.FORM:
        return field.model_copy(update=encoding) if encoding else field
    return field.model_copy(update=encoding | {"json_schema": _with_files(field.json_schema)})


def _with_files(schema: Json) -> Json:
    """OpenAPI 3.1 marks a file by its media type alone."""
    if "contentMediaType" in schema and "contentEncoding" not in schema:
        return schema if media.is_json(schema["contentMediaType"]) else schema | _BINARY
    if isinstance(schema.get("items"), dict):
        return schema | {"items": _with_files(schema["items"])}
    if "anyOf" in schema:
        return schema | {"anyOf": [_with_files(s) if isinstance(s, dict) else s for s in schema["anyOf"]]}
    return schema
