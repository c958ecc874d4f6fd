"""Finding the servers in the JSON that desktop clients and editors save."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from routebus.base.errors import SchemaSourceError
from routebus.sources.decode import decode
from routebus.sources.fetch import Fetcher
from routebus.sources.imported import mapping

MAX_SERVERS = 1_000
_STRING = rb'("(?:[^"\\\n]|\\.)*+"?)'
_COMMENT = re.compile(_STRING + rb"|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)")
_TRAILING_COMMA = re.compile(_STRING + rb"|,(?=\s*+[}\]])")
_TABLES = ("mcpServers", "servers", "mcp.servers", "context_servers", "amp.mcpServers")
_PROJECT_FOLDERS = (".vscode", ".cursor", ".zed", ".roo", ".gemini")


@dataclass
class ServerEntry:
    """`workspace` is the project's folder, where the client runs the server, if the file belongs to one."""

    name: str
    settings: Any
    workspace: Path | None


def read_entries(file: Path) -> list[ServerEntry]:
    data = Fetcher().read(file)
    for extra in (_COMMENT, _TRAILING_COMMA):  # editors allow both; lines keep their numbers
        data = extra.sub(lambda found: found[1] or b"\n" * found[0].count(b"\n"), data)
    top = mapping(decode(data, ".json", []))
    within = mapping(top.get("mcp") or mapping(top.get("settings")).get("mcp"))
    tables = [*map(top.get, _TABLES), within.get("servers")]
    if "servers" not in within:
        tables.append({name: entry for name, entry in within.items() if isinstance(entry, dict)})
    places = [(table, _workspace(file)) for table in tables]
    for folder, project in mapping(top.get("projects")).items():
        places.append((mapping(project).get("mcpServers"), Path(folder)))
    found = [ServerEntry(*item, folder) for table, folder in places for item in mapping(table).items()]
    if not found:
        raise SchemaSourceError(
            'it lists no server under "mcpServers" or "servers"; for a document, use `routebus tools add`'
        )
    if len(found) > MAX_SERVERS:
        raise SchemaSourceError(f"it lists more than {MAX_SERVERS:,} servers")
    return found


def _workspace(file: Path) -> Path | None:
    folder = file.absolute().parent
    if folder.name in _PROJECT_FOLDERS and folder.parent != Path.home():
        return folder.parent
    return folder if file.name == ".mcp.json" or file.suffix == ".code-workspace" else None
