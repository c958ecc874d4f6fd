"""A `ToolSpec` as JSON, written by Routebus or by SchemaRouter."""

from typing import Any

from pydantic import ValidationError

from routebus.base.errors import SchemaSourceError
from routebus.catalog.reshaping import not_honoured
from routebus.catalog.routes import Route
from routebus.catalog.shapes import Shape
from routebus.sources.imported import Endpoints, Imported, first_fault, mapping, sequence, text, warn
from routebus.sources.normalise import in_use
from routebus.sources.openapi.security import auth_scheme
from routebus.sources.signatures import Signatures
from routebus.sources.urls import base_address
from routebus_contracts.base import Json
from routebus_contracts.specs import AuthRequirement, AuthScheme, EndpointSpec, FieldSpec, ToolSpec


def import_specs(entries: list[Any], imported: Imported, *, base_url: str | None) -> None:
    keys = set()
    for number, raw in enumerate(entries, 1):
        try:
            tool = _as_written(raw) or _translated(mapping(raw), imported)
        except ValidationError as error:
            raise SchemaSourceError(f"tool {number} is not a valid ToolSpec: {first_fault(error)}") from None
        if tool.key in keys:
            raise SchemaSourceError(f"it holds the tool {tool.key} twice; keep one")
        keys.add(tool.key)
        _locate(tool, base_url, imported.warnings)
        imported.tools.append(tool)
        for route in (Route(tool, endpoint) for endpoint in tool.endpoints):
            if reason := not_honoured(route, [field.name for field in route.endpoint.output_fields]):
                warn(imported.warnings, reason)


def _as_written(raw: Any) -> ToolSpec | None:
    """Routebus's own form is taken unchanged, so that it keeps its fingerprint."""
    try:
        tool = ToolSpec.model_validate(raw)
    except ValidationError:
        return None
    if "adapter" in tool.execution_metadata:
        return None
    routes = (Route(tool, endpoint) for endpoint in tool.endpoints)
    return tool if all(r.input_checker.usable and r.output_checker.usable for r in routes) else None


def _locate(tool: ToolSpec, base_url: str | None, warnings: list[str]) -> None:
    facts = tool.execution_metadata
    if base_url and facts.get("transport", "http") == "http" and any(e.method for e in tool.endpoints):
        tool.execution_metadata = facts | {"transport": "http", "base_url": base_url}
        tool.remote = True
    elif stored := text(facts.get("base_url")):
        if "@" in stored or "?" in stored:
            tool.execution_metadata = facts | {"base_url": base_address(stored, warnings)}
    elif facts.get("transport") == "http":
        warnings.append(f"{tool.key} names no server; give a base URL before calling it")


def _translated(raw: Json, imported: Imported) -> ToolSpec:
    facts, notes = mapping(raw.get("execution_metadata")), mapping(raw.get("metadata"))
    adapter, name = text(facts.get("adapter")), text(raw.get("name"))
    signatures, endpoints = Signatures(imported.warnings), Endpoints(imported.skipped)
    for number, entry in enumerate(map(mapping, sequence(raw.get("endpoints"))), 1):
        label = f"{name}.{text(entry.get('name')) or number}"
        endpoints.add(label, _endpoint, entry, mapping(raw.get("schemas")), signatures, adapter)
    found = endpoints.at_least_one()
    own = raw | {"endpoints": found, "schemas": in_use(found, signatures.shared)}
    if not adapter:
        return ToolSpec.model_validate(own)
    if adapter == "mcp":
        own |= {"execution_metadata": {"transport": "mcp"}, "remote": True}
    elif adapter == "openapi" or adapter.startswith("http"):
        url = facts.get("approved_base_url") or facts.get("base_url") or notes.get("suggested_base_url")
        where = {"base_url": base_address(text(url), imported.warnings)} if url else {}
        own |= {"execution_metadata": {"transport": "http"} | where, "remote": True}
    else:
        imported.warnings.append(f"{name} came from the {adapter} adapter: it can be planned, but not called")
        own["execution_metadata"] = {}
    # SchemaRouter's metadata records how it fetched the source, with the URL.
    return ToolSpec.model_validate(own | {"metadata": {}})


