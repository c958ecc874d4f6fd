"""The records in a response, and their fields.

A field is a dotted path. A list on the way is walked, and a key may itself hold dots.
"""

import re
from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

from routebus.catalog.routes import Route
from routebus.catalog.shapes import Shape, parts

Path = tuple[str, ...]

OWN_IDS = ("id", "_id", "uuid", "sid", "uid", "guid")
_MAX_DEPTH = 3
_LISTS = {"data", "items", "results", "result", "value", "values", "records", "entries", "rows", "hits"}
_LISTS |= {"content", "edges", "nodes", "elements", "list", "resources", "objects"}
_ASIDES = {"links", "_links", "link", "errors", "warnings", "included", "sort", "schemas"}
_WRAPPERS = (
    "data",
    "result",
    "response",
    "payload",
    "hits",
    "_embedded",
    "d",
    "attributes",
    "node",
    "_source",
)
_ABOUT_THE_LIST = re.compile(
    r"page|pagin|cursor|total|count|limit|offset|next|prev|more|token|link|meta|ur[il]$|error|warning|request"
    r"|truncated|marker|continu|^@|^(is_?)?(first|last|start|end|size|ok|success|status|code|message|object"
    r"|kind|api_?version|etag|done|incomplete.*)(_?(id|at))?$",
    re.IGNORECASE,
)
_declared: WeakKeyDictionary[Route, dict[str, str]] = WeakKeyDictionary()


def declared_paths(route: Route) -> dict[str, str]:
    """Each output field's dotted path from the top of the response."""
    if (paths := _declared.get(route)) is None:
        paths = _declared[route] = {
            field.name: ".".join(step for step in field.path or [field.name] if step != "*")
            for field in route.endpoint.output_fields
        }
    return paths


def list_in(route: Route, data: Any, *, paged: bool = False) -> Path | None:
    """Where the list is that `data` is or only wraps. `paged` says that the route has paging parameters."""
    return () if data is None and _is_declared_list(route, ()) else _list_in(route, data, (), paged)


def _list_in(route: Route, node: Any, path: Path, paged: bool) -> Path | None:
    if isinstance(node, list):
        return path
    if not isinstance(node, dict) or len(path) >= _MAX_DEPTH:
        return None
    if not paged and any(key in node for key in OWN_IDS):
        return None
    lists = [
        key
        for key, value in node.items()
        if isinstance(value, list) or (value is None and _is_declared_list(route, (*path, key)))
    ]
    asides = _ASIDES | {"messages"} if "errors" in node else _ASIDES
    lists = [key for key in lists if key.lower() not in asides]
    others = [key for key in node if key not in lists and not _ABOUT_THE_LIST.search(key)]
    for key in node:
        wraps = key.lower() in _WRAPPERS or (others == [key] and not lists and paged)
        if (
            wraps
            and isinstance(node[key], dict)
            and (inner := _list_in(route, node[key], (*path, key), paged))
        ):
            return inner
    known = [key for key in lists if key.lower() in _LISTS]
    if known and (paged or len(others) <= 2):
        return (*path, max(known, key=lambda key: len(node[key] or ())))
    if len(lists) == 1:
        of_objects = any(isinstance(member, dict) for member in (node[lists[0]] or ())[:1])
        nameless = len(others) <= 2 and not {"name", "title", "key"}.intersection(others)
        if paged or not others or (of_objects and nameless):
            return (*path, lists[0])
    if paged and lists:  # the one that the schema has first, else the likeliest
        first = next(iter(declared_paths(route).values()), "")
        named = [key for key in lists if first.startswith(".".join((*path, key, "")))]
        return (*path, (named or [max(lists, key=lambda key: _weight(node[key] or []))])[0])
    return None


def _weight(members: list[Any]) -> tuple[bool, int]:
    """Beside its records, an envelope may list tags or column names."""
    return not members or isinstance(members[0], dict), len(members)


def _is_declared_list(route: Route, path: Path) -> bool:
    """Servers written in Go answer `null` for an empty list."""
    schemas = [route.endpoint.output_schema]
    for step in path:
        if not (schemas := Shape(schemas, route.tool.schemas, True).properties.get(step, [])):
            return False
    return bool(Shape(schemas, route.tool.schemas, True).items)


