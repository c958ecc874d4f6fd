"""An MCP server's tools and resources as endpoints."""

import re
from dataclasses import dataclass, field
from typing import Any

from routebus.base.errors import SchemaSourceError
from routebus.catalog.changes import some
from routebus.sources.imported import Endpoints, Imported, Names, mapping, paragraphs, safe_name, text
from routebus.sources.limits import MAX_RESOURCE_ROUTES
from routebus.sources.normalise import in_use
from routebus.sources.signatures import Signatures
from routebus_contracts.base import Json
from routebus_contracts.specs import EndpointSpec, ParameterSpec, ToolSpec

_TEXT = {"type": "string", "minLength": 1}


@dataclass
class Offer:
    """A server's lists, as it wrote them."""

    tools: list[Any] = field(default_factory=list)
    resources: list[Any] = field(default_factory=list)
    resource_templates: list[Any] = field(default_factory=list)
    prompts: list[Any] = field(default_factory=list)


def import_mcp(offer: Offer, imported: Imported, *, name: str, trust_hints: bool) -> None:
    listed = offer.tools
    signatures, endpoints = Signatures(imported.warnings), Endpoints(imported.skipped)
    wire_names = [text(mapping(raw).get("name")) for raw in listed]
    # A name that needs no change is never taken by one that does.
    unchanged = {wire for wire in wire_names if wire == safe_name(wire)}
    names, seen = Names(), set()
    for wire in unchanged:
        names.claim(wire)
    for number, (wire, raw) in enumerate(zip(wire_names, listed, strict=True), 1):
        if not wire or wire in seen:
            imported.skipped.append(f"tool {number}: its name is {'repeated' if wire else 'missing'}")
            continue
        seen.add(wire)
        own = wire if wire in unchanged else names.claim(safe_name(wire))
        endpoints.add(wire, _endpoint, own, raw, signatures, trust_hints)
    _add_resources(offer, endpoints, names, imported.warnings)
    if prompts := [text(mapping(raw).get("name"))[:60] for raw in offer.prompts]:
        imported.warnings.append(f"prompts are not carried: {some(prompts)}")
    found = endpoints.at_least_one()
    imported.tools.append(
        ToolSpec(
            name=name,
            endpoints=found,
            source_type="mcp",
            # Also over stdio: the code is someone else's, so policy must not pass it as a local function.
            remote=True,
            schemas=in_use(found, signatures.shared),
            execution_metadata={"transport": "mcp"},
        )
    )


def _endpoint(name: str, raw: Json, signatures: Signatures, trust_hints: bool) -> EndpointSpec:
    if mapping(raw.get("execution")).get("taskSupport") == "required":
        raise SchemaSourceError("it runs only as a task, which Routebus does not carry")
    hints = {key: value for key, value in mapping(raw.get("annotations")).items() if value is not None}
    read_only = hints.get("readOnlyHint") is True
    destructive = not read_only and hints.get("destructiveHint") is not False
    return EndpointSpec(
        name=name,
        description=paragraphs(raw.get("title") or hints.get("title"), raw.get("description")),
        read_only=read_only if trust_hints else None,
        destructive=destructive if trust_hints else None,
        execution_metadata={} if name == raw["name"] else {"name": str(raw["name"])},
        metadata={"annotations": dict(sorted(hints.items()))} if hints else {},
        **signatures.inputs(raw.get("inputSchema", raw.get("input_schema"))),
        **signatures.outputs(raw.get("outputSchema", raw.get("output_schema"))),
    )


def _add_resources(offer: Offer, endpoints: Endpoints, names: Names, warnings: list[str]) -> None:
    """Reading a resource is a read by the protocol's own rule, so it needs no trusted hint."""

    def add(raw: Json, key: str) -> None:
        label = text(raw.get("name")) or text(raw.get(key))
        name = names.claim(f"read_{'_'.join(re.findall('[A-Za-z0-9]+', label))[:80] or 'resource'}")
        endpoints.add(f"resource {label[:100]}", _resource, name, raw, key)

    if len(offer.resources) > MAX_RESOURCE_ROUTES:
        warnings.append(
            f"its {len(offer.resources):,} resources share the routes list_resources and read_resource"
        )
        endpoints.add("list_resources", _resource_list, names.claim("list_resources"))
        endpoints.add("read_resource", _any_resource, names.claim("read_resource"))
    else:
        # In the order of their URIs, so that two of one name keep their routes when the server reorders them.
        for raw in sorted(map(mapping, offer.resources), key=lambda raw: text(raw.get("uri"))):
            add(raw, "uri")
    for raw in sorted(map(mapping, offer.resource_templates), key=lambda raw: text(raw.get("uriTemplate"))):
        add(raw, "uriTemplate")


def _read(name: str, description: str, facts: Json, parameters: list[ParameterSpec]) -> EndpointSpec:
    effect: Json = {"read_only": True, "destructive": False}
    return EndpointSpec(
        name=name, description=description, parameters=parameters, execution_metadata=facts, **effect
    )


def _resource(name: str, raw: Json, key: str) -> EndpointSpec:
    if not (address := text(raw.get(key))):
        raise SchemaSourceError(f"it has no {key}")
    title = text(raw.get("title") or raw.get("name"))
    description = paragraphs(
        f"Read the resource {title} ({address}).".replace("  ", " "), raw.get("description")
    )
    if key == "uri":
        return _read(name, description, {"method": "resources/read", "uri": address}, [])
    from mcp import InvalidUriTemplate, UriTemplate

    try:
        template = UriTemplate.parse(address)
    except InvalidUriTemplate:
        raise SchemaSourceError("its URI template cannot be read") from None
    parameters = [
        ParameterSpec(
            name=variable.name,
            required=variable.name not in template.query_variable_names,
            json_schema={"type": "array", "items": dict(_TEXT)} if variable.explode else dict(_TEXT),
        )
        for variable in template.variables
    ]
    return _read(name, description, {"method": "resources/read", "uri_template": address}, parameters)


def _resource_list(name: str) -> EndpointSpec:
    cursor = ParameterSpec(name="cursor", json_schema=dict(_TEXT))
    return _read(
        name, "List the server's resources, with their URIs.", {"method": "resources/list"}, [cursor]
    )


def _any_resource(name: str) -> EndpointSpec:
    uri = ParameterSpec(name="uri", required=True, json_schema=dict(_TEXT))
    return _read(name, "Read one of the server's resources by its URI.", {"method": "resources/read"}, [uri])
