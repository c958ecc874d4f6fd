"""A Swagger 2.0 operation restated as OpenAPI 3, so that one importer reads both."""

from typing import Any

from routebus.sources.imported import mapping, sequence, text
from routebus.sources.openapi.media import FORM, JSON, MULTIPART, essence, is_form
from routebus_contracts.base import Json

_NOT_SCHEMA = {"name", "in", "required", "description", "collectionFormat", "allowEmptyValue"}
_DELIMITED = {"ssv": "spaceDelimited", "tsv": "tabDelimited", "pipes": "pipeDelimited"}


def media_types(key: str, operation: Json, document: Json) -> list[str]:
    listed = operation.get(key) or document.get(key)
    return [text(item) for item in ([listed] if isinstance(listed, str) else sequence(listed))]


def inline_schema(parameter: Json) -> Any:
    return parameter.get("schema") or {key: v for key, v in parameter.items() if key not in _NOT_SCHEMA}


def _style(parameter: Json) -> Json:
    collection = text(parameter.get("collectionFormat"))
    if parameter.get("type") != "array":
        return {}
    if collection in _DELIMITED:
        return {"style": _DELIMITED[collection], "explode": False}
    return (
        {"style": "form", "explode": collection == "multi"}
        if parameter["in"] in ("query", "formData")
        else {}
    )


def upgrade(parameters: list[Json], consumes: list[str]) -> tuple[list[Json], Json | None]:
    """The parameters proper, and the request body that the others make."""
    plain = [
        p | {"schema": inline_schema(p)} | _style(p)
        for p in parameters
        if p["in"] not in ("body", "formData")
    ]
    if body := next((p for p in parameters if p["in"] == "body"), None):
        return plain, body | {
            "content": {kind: {"schema": body.get("schema")} for kind in consumes or [JSON]}
        }
    form = [p for p in parameters if p["in"] == "formData"]
    return plain, _form_body(form, consumes) if form else None


def _form_body(fields: list[Json], consumes: list[str]) -> Json:
    offered = [essence(kind) for kind in consumes if is_form(kind)]
    has_file = any(mapping(field.get("items", field)).get("type") == "file" for field in fields)
    schema = {
        "type": "object",
        "properties": {
            field["name"]: mapping(inline_schema(field)) | {"description": field.get("description")}
            for field in fields
        },
        "required": [field["name"] for field in fields if field.get("required") is True],
    }
    media = {"schema": schema, "encoding": {field["name"]: _style(field) for field in fields}}
    return {"content": dict.fromkeys([MULTIPART] if has_file else offered or [FORM], media)}
