"""A whole document as one tool."""

import re
from collections import Counter
from collections.abc import Iterator

from routebus.base.errors import SchemaSourceError
from routebus.sources.imported import Endpoints, Imported, Names, mapping, paragraphs, safe_name, text
from routebus.sources.normalise import in_use
from routebus.sources.openapi.operations import Operation, OperationReader
from routebus.sources.openapi.servers import server_of
from routebus.sources.references import References
from routebus_contracts.base import Json
from routebus_contracts.specs import ToolSpec

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")


def import_openapi(
    document: Json, references: References, imported: Imported, *, name: str, base_url: str | None
) -> None:
    version = text(document.get("swagger", document.get("openapi")))
    if not re.match(r"2(\.0)?$" if "swagger" in document else r"3(\.[01](\.|$)|$)", version):
        raise SchemaSourceError(f"its version is {version!r}; Swagger 2.0 and OpenAPI 3.0 and 3.1 are read")
    operations = list(_operations(document, references, imported.skipped))
    home = server_of(document, {}, references.location)
    servers = [
        server_of(document, op.raw, references.location) if op.raw["servers"] else home for op in operations
    ]
    if servers and home not in servers:
        home = Counter(servers).most_common(1)[0][0]
    reader = OperationReader(document, references, imported.warnings)
    endpoints = Endpoints(imported.skipped)
    for operation, own, server in zip(operations, _names(operations), servers, strict=True):
        below = home and server and f"{server}/".startswith(f"{home}/")
        if server != home and not below:
            imported.warnings.append(f"{operation.label} names another server, but is sent to the base URL")
        prefix = server.removeprefix(home) if home and server and below else ""
        endpoints.add(operation.label, reader.endpoint, own, operation, prefix)
    found, info = endpoints.at_least_one(), mapping(document.get("info"))
    if not (address := base_url or home):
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
        for method in (key for key in item if key.lower() in _METHODS):
            try:
                raw = references.follow(item[method], "the operation")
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
