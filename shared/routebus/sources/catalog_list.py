"""A plain catalog: a list of tools with endpoints to route among, and no way to call them."""

from typing import Any

from routebus.base.errors import SchemaSourceError
from routebus.sources.fields import is_identifier
from routebus.sources.imported import Endpoints, Imported, mapping, sequence, text
from routebus.sources.keywords import plain_keywords
from routebus.sources.normalise import in_use
from routebus.sources.signatures import Signatures
from routebus_contracts.base import Json
from routebus_contracts.specs import EndpointSpec, FieldSpec, ToolSpec


def import_catalog(entries: list[Any], imported: Imported) -> None:
    seen = set()
    for number, entry in enumerate(entries, 1):
        name = text(mapping(entry).get("tool"))
        if not name or name in seen:
            fault = f"repeats the tool {name!r}" if name else 'has no "tool" name'
            raise SchemaSourceError(f"entry {number} {fault}; give each tool a name of its own")
        seen.add(name)
        if tool := _tool(name, entry, imported):
            imported.tools.append(tool)
    if not imported.tools:
        raise SchemaSourceError(f"no endpoint could be imported; the first fault is in {imported.skipped[0]}")


def _tool(name: str, entry: Json, imported: Imported) -> ToolSpec | None:
    skipped = imported.skipped
    signatures, endpoints, seen = Signatures(imported.warnings), Endpoints(skipped), set()
    listed = sequence(entry.get("endpoints"))
    for number, raw in enumerate(listed, 1):
        own = text(mapping(raw).get("name"))
        if own and own not in seen:
            endpoints.add(f"{name}.{own}", _endpoint, own, raw, signatures)
        else:
            skipped.append(f"{name}, endpoint {number}: its name is {'repeated' if own else 'missing'}")
        seen.add(own)
    if not listed:
        skipped.append(f'{name}: it has no list of "endpoints"')
    if not endpoints.found:
        return None
    return ToolSpec(
        name=name,
        description=text(entry.get("description")),
        endpoints=endpoints.found,
        schemas=in_use(endpoints.found, signatures.shared),
    )


def _endpoint(name: str, raw: Json, signatures: Signatures) -> EndpointSpec:
    outputs = signatures.outputs(raw["output_schema"]) if raw.get("output_schema") else {}
    if listed := sequence(raw.get("output_fields")):
        fields = (_field(item if isinstance(item, dict) else {"name": item}) for item in listed)
        outputs["output_fields"] = list({field["name"]: field for field in fields if field["name"]}.values())
    return EndpointSpec(
        name=name,
        description=text(raw.get("description")),
        operation_aliases=raw.get("aliases") or [],
        tags=raw.get("tags") or [],
        read_only=raw.get("read_only"),
        destructive=raw.get("destructive"),
        **signatures.inputs(raw.get("input_schema")),
        **outputs,
    )


def _field(raw: Json) -> Json:
    name = text(raw.get("name"))
    implied = {"identifier": is_identifier(name), "json_schema": plain_keywords({"type": raw.get("type")})}
    given = {key: value for key, value in raw.items() if key in FieldSpec.model_fields and value is not None}
    return implied | given | {"name": name}
