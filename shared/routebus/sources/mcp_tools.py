"""MCP tool descriptions, from a running server or a saved `tools/list` result."""

from typing import Any

from routebus.base.errors import RoutebusError, SchemaSourceError, TooLargeError
from routebus.config.tools import ToolConfig
from routebus.sources.imported import Endpoints, Imported, Names, mapping, paragraphs, safe_name, text
from routebus.sources.limits import MAX_BYTES, MAX_ENDPOINTS, MAX_MCP_PAGES
from routebus.sources.normalise import in_use
from routebus.sources.signatures import Signatures
from routebus_contracts.base import Json
from routebus_contracts.specs import EndpointSpec, ToolSpec


def import_mcp(listed: list[Any], imported: Imported, *, name: str, trust_hints: bool) -> None:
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


async def list_tools(config: ToolConfig) -> list[Any]:
    """Every page of a server's list."""
    import anyio

    from routebus.transports.mcp import open_session

    try:
        with anyio.fail_after(config.timeout):
            async with open_session(config) as client:
                return await _pages(client)
    except Exception as error:
        cause: BaseException = error
        while isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        if isinstance(cause, RoutebusError):
            raise cause from None
        raise SchemaSourceError(_failure(cause, config)) from None


def _failure(cause: BaseException, config: ToolConfig) -> str:
    """The library's own message is left out, since it may quote a URL or a command with a secret in it."""
    if isinstance(cause, TimeoutError):
        return f"the MCP server did not list its tools in {config.timeout:g} s; check it, or raise `timeout`"
    if isinstance(config.mcp, list) and isinstance(cause, FileNotFoundError | PermissionError):
        return f"cannot start {config.mcp[0]}: {cause.strerror}; install it, or give its full path"
    advice = "run its command by hand" if isinstance(config.mcp, list) else "check its URL and headers"
    return f"the MCP server did not list its tools ({type(cause).__name__}); {advice}"


async def _pages(client: Any) -> list[Any]:
    import msgspec

    from routebus.sources.decode import check_depth

    listed: list[Any] = []
    cursor, seen, size = None, set(), 0
    for _ in range(MAX_MCP_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools = [tool.model_dump(mode="json", by_alias=True, exclude_unset=True) for tool in page.tools]
        check_depth(tools)
        listed += tools
        size += len(msgspec.json.encode(tools))
        if len(listed) > MAX_ENDPOINTS or size > MAX_BYTES:
            break
        if (cursor := page.next_cursor) is None or (not cursor and not tools):
            return listed
        if cursor in seen:
            raise SchemaSourceError("the MCP server repeats a page cursor, so its list of tools never ends")
        seen.add(cursor)
    raise TooLargeError(
        f"the MCP server lists more than {MAX_MCP_PAGES:,} pages, {MAX_ENDPOINTS:,} tools "
        f"or {MAX_BYTES >> 20} MiB"
    )
