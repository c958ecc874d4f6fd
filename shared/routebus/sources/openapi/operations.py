"""One operation as an endpoint."""

import re
from dataclasses import dataclass
from typing import Any

from routebus.base.errors import SchemaSourceError
from routebus.sources.directions import Direction
from routebus.sources.fields import output_fields
from routebus.sources.imported import mapping, paragraphs, sequence, text, warn
from routebus.sources.normalise import Normaliser
from routebus.sources.openapi import media, swagger
from routebus.sources.openapi.bodies import Body, encodings, read_body, serialisation
from routebus.sources.openapi.security import Security, place
from routebus.sources.parameters import parameter, with_distinct_names
from routebus.sources.references import References
from routebus_contracts.base import Json
from routebus_contracts.specs import EndpointSpec, FieldSpec, ParameterSpec

_LOCATIONS = ("path", "query", "header", "cookie", "querystring", "body", "formData")
_SET_BY_TRANSPORT = {
    ("header", name) for name in ("accept", "content-type", "content-length", "authorization")
}
_VARIABLE = re.compile(r"\{([^{}]+)\}")


@dataclass
class Operation:
    method: str
    path: str
    raw: Json
    inherited: Any

    @property
    def label(self) -> str:
        name = text(self.raw.get("operationId"))
        return f"{self.method} {self.path}" + (f" ({name})" if name else "")


