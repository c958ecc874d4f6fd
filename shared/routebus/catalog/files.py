"""Which arguments are files."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

from routebus.catalog.shapes import Shape, parts
from routebus_contracts.base import Json
from routebus_contracts.specs import ParameterSpec

FileUse = Literal["always", "either", "untyped", "never"]

_SAYS_WHAT_IT_IS = {"type", "enum", "const", "properties", "items", "contentEncoding"}


def _possible(schema: Any, shared: Mapping[str, Json], depth: int = 2) -> Iterator[Json]:
    """What the value, or an item of it, may be."""
    for part in parts(schema, shared, variants=True):
        yield part
        for item in (part.get("items"), *part.get("prefixItems", ())) if depth else ():
            yield from _possible(item, shared, depth - 1)


def _is_file(part: Json) -> bool:
    kind = str(part.get("contentMediaType", "json"))
    return part.get("format") == "binary" or not (kind.endswith("json") or "contentEncoding" in part)


def _takes_text(part: Json) -> bool:
    return not _is_file(part) and "string" in part.get("type", ())


def allows_file(schema: Json, shared: Mapping[str, Json]) -> bool:
    """Whether the value, or one of its properties, may be a file."""
    members = [each for listed in Shape([schema], shared, True).properties.values() for each in listed]
    return any(_is_file(part) for each in (schema, *members) for part in _possible(each, shared))


def file_type(schema: Json, shared: Mapping[str, Json]) -> str:
    return next((p["contentMediaType"] for p in _possible(schema, shared) if "contentMediaType" in p), "")


def file_use(parameter: ParameterSpec, shared: Mapping[str, Json]) -> FileUse:
    """Whether text given for it is a file's content. For `either` and `untyped`, only a `data:` URL is."""
    possible = list(_possible(parameter.json_schema, shared))
    if any(map(_is_file, possible)):
        return "either" if any(map(_takes_text, possible)) else "always"
    if any("contentEncoding" in part or part.get("format") in ("byte", "base64") for part in possible):
        return "never"
    untyped = all(_SAYS_WHAT_IT_IS.isdisjoint(p) or p.get("type") == "array" for p in possible)
    declared = (parameter.content_type or "").lower().partition(";")[0].strip()
    if declared in ("", "text/plain") or declared.endswith("json"):
        return "untyped" if untyped else "never"
    if not (untyped or any(map(_takes_text, possible))):
        return "never"
    return "always" if untyped and not declared.startswith("text/") else "either"
