"""The OpenAPI document, made from the operations' own types."""

from collections.abc import Sequence

import msgspec

from routebus_contracts import codec
from routebus_contracts.base import Json
from routebus_contracts.executions import ErrorReply
from routebus_services.gateway.operations import BUS_ONLY, ApiOperation
from routebus_services.gateway.responses import STATUSES
from routebus_services.instance import VERSION

_SCHEMAS = "#/components/schemas/"
_DESCRIPTION = "Turns a request in plain words into a typed, policy-checked, audited call on the right tool."
_NO_SELECTION = {
    "where": {"maxItems": 0},
    "order": {"maxItems": 0},
    "limit": {"type": "null"},
    "count": {"const": False},
}
"""A body may have `select`, or these, but not both."""


def document(operations: Sequence[ApiOperation]) -> Json:
    types = [kind for operation in operations for kind in operation.types.values()]
    (error, *found), schemas = msgspec.json.schema_components(
        [ErrorReply, *types], ref_template=_SCHEMAS + "{name}"
    )
    remaining = iter(found)
    paths: dict[str, Json] = {}
    queries = set()
    for operation in operations:
        own = {name: next(remaining) for name in operation.types}
        queries.add(own.get("query", {}).get("$ref"))
        paths.setdefault(operation.path, {})[operation.method.lower()] = _operation(operation, own, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Routebus", "version": VERSION, "description": _DESCRIPTION},
        "paths": paths,
        "security": [{"token": []}],
        "components": {
            "schemas": {name: schema for name, schema in schemas.items() if _SCHEMAS + name not in queries},
            "responses": {
                f"Error{status}": _content(error) | {"description": text} for _, status, text in STATUSES
            },
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _content(schema: Json) -> Json:
    return {"content": {codec.JSON: {"schema": schema}}}


def _operation(operation: ApiOperation, own: dict[str, Json], schemas: dict[str, Json]) -> Json:
    answer, body, query = own.pop("return"), own.pop("body", None), own.pop("query", None)
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": schema} for name, schema in own.items()
    ]
    if query:
        properties = _over_http(schemas[query["$ref"].removeprefix(_SCHEMAS)])
        parameters += [
            {"name": name, "in": "query", "schema": _not_null(s)} for name, s in properties.items()
        ]
    errors = {str(status): {"$ref": f"#/components/responses/Error{status}"} for _, status, _ in STATUSES}
    described: Json = {
        "operationId": operation.handler.__name__,
        "summary": operation.handler.__doc__,
        "parameters": parameters,
        "responses": {
            "200": _content(answer) | {"description": "The answer."},
            **dict(sorted(errors.items())),
        },
    }
    if operation.role:
        described["description"] = f"Needs the {operation.role} role."
    if body:
        schema = schemas[body["$ref"].removeprefix(_SCHEMAS)]
        schema["properties"] = _over_http(schema)
        if _NO_SELECTION.keys() < schema["properties"].keys():
            schema["anyOf"] = [{"properties": {"select": {"type": "null"}}}, {"properties": _NO_SELECTION}]
        described["requestBody"] = _content(body) | {"required": True}
    return described


def _over_http(schema: Json) -> Json:
    return {name: value for name, value in schema["properties"].items() if name not in BUS_ONLY}


def _not_null(schema: Json) -> Json:
    """A query string has no null; such a parameter is left out."""
    branch: Json = next(b for b in schema.get("anyOf", [schema]) if b.get("type") != "null")
    return branch