class OperationReader:
    """Reads the operations of one document, which share their schemas."""

    def __init__(self, document: Json, references: References, warnings: list[str]) -> None:
        self._document = document
        self._is_swagger = "swagger" in document
        self._references, self._warnings = references, warnings
        self._security = Security(document, references, warnings)
        self._normaliser = Normaliser(references, warnings)
        self.shared = self._normaliser.shared
        self._inputs = Direction(self.shared, "input")
        self._outputs = Direction(self.shared, "output")
        self._fields: dict[str, list[FieldSpec]] = {}

    def endpoint(self, name: str, operation: Operation, prefix: str, server: Json) -> EndpointSpec:
        raw = operation.raw
        # Some documents tell operations on one path apart by a fragment, which is never sent.
        path = f"{prefix}/{operation.path.partition('#')[0].removeprefix('/')}"
        declared, body = self._declared(operation)
        requirements, declared = self._security.split(raw, [*declared, *body.form_fields()])
        body.keep_form_fields({p["name"] for p in declared if p["in"] == "form"})
        declared = [p for p in declared if p["in"] != "form"]
        parameters = with_distinct_names([*self._parameters(declared, path), *body.parameters])
        output, accept, headers = self._answer(operation)
        facts = body.facts | server | self._query_string(declared)
        return EndpointSpec(
            name=name,
            description=paragraphs(raw.get("summary"), raw.get("description")),
            tags=list(filter(None, map(text, sequence(raw.get("tags"))))),
            deprecated=raw.get("deprecated") is True,
            parameters=parameters,
            input_schema=_renamed(body.rules, parameters),
            output_schema=output,
            output_fields=self._output_fields(output),
            method=operation.method,
            path=path,
            read_only=operation.method in ("GET", "HEAD", "OPTIONS", "QUERY"),
            destructive=operation.method == "DELETE",
            auth_requirements=requirements,
            execution_metadata=facts | ({"accept": accept} if accept else {}),
            metadata={"response_headers": headers} if headers else {},
        )

    def _input(self, raw: Any) -> Json:
        return self._inputs.view(self._normaliser.convert(raw))

    def _declared(self, operation: Operation) -> tuple[list[Json], Body]:
        found = {}
        for listed in (operation.inherited, operation.raw.get("parameters")):
            if listed and not isinstance(listed, list):
                raise SchemaSourceError("its parameters are not a list")
            for item in listed or ():
                raw = self._references.follow(item, "a parameter")
                name = text(raw.get("name"))
                if not name or raw.get("in") not in _LOCATIONS:
                    raise SchemaSourceError(f"the parameter {name!r} needs a `name` and a known `in`")
                found[place(raw["in"], name)] = raw | {"name": name}
        declared, body = list(found.values()), operation.raw.get("requestBody")
        if self._is_swagger or any(p["in"] in ("body", "formData") for p in declared):
            consumes = swagger.media_types("consumes", operation.raw, self._document)
            declared, implied = swagger.upgrade(declared, consumes)
            body = body or implied
        if not body:
            return declared, Body()
        body = self._references.follow(body, "its body")
        read = read_body(body | {"content": self._media(body)}, self._input, self.shared)
        if read.facts.get("content_type") == media.MULTIPART and text(self._document.get("openapi")) >= "3.2":
            read.facts["part_per_item"] = True
        return declared, read

    def _media(self, holder: Json) -> Json:
        """Its `content`. OpenAPI 3.2 lets a media type be given by reference."""
        content = mapping(holder.get("content")).items()
        return {kind: self._references.follow(mapping(entry), "a media type") for kind, entry in content}

    def _query_string(self, declared: list[Json]) -> Json:
        for raw in (raw for raw in declared if raw["in"] == "querystring"):
            if encoding := encodings(self._media(raw).get(media.FORM, {})):
                return {"query_encoding": encoding}
        return {}

    def _parameters(self, declared: list[Json], path: str) -> list[ParameterSpec]:
        variables = dict.fromkeys(_VARIABLE.findall(path))
        named = {raw["name"] for raw in declared if raw["in"] == "path"}
        implied = [{"name": name, "in": "path"} for name in variables if name not in named]
        return [
            self._parameter(raw)
            for raw in (*declared, *implied)
            if place(raw["in"], raw["name"]) not in _SET_BY_TRANSPORT
            and (raw["in"] != "path" or raw["name"] in variables)
        ]

    def _parameter(self, raw: Json) -> ParameterSpec:
        content = self._media(raw)
        kind = media.best(content)
        whole = {"location": "query", "style": "querystring"} if raw["in"] == "querystring" else {}
        schema = mapping(content[kind]).get("schema") if kind else swagger.inline_schema(raw)
        return parameter(
            raw["name"],
            self._input(schema),
            self.shared,
            description=text(raw.get("description")),
            required=raw["in"] == "path" or raw.get("required") in (True, "true"),
            content_type=kind,
            **{"location": raw["in"]} | serialisation(raw) | whole,
        )

    def _answer(self, operation: Operation) -> tuple[Json, str | None, list[str]]:
        """A flaw in how the answer is described does not keep the request from being sent."""
        try:
            return *self._response(operation.raw), self._response_headers(operation.raw)
        except SchemaSourceError as error:
            warn(self._warnings, f"{operation.label}: its response is not checked, because {error}")
            return {}, None, []

    def _response(self, operation: Json) -> tuple[Json, str | None]:
        """The schema of a successful answer, and the media type to ask for."""
        responses = mapping(operation.get("responses"))
        codes = sorted(code for code in responses if code.startswith("2")) or ["default"]
        schemas: list[Json] = []
        kinds: list[str] = []
        for response in filter(None, map(responses.get, codes)):
            kind, raw = self._content(response, operation)
            if kind and "*" not in kind:
                kinds.append(kind)
            if kind and media.is_json(kind) and raw:
                schema = self._outputs.view(self._normaliser.convert(raw, lenient=True))
                if schema not in schemas and schema.get("format") != "binary":
                    schemas.append(schema)
        return {"anyOf": schemas} if len(schemas) > 1 else schemas[0] if schemas else {}, media.best(kinds)

    def _response_headers(self, operation: Json) -> list[str]:
        responses = [
            self._references.follow(response, "a response")
            for code, response in mapping(operation.get("responses")).items()
            if code.startswith("2") and isinstance(response, dict)
        ]
        return sorted({name.lower() for response in responses for name in mapping(response.get("headers"))})

    def _content(self, given: Any, operation: Json) -> tuple[str | None, Any]:
        if not isinstance(given, dict):
            return None, None
        response = self._references.follow(given, "a response")
        if self._is_swagger:
            produces = swagger.media_types("produces", operation, self._document)
            kind, schema, pointer = media.best(produces) or "*/*", response.get("schema"), "/schema"
        else:
            content = self._media(response)
            if (chosen := media.best(content)) is None:
                return None, None
            kind, schema = chosen, mapping(content[chosen]).get("schema")
            pointer = f"/content/{kind.replace('~', '~0').replace('/', '~1')}/schema"
        # An object written inside a shared response is itself shared.
        if given.keys() == {"$ref"} and "properties" in mapping(schema):
            ref = str(given["$ref"])
            if self._references.target(ref) is response:
                schema = {"$ref": self._references.canonical(ref) + pointer}
        return kind, schema

    def _output_fields(self, schema: Json) -> list[FieldSpec]:
        key = repr(schema)
        if key not in self._fields:
            self._fields[key] = output_fields(schema, self.shared)
        return self._fields[key]


def _renamed(rules: Json, parameters: list[ParameterSpec]) -> Json:
    """A body's rules, in the names that its properties have as arguments."""
    names = {p.wire_name: p.name for p in parameters if p.location == "body" and p.wire_name}
    if not names:
        return rules

    def each(listed: list[str]) -> list[str]:
        return [names.get(name, name) for name in listed]

    result = dict(rules)
    for key in rules.keys() & {"anyOf", "oneOf"}:
        result[key] = [{"required": each(choice["required"])} for choice in rules[key]]
    if "allOf" in rules:
        result["allOf"] = [
            {
                "if": {
                    "properties": {names.get(name, name): v for name, v in rule["if"]["properties"].items()},
                    "required": each(rule["if"]["required"]),
                },
                "then": {"required": each(rule["then"]["required"])},
            }
            for rule in rules["allOf"]
        ]
    if needs := rules.get("dependentRequired"):
        result["dependentRequired"] = {names.get(name, name): each(need) for name, need in needs.items()}
    return result