def _endpoint(raw: Json, shared: Json, signatures: Signatures, adapter: str) -> EndpointSpec:
    requirements = [_requirement(mapping(entry)) for entry in sequence(raw.get("auth_requirements"))]
    endpoint = EndpointSpec.model_validate(raw | {"auth_requirements": requirements})
    update = _inputs(endpoint, shared, signatures) | _outputs(endpoint, shared, signatures)
    if adapter:
        update |= _execution(endpoint)
    return endpoint.model_copy(update=update)


def _requirement(raw: Json) -> AuthRequirement:
    return AuthRequirement(
        schemes=list(filter(None, map(_scheme, map(mapping, sequence(raw.get("schemes"))))))
    )


def _scheme(raw: Json) -> AuthScheme | None:
    if raw.keys() <= AuthScheme.model_fields.keys() and raw.get("kind") in ("api_key", "basic", "bearer"):
        return AuthScheme.model_validate(raw)
    declared = {
        "type": raw.get("declared_type") or text(raw.get("kind")).replace("_", ""),
        "scheme": raw.get("http_scheme"),
        "in": raw.get("location"),
        "name": raw.get("parameter_name"),
    }
    if scheme := auth_scheme(text(raw.get("name")), declared):
        scheme.scopes = sequence(raw.get("scopes"))
    return scheme


def _root(schema: Json, shared: Json) -> Json:
    return schema | {"$defs": shared | mapping(schema.get("$defs"))}


def _inputs(endpoint: EndpointSpec, shared: Json, signatures: Signatures) -> Json:
    given, listed = endpoint.input_schema, {p.name: p for p in endpoint.parameters}
    whole = given | {
        "properties": {name: p.json_schema for name, p in listed.items()} | mapping(given.get("properties")),
        "required": [*(name for name, p in listed.items() if p.required), *sequence(given.get("required"))],
    }
    inputs = signatures.inputs(whole, _root(given, shared))
    for index, derived in enumerate(inputs["parameters"]):
        if own := listed.get(derived.name):
            update = {
                "json_schema": derived.json_schema,
                "required": derived.required,
                "description": own.description or derived.description,
                "sensitive": own.sensitive or derived.sensitive,
            }
            inputs["parameters"][index] = own.model_copy(update=update)
    return inputs


def _outputs(endpoint: EndpointSpec, shared: Json, signatures: Signatures) -> Json:
    root = _root(endpoint.output_schema, shared)
    schema = signatures.adopt(endpoint.output_schema, is_input=False, root=root)
    typed = {"properties": {field.name: field.json_schema for field in endpoint.output_fields}}
    types = signatures.adopt(typed, is_input=False, root=root)["properties"]
    is_list = Shape([schema], signatures.shared).types == ["array"]

    def placed(field: FieldSpec) -> FieldSpec:
        # SchemaRouter leaves the step into a top-level array unsaid.
        path = ["*", *(field.path or [field.name])] if is_list and field.path[:1] != ["*"] else field.path
        return field.model_copy(update={"json_schema": types[field.name], "path": path})

    return {"output_schema": schema, "output_fields": [placed(field) for field in endpoint.output_fields]}


def _execution(endpoint: EndpointSpec) -> Json:
    facts, notes = {}, endpoint.metadata
    if any(parameter.location in ("body", "body_root") for parameter in endpoint.parameters):
        facts["content_type"] = "application/json"
    required: Json = (
        {"body_required": True} if endpoint.execution_metadata.get("request_body_required") else {}
    )
    if (wire_name := text(notes.get("remote_name"))) not in ("", endpoint.name):
        facts["name"] = wire_name
    return {
        "execution_metadata": facts | required,
        "tags": list(filter(None, map(text, sequence(notes.get("tags"))))),
        "deprecated": notes.get("deprecated") is True,
        "metadata": {"annotations": notes["annotations"]} if notes.get("annotations") else {},
    }
