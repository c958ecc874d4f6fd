"""One server of a client as a `[tools]` section."""

import base64
import io
import os
import re
import shlex
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from dotenv import dotenv_values

from routebus.base.errors import SchemaSourceError
from routebus.catalog.changes import some
from routebus.config.secrets import EMBEDDED, is_reference
from routebus.sources.clients.entries import ServerEntry
from routebus.sources.clients.values import ServerValues
from routebus.sources.imported import mapping, sequence
from routebus_contracts.base import Json

_URLS = ("url", "serverUrl", "httpUrl")
_SWITCHED_OFF = ("disabledTools", "excludeTools")
_CARRIED = {*_URLS, *_SWITCHED_OFF, "command", "args", "env", "environment", "envFile", "cwd", "headers"}
_IDLE = {"type", "transport", "transportType", "source", "disabled", "enabled", "name", "description"}
_WITH_USER = re.compile(r"(\w+://)([^/?#]*)@(.*)", re.DOTALL)


def section_for(entry: ServerEntry, values: ServerValues, notes: list[str]) -> Json:
    """Raises `SchemaSourceError` with the reason for leaving the server out."""
    given = mapping(entry.settings)
    if isinstance(nested := given.get("command"), dict):
        given = given | nested | {"command": given.get("path") or nested.get("path")}
        given.pop("path", None)
    if given.get("disabled") is True or given.get("enabled") is False:
        raise SchemaSourceError("it is switched off in the client")
    if others := [key for key, value in given.items() if value and key not in _CARRIED | _IDLE]:
        notes.append(f"not carried over: {some(others)}")
    if given.get("command"):
        return _local(given, values, entry.workspace)
    if address := next((given[key] for key in _URLS if given.get(key)), None):
        return _remote(_text(address, "its URL"), _table(given, "headers"), values)
    raise SchemaSourceError("it has no command and no URL")


def switched_off(entry: ServerEntry) -> list[str]:
    """The server's tools that the user has turned off."""
    return [str(name) for key in _SWITCHED_OFF for name in sequence(mapping(entry.settings).get(key))]


def _text(value: Any, what: str) -> str:
    if value is None or isinstance(value, dict | list) or "\0" in str(value):
        raise SchemaSourceError(f"{what} is not text")
    return str(value).lower() if isinstance(value, bool) else str(value)


def _table(given: Json, key: str) -> dict[str, str]:
    if not isinstance(table := given.get(key) or {}, dict):
        raise SchemaSourceError(f"its {key} is not an object")
    return {name: _text(value, f"{key}.{name[:60]}") for name, value in table.items() if value is not None}


def _words(given: Json) -> list[str]:
    command, args = given["command"], given.get("args") or []
    if not isinstance(args, list):
        raise SchemaSourceError("its args is not a list")
    # Some clients take a whole command line here, but a program's path may hold spaces too.
    if isinstance(command, str) and not (os.path.isfile(command) or (args and command.startswith("/"))):  # noqa: PTH113 (never raises)
        try:
            command = shlex.split(command) or [command]
        except ValueError:
            raise SchemaSourceError("its command has a quote that is not closed") from None
    listed = command if isinstance(command, list) else [command]
    return [_text(word, "its command or an argument") for word in (*listed, *args)]


def _local(given: Json, values: ServerValues, workspace: Path | None) -> Json:
    def place(value: Any, what: str, folder: Path | None) -> Path:
        if EMBEDDED.search(path := values.resolved(_text(value, what))):
            raise SchemaSourceError(f"{what} depends on a variable; put the value in its place")
        return (folder or Path.cwd()) / os.path.expanduser(path)  # noqa: PTH111 (never raises)

    words, env = _words(given), _table(given, "environment") | _table(given, "env")
    if "mcp" in words and not {"routebus", "routebus_services"}.isdisjoint(Path(w).name for w in words):
        raise SchemaSourceError("it is Routebus itself")
    if given.get("envFile"):
        env = _env_file(place(given["envFile"], "its envFile", workspace)) | env
    cwd = place(given["cwd"], "its cwd", workspace) if given.get("cwd") else workspace
    program = str(place(words[0], "its command", cwd)) if re.search(r"[/$]", words[0]) else words[0]
    if re.search(r"[\s=]", words[0]) and "/" not in words[0]:
        raise SchemaSourceError("its command is not the name of a program; move the rest to args and env")
    settings = {name: values.setting(name, value) for name, value in env.items()}
    values.own_variables = set(env)
    section = {"mcp": [program, *values.arguments(words[1:])], "cwd": cwd and str(cwd), "env": settings}
    return {key: value for key, value in section.items() if value}


def _env_file(path: Path) -> dict[str, str]:
    try:
        found = dotenv_values(stream=io.StringIO(path.read_text("utf-8-sig")), interpolate=False)
    except (OSError, UnicodeDecodeError) as error:
        raise SchemaSourceError(f"its envFile {path} cannot be read ({type(error).__name__})") from None
    return {name: value for name, value in found.items() if value is not None}


def _remote(address: str, headers: dict[str, str], values: ServerValues) -> Json:
    address = values.resolved(address.strip())
    if found := _WITH_USER.fullmatch(address):
        if EMBEDDED.search(found[2]):
            raise SchemaSourceError("the user in its URL depends on a variable; use an Authorization header")
        address, (user, _, password) = found[1] + found[3], map(unquote, found[2].partition(":"))
        headers = {
            "Authorization": f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}"
        } | headers
    if re.match(r"(\w+://[^/?]*)?\$\{", address):
        raise SchemaSourceError("its host depends on a variable; put the value in its place")
    section: Json = {"mcp": values.url(address)}
    for name, value in headers.items():
        setting = values.setting(name, value)
        secret = is_reference(setting) or EMBEDDED.search(setting)
        section.setdefault("headers" if secret else "plain_headers", {})[name] = setting
    return section
