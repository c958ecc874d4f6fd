"""A whole document as one tool."""

import re
from collections import Counter
from collections.abc import Iterator

from routebus.base.errors import SchemaSourceError
from routebus.sources.imported import Endpoints, Imported, Names, mapping, paragraphs, safe_name, text
from routebus.sources.limits import MAX_WARNINGS
from routebus.sources.normalise import in_use
from routebus.sources.openapi.operations import Operation, OperationReader
from routebus.sources.openapi.servers import is_callable, placed, servers_of
from routebus.sources.references import References
from routebus_contracts.base import Json
from routebus_contracts.specs import ToolSpec

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")


def import_openapi(
    document: Json, references: References, imported: Imported, *, name: str, base_url: str | None
) -> None:
    version = text(document.get("swagger", document.get("openapi")))
    if not re.match(r"2(\.0)?$" if "swagger" in document else r"3(\.[012](\.|$)|$)", version):
        raise SchemaSourceError(f"its version is {version!r}; Swagger 2.0 and OpenAPI 3.0 to 3.2 are read")
    operations = list(_operations(document, references, imported.skipped))
    homes = servers_of(document, {}, references.location)
    servers = [
        servers_of(document, op.raw, references.location) if op.raw["servers"] else homes for op in operations
    ]
    home = homes[0]
    if servers and not any(home in listed for listed in servers):
        home = Counter(listed[0] for listed in servers).most_common(1)[0][0]
    reader = OperationReader(document, references, imported.warnings)
    endpoints = Endpoints(imported.skipped)
    elsewhere: Counter[str] = Counter()
    for operation, own, listed in zip(operations, _names(operations), servers, strict=True):
        prefix, facts = placed(listed, home)
        if facts and "in_place_of" not in facts:
            elsewhere[facts["server"]] += 1
        endpoints.add(operation.label, reader.endpoint, own, operation, prefix, facts)
    imported.warnings += [
        f"{server} serves {count} of the operations; to call it, list it in `servers` of [tools.{name}]"
        for server, count in elsewhere.most_common(MAX_WARNINGS)
    ]
    found, info = endpoints.at_least_one(), mapping(document.get("info"))
    if not (address := base_url or (home if is_callable(home) else "")):
        imported.warnings.append("it names no absolute server URL; give a base URL before calling it")
    imported.tools.append(
        ToolSpec(
            name=name,
            description=paragraphs(info.get("title"), info.get("description") or info.get("summary")),
            endpoints=found,
            source_type="openapi",
            license=text(mapping(info.get("license")).get("name")) or None,
            remote=True,
            schemas=in_use(found, reader.shared),
            execution_metadata={"transport": "http"} | ({"base_url": address} if address else {}),
        )
    )


def _operations(document: Json, references: References, skipped: list[str]) -> Iterator[Operation]:
    for path, given in mapping(document.get("paths")).items():
        if path.startswith("x-") or given is None:
            continue
        try:
            item = references.follow(given, "its entry")
        except SchemaSourceError as error:
            skipped.append(f"{path}: {error}")
            continue
        methods = {key: value for key, value in item.items() if key.lower() in _METHODS}
        for method, entry in (methods | mapping(item.get("additionalOperations"))).items():
            try:
                raw = references.follow(entry, "the operation")
            except SchemaSourceError as error:
                skipped.append(f"{method.upper()} {path}: {error}")
                continue
            inherited = {"servers": item.get("servers")}
            if not (raw.get("summary") or raw.get("description")):
                inherited |= {"summary": item.get("summary"), "description": item.get("description")}
            yield Operation(method.upper(), path, inherited | raw, item.get("parameters"))


def _names(operations: list[Operation]) -> list[str]:
    """An `operationId` has first claim to its name, before one made from a method and path."""
    given = [safe_name(text(operation.raw.get("operationId"))) for operation in operations]
    given = [name if name.strip("_-") else "" for name in given]  # of one in another script, nothing is left
    names = Names(given)
    claimed = [name and names.claim(name) for name in given]
    return [
        name or names.claim("_".join([op.method.lower(), *re.findall(r"[A-Za-z0-9_-]+", op.path)]))
        for name, op in zip(claimed, operations, strict=True)
    ]
