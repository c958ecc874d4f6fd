"""Adding a client's servers to `routebus.toml`. Nothing is run, and what the file holds stays as it is."""

import tomllib
from pathlib import Path
from typing import Literal

import tomlkit
from pydantic import ValidationError

from routebus.base.errors import ConfigError, InputError, SchemaSourceError
from routebus.base.files import private_folder, write_private
from routebus.config.load import load_config
from routebus.config.tools import ToolConfig
from routebus.sources.clients.entries import ServerEntry, read_entries
from routebus.sources.clients.sections import section_for, switched_off
from routebus.sources.clients.values import ServerValues
from routebus.sources.imported import Names, first_fault, safe_name
from routebus_contracts.base import Json, Message

SECRETS = "secrets/mcp"


class Declared(Message, kw_only=True):
    """What became of one server. `secrets` are the files that its section refers to."""

    server: str
    tool: str
    state: Literal["added", "present", "skipped"] = "added"
    notes: list[str] = []
    secrets: list[str] = []


def declare_servers(source: Path, config: Path, *, trust_hints: bool = False) -> list[Declared]:
    try:
        entries = read_entries(source)
    except InputError as error:
        raise type(error)(f"{source}: {error}") from None
    present = load_config(config).tools if config.exists() else {}
    folder, keys, file_names = config.parent / SECRETS, Names(entry.name for entry in entries), Names()
    for existing in folder.glob("*"):
        file_names.claim(existing.name.lower())
    secrets: dict[str, str] = {}
    outcomes, added = [], ""
    for entry in entries:
        key = keys.claim(safe_name(entry.name).strip("_") or "server")
        outcomes.append(outcome := Declared(server=entry.name, tool=key))
        if key in present:
            outcome.state = "present"
            continue
        values = ServerValues(key, SECRETS, file_names, entry.workspace)
        try:
            section = section_for(entry, values, outcome.notes)
            ToolConfig.model_validate(section)
        except (SchemaSourceError, ValidationError) as error:
            reason = first_fault(error) if isinstance(error, ValidationError) else str(error)
            outcome.state, outcome.notes = (
                "skipped",
                [reason.replace("mcp: Value error,", "its URL cannot be used:")],
            )
            continue
        added += _toml(key, section | ({"trust_hints": True} if trust_hints else {}), entry)
        secrets |= values.files
        outcome.secrets = list(values.files)
        empty = [config.parent / path for path, secret in values.files.items() if not secret]
        outcome.notes += [f"its client asks you for a value; put it in {path}" for path in empty]
    if added:
        _write(config, added, secrets)
    return outcomes


def _toml(key: str, section: Json, entry: ServerEntry) -> str:
    lines = ["", f"[tools.{key}]"]
    for name, value in section.items():
        if isinstance(value, dict):
            (table := tomlkit.inline_table()).update(value)
        lines.append(f"{name} = {(table if isinstance(value, dict) else tomlkit.item(value)).as_string()}")
    for tool in switched_off(entry):
        lines += [
            "",
            "[[policy.rules]]",
            'effect = "deny"',
            f'operation = "{key}.{safe_name(tool)}"',
            "hide = true",
        ]
    return "\n".join(lines) + "\n"


def _write(config: Path, added: str, secrets: dict[str, str]) -> None:
    try:
        before = config.read_bytes().decode("utf-8-sig") if config.exists() else ""
        added = added.lstrip("\n") if not before else added if before.endswith("\n") else "\n" + added
        added = added.replace("\n", "\r\n") if "\r\n" in before else added
        tomllib.loads(before + added)
        if secrets:
            private_folder(config.parent / SECRETS)
        for path, secret in secrets.items():
            write_private(config.parent / path, secret, sync=True)
        with config.open("ab") as file:
            file.write(added.encode())
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(
            f"sections cannot be added to {config} ({error}); write its tables as sections"
        ) from None
    except OSError as error:
        raise ConfigError(f"cannot write {error.filename or config}: {error.strerror}") from None
