"""Filling a path template so that the request stays on the endpoint that policy allowed."""

import re
from functools import lru_cache
from typing import Any
from urllib.parse import quote, unquote
from weakref import WeakKeyDictionary

from routebus.catalog.routes import Route
from routebus.transports.call import ArgumentError, CallError
from routebus.transports.http.styles import path_text, wire_name
from routebus_contracts.specs import ParameterSpec

_SLOT = re.compile(r"\{([^{}]*)\}")
_DOTS = re.compile(r"(?:^|[/\\])\.\.?\s*(?:$|[/\\;\x00])")
_MAX_ESCAPING = 4
_rivals: WeakKeyDictionary[Route, list[str]] = WeakKeyDictionary()


def climbs(path: str) -> bool:
    """Whether a server or proxy that decodes `path`, even repeatedly, finds `.` or `..` in it."""
    for _ in range(_MAX_ESCAPING):
        if (decoded := unquote(path)) == path:
            return bool(_DOTS.search(path))
        path = decoded
    return True


@lru_cache(maxsize=1_024)
def _template(path: str | None) -> str:
    return "/" + re.split("[?#]", path or "")[0].removeprefix("/")


@lru_cache(maxsize=1_024)
def _pieces(template: str) -> list[str]:
    """Escaped text and the names of slots, in turns. None at all if the template leaves its base."""
    if climbs(template) or template.startswith("//"):
        return []
    pieces = _SLOT.split(template)
    pieces[::2] = [quote(piece, safe="/%:@!$&'()*+,;=") for piece in pieces[::2]]
    return pieces


def fill_path(route: Route, values: list[tuple[ParameterSpec, Any]]) -> str:
    if not (pieces := _pieces(template := _template(route.endpoint.path))):
        raise CallError("bad_spec", f"the registered path of {route.id} leaves the tool's base URL")
    texts = {wire_name(p): _segment(p, value, template) for p, value in values}
    if missing := set(pieces[1::2]) - texts.keys():
        raise ArgumentError(min(missing), "the path needs a value for it")
    path = "".join([texts[piece] if index % 2 else piece for index, piece in enumerate(pieces)])
    names = " or ".join(parameter.name for parameter, _ in values)
    if climbs(path):
        raise ArgumentError(names, "a path may not hold . or .. as a segment")
    if values and (rival := _rival(route, unquote(path))):
        # The other operation may be hidden from this caller, so it is not named.
        raise ArgumentError(names, f"the path would be that of another {rival} operation")
    return path


def _segment(parameter: ParameterSpec, value: Any, template: str) -> str:
    slot = f"{{{wire_name(parameter)}}}"
    if slot not in template:
        raise ArgumentError(parameter.name, "the path has no place for it")
    text = path_text(parameter, value)
    if climbs(text):
        raise ArgumentError(parameter.name, "a path may not hold . or .. as a segment")
    # An empty id would address the whole collection; an empty file path is the root folder.
    if not unquote(text).strip("/") and not (template.endswith(slot) and slot.lower().endswith("path}")):
        raise ArgumentError(parameter.name, "it is empty")
    return text


def _rival(route: Route, path: str) -> str | None:
    """The method, when a more specific operation of the tool also matches the decoded path."""
    if route not in _rivals:
        own = _template(route.endpoint.path)
        prefix, literal = own.partition("{")[0], len(_SLOT.sub("", own))
        same = (_template(e.path) for e in route.tool.endpoints if e.method == route.endpoint.method)
        _rivals[route] = [t for t in same if t.startswith(prefix) and len(_SLOT.sub("", t)) > literal]
    segments = [segment for segment in path.split("/") if segment]
    own_segments = _template(route.endpoint.path).strip("/").split("/")
    for template in _rivals[route]:
        wanted = template.strip("/").split("/")
        if len(wanted) == len(segments) and wanted != own_segments and all(map(_fits, wanted, segments)):
            return route.endpoint.method
    return None


def _fits(wanted: str, segment: str) -> bool:
    """A segment that mixes slots and text, like `{sha}.{type}`, is too loose to count as a rival."""
    return wanted == segment or bool(_SLOT.fullmatch(wanted))
