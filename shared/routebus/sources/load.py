"""Importing a file, a URL or a declared tool, whatever its format."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote, urlsplit

from routebus.base.errors import InputError, SchemaSourceError, UnavailableError
from routebus.catalog.completion import with_supplied
from routebus.config.personal import for_import, personal_references
from routebus.config.tools import ToolConfig, load_functions
from routebus.sources.catalog_list import import_catalog
from routebus.sources.decode import decode
from routebus.sources.fetch import Fetcher
from routebus.sources.identifiers import resolve_identifiers
from routebus.sources.imported import Imported, mapping, safe_name
from routebus.sources.mcp_tools import Offer, import_mcp
from routebus.sources.openapi.document import import_openapi
from routebus.sources.python import tool_from_functions
from routebus.sources.references import References
from routebus.sources.serialised import import_specs
from routebus.sources.urls import base_address, is_url, public
from routebus.transports.call import Announcer

__all__ = ["Imported", "load_declared", "load_tools"]


@dataclass
class _Options:
    name: str | None
    base_url: str | None
    remote_refs: bool
    trust_hints: bool


async def load_tools(
    source: str,
    *,
    name: str | None = None,
    base_url: str | None = None,
    remote_refs: bool = False,
    trust_hints: bool = False,
) -> Imported:
    """The tools in a file or at a URL. Its content tells the format."""
    if name is not None and not re.fullmatch(r"[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*", name):
        raise InputError(f"the tool name {name!r} may hold only letters, digits, _ and -, with dots between")
    options = _Options(name, base_url, remote_refs, trust_hints)
    return await asyncio.to_thread(_load, str(source), options, Fetcher())


async def load_declared(key: str, config: ToolConfig, announcer: Announcer | None = None) -> Imported:
    """The tool that `[tools.KEY]` declares; nothing where it only says how to reach one added by hand."""
    imported = Imported()
    with _naming(f"tools.{key}"):
        if config.openapi:
            options = _Options(key, config.base_url, config.remote_refs, config.trust_hints)
            imported = await asyncio.to_thread(_load, config.openapi, options, Fetcher(for_import(config)))
            imported.tools = [with_supplied(tool, config) for tool in imported.tools]
        elif config.mcp:
            offer = await _listed(config, imported.warnings, announcer)
            import_mcp(offer, imported, name=key, trust_hints=config.trust_hints)
        elif config.python:
            imported.tools.append(tool_from_functions(key, load_functions(config.python)))
    return imported


async def _listed(config: ToolConfig, warnings: list[str], announcer: Announcer | None) -> Offer:
    from routebus.sources.mcp_server import list_offer

    try:
        # What one caller's credential shows is not the list for everyone.
        return await list_offer(
            for_import(config), warnings, None if personal_references(config) else announcer
        )
    except UnavailableError as error:
        if config.import_as or not personal_references(config):
            raise
        advice = "if it needs a credential to list its tools, say whose with import_as"
        raise UnavailableError(f"{error}; {advice}") from None


@contextmanager
def _naming(what: str) -> Iterator[None]:
    try:
        yield
    except (InputError, UnavailableError) as error:
        raise type(error)(f"{what}: {error}") from None


def _load(source: str, options: _Options, fetcher: Fetcher) -> Imported:
    imported = Imported()
    if options.base_url:
        with _naming("the base URL"):
            options.base_url = base_address(options.base_url, imported.warnings)
    shown = public(source) if "://" in source else source
    with _naming(shown):
        if is_url(source):
            data, location = fetcher.download(source)
        else:
            path = Path(source).expanduser()
            data, location = fetcher.read(path), path.resolve().as_uri()
        document = decode(data, location, imported.warnings)
        if (b"$id" in data or b"$self" in data) and not {"openapi", "swagger"}.isdisjoint(mapping(document)):
            resolve_identifiers(document, location)
        references = References(document, location, fetcher, options.remote_refs)
        _import(document, references, imported, options, options.name or _default_name(shown))
    return imported


def _default_name(source: str) -> str:
    parts = urlsplit(source) if is_url(source) else None
    file = PurePosixPath(unquote(parts.path) if parts else source)
    stem = file.stem.removesuffix(".tools") or (parts and parts.hostname) or ""
    name = safe_name(stem).strip("_")
    if not name:
        raise SchemaSourceError("no tool name can be made from this file's name; give one")
    return name


def _import(document: Any, references: References, imported: Imported, options: _Options, name: str) -> None:
    top = mapping(document)
    if "openapi" in top or "swagger" in top:
        return import_openapi(top, references, imported, name=name, base_url=options.base_url)
    if "mcpServers" in top or isinstance(top.get("servers"), dict):
        raise SchemaSourceError("it is an MCP client's configuration; use `routebus tools import`")
    result = mapping(top.get("result")) or top
    entries = result.get("tools", [top] if "endpoints" in top else document)
    objects = [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []
    if any("tool" in entry for entry in objects):
        import_catalog(entries, imported)
    elif any("endpoints" in entry for entry in objects):
        import_specs(entries, imported, base_url=options.base_url)
    elif isinstance(result.get("tools"), list) or any("inputSchema" in entry for entry in objects):
        if result.get("nextCursor"):
            imported.warnings.append("it is one page of a longer list; declare the server to get every page")
        return import_mcp(Offer(entries), imported, name=name, trust_hints=options.trust_hints)
    else:
        raise SchemaSourceError(
            "it is not a Swagger or OpenAPI document (no `swagger` or `openapi` key), "
            "an MCP tools/list result, a catalog with at least one tool, or a ToolSpec"
        )
    if options.name:
        _rename(imported, options.name)
    return None


def _rename(imported: Imported, name: str) -> None:
    if len(imported.tools) > 1:
        raise InputError(f"it holds {len(imported.tools)} tools, so one name cannot be given; leave it out")
    if (tool := imported.tools[0]).key != name:
        imported.tools[0] = tool.model_copy(update={"name": name, "namespace": None})
