"""Secrets that depend on who calls: references that hold `{caller}` or `{group}`."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator

from routebus.base.errors import RoutebusError
from routebus.config.groups import groups_named
from routebus.config.secrets import EMBEDDED, is_reference
from routebus.config.tools import OAuth2, ToolConfig
from routebus_contracts.callers import Caller

_BLANK = re.compile(r"\{(caller|group)\}")
# One part of a path that is neither hidden nor a way up.
_PLACEABLE = re.compile(r"[\w@][\w@.+=|, -]*")


class NoCredentialError(RoutebusError):
    code = "no_credential"


def references(config: ToolConfig) -> Iterator[str]:
    yield from (c if isinstance(c, str) else c.client_secret for c in config.credentials.values())
    address = [config.mcp] if isinstance(config.mcp, str) else config.mcp or []
    for setting in (*config.headers.values(), *config.env.values()):
        yield from [setting] if is_reference(setting) else EMBEDDED.findall(setting)
    yield from (reference for word in address for reference in EMBEDDED.findall(word))


def is_personal(reference: str) -> bool:
    return bool(_BLANK.search(reference))


def personal_references(config: ToolConfig) -> list[str]:
    return [reference for reference in references(config) if is_personal(reference)]


def references_in(settings: object) -> Iterator[str]:
    """Every secret reference in settings that have been dumped to plain values."""
    if isinstance(settings, str):
        yield from [settings] if is_reference(settings) else EMBEDDED.findall(settings)
    elif isinstance(settings, dict | list | tuple):
        for value in settings.values() if isinstance(settings, dict) else settings:
            yield from references_in(value)


class Reserved:
    """The secrets that belong to something else, which no name may select even from within their folder."""

    def __init__(self, configured: Iterable[str] = (), groups: Collection[str] = ()) -> None:
        self._named = set(configured)
        templates = {
            template: _BLANK.split(template)[::2] for template in self._named if is_personal(template)
        }
        self._patterns = [
            (len("".join(parts)), re.compile("[^/]+".join(map(re.escape, parts))))
            for parts in templates.values()
        ]
        self._of_groups = {_fill(t, "", group) for t in templates if "{caller}" not in t for group in groups}

    def bars(self, template: str, filled: str) -> bool:
        # The closer template wins: `keys/ann.mail` belongs to `keys/{caller}.mail`, not to `keys/{caller}`.
        fixed = len(_BLANK.sub("", template))
        return (
            filled in self._named
            or ("{group}" not in template and filled in self._of_groups)
            or any(length > fixed and pattern.fullmatch(filled) for length, pattern in self._patterns)
        )


def holder_for(key: str, templates: list[str], caller: Caller, reserved: Reserved) -> tuple[str, str]:
    """The values of `{caller}` and `{group}` that give this caller all of its secrets; empty where unused."""
    blanks = {blank for template in templates for blank in _BLANK.findall(template)}
    names = [caller.name] if "caller" in blanks else [""]
    groups = sorted(set(caller.groups)) if "group" in blanks else [""]
    found = [
        (name, group)
        for name in names
        for group in groups
        if all(_PLACEABLE.fullmatch(value) for value in (name, group) if value)
        and all(not reserved.bars(t, mine := _fill(t, name, group)) and _exists(mine) for t in templates)
    ]
    if not found:
        whose = f"any group of {caller.name}" if "group" in blanks else caller.name
        raise NoCredentialError(f"{key} has no credential for {whose}; ask whoever runs Routebus to add one")
    if len(found) > 1:
        raise NoCredentialError(
            f"{caller.name} is in several groups that each have a credential for {key} "
            f"({', '.join(group for _, group in found)}), and Routebus will not guess which to use"
        )
    return found[0]


def groups_without(config: ToolConfig, groups: Iterable[str]) -> list[str]:
    """Those of `groups` that the tool's `callers` names, but that lack one of its secrets by group."""
    templates = [template for template in personal_references(config) if "{caller}" not in template]
    return [
        group
        for group in groups
        if any(groups_named(pattern, Caller("", (group,))) for pattern in config.callers or ())
        and not all(_exists(_fill(template, "", group)) for template in templates)
    ]


def held_by(config: ToolConfig, name: str, group: str) -> ToolConfig:
    return _rewritten(config, lambda text: _fill(text, name, group))


def for_import(config: ToolConfig) -> ToolConfig:
    """Reading a tool's description is nobody's call: it uses the secrets of `import_as`, or none of these."""
    if config.import_as:
        return held_by(config, config.import_as, config.import_as)
    return _rewritten(config, lambda text: "" if is_personal(text) else text)


def _fill(template: str, name: str, group: str) -> str:
    return _BLANK.sub(lambda blank: name if blank[1] == "caller" else group, template)


def _exists(reference: str) -> bool:
    kind, _, place = reference.partition(":")
    return bool(os.environ.get(place)) if kind == "env" else os.path.isfile(place)  # noqa: PTH113 (never raises)


def _rewritten(config: ToolConfig, change: Callable[[str], str]) -> ToolConfig:
    """A secret whose reference becomes empty is left out."""

    def changed(secret: str | OAuth2) -> str | OAuth2 | None:
        if isinstance(secret, str):
            return (change(secret) or None) if is_reference(secret) else secret
        grant = {"client_id": change(secret.client_id), "client_secret": change(secret.client_secret)}
        return secret.model_copy(update=grant) if all(grant.values()) else None

    tables = {
        table: {
            name: new
            for name, secret in getattr(config, table).items()
            if (new := changed(secret)) is not None
        }
        for table in ("credentials", "headers", "env")
    }
    return config.model_copy(update=tables)