def records_at(data: Any, path: Path) -> list[Any]:
    for step in path:
        data = data.get(step) if isinstance(data, dict) else None
    return data if isinstance(data, list) else []


def with_value(data: Any, path: Path, value: Any) -> Any:
    """A copy of `data` that has `value` at `path`."""
    if not path:
        return value
    parent = data if isinstance(data, dict) else {}
    return parent | {path[0]: with_value(parent.get(path[0]), path[1:], value)}


def reach(value: Any, field: str) -> Iterator[Any]:
    """Every value at `field`. A null or an empty list on the way gives a null; an absent key, nothing."""
    if not field:
        yield value
    elif isinstance(value, dict):
        if field in value:
            yield value[field]
            return
        cut = -1
        while (cut := field.find(".", cut + 1)) > 0:
            if field[:cut] in value:
                yield from reach(value[field[:cut]], field[cut + 1 :])
    elif value is None or value == []:
        yield None
    elif isinstance(value, list):
        for member in value:
            yield from reach(member, field)


def members(value: Any, field: str) -> list[Any]:
    """The values at `field`, with lists opened and nulls left out."""
    found = (one if isinstance(one, list) else [one] for one in reach(value, field))
    return [member for listed in found for member in listed if member is not None]


def has(records: list[Any], field: str) -> bool:
    """Whether a record has the field; or, where its parent is null or empty in all of them, could have it."""
    reached = [
        record for record in records if record not in (None, []) and any(True for _ in reach(record, field))
    ]
    parent = field.rpartition(".")[0]
    if not (reached and parent) or any(
        members(record, field) or members(record, parent) for record in reached
    ):
        return bool(reached)
    return not any(members(record, parent) for record in records)


def spellings(route: Route, field: str, base: Path) -> Iterator[str]:
    """The paths, from a record at `base`, that the name `field` may stand for; the likeliest first."""
    declared, prefix = declared_paths(route), "".join(f"{step}." for step in base)
    head = field
    while head and head not in declared:
        head = head.rpartition(".")[0]
    if head and (whole := declared[head] + field[len(head) :]).startswith(prefix):
        yield whole.removeprefix(prefix)
    yield field
    if prefix and field.startswith(prefix):
        yield field.removeprefix(prefix)
    yield from (f"{wrapper}.{field}" for wrapper in _WRAPPERS)


def locate(route: Route, field: str, base: Path, records: list[Any]) -> str | None:
    """The path of `field` in these records. `None` if neither they nor the schema know of it."""
    tried = list(spellings(route, field, base))
    present = (path for path in tried if has(records, path))
    described = (path for path in tried if described_by_schema(route, ".".join((*base, path)), len(base) + 1))
    return next(present, None) or next(described, None) if field else ""


def described_by_schema(route: Route, path: str, open_from: int = 0) -> bool:
    """Whether the response's schema has this path. An object that takes any key counts from that depth on."""
    if path in declared_paths(route).values():
        return True
    shared, schemas = route.tool.schemas, [route.endpoint.output_schema]
    for depth, step in enumerate(path.split(".")):
        shape = Shape(schemas, shared, True)
        if shape.items:
            schemas = shape.items
            shape = Shape(schemas, shared, True)
        if step not in shape.properties:
            if depth < open_from or not set(shape.types) <= {"object", "array"}:
                return False
            possible = (part for schema in schemas for part in parts(schema, shared, variants=True))
            return not shape.properties or any(
                p.get("additionalProperties", False) is not False for p in possible
            )
        schemas = shape.properties[step]
    return True


def may_return(route: Route, field: str) -> bool:
    """Whether `field` is worth asking for: it is declared, or the schema leaves room for it."""
    declared = declared_paths(route)
    if field in declared or not declared:
        return True
    if not route.endpoint.output_schema:
        return field.partition(".")[0] in declared
    first = next(iter(declared.values())).rpartition(".")[0]
    # The record of an envelope whose schema stops at the envelope may hold anything.
    bases = {"", first, *(path for path in declared.values() if path.lower() in _LISTS)}
    paths = (next(spellings(route, field, ())), *(f"{base}.{field}".lstrip(".") for base in bases))
    return any(described_by_schema(route, path) for path in paths)
