"""Arguments as MCP clients really send them, turned into what they mean."""

from collections.abc import AsyncIterator
from contextlib import suppress
from decimal import Decimal
from typing import IO, Any

import anyio

from routebus_contracts.base import Json
from routebus_contracts.jsontext import from_json, to_json

AS_WRITTEN = "routebus/arguments"
"""The key in a request's `_meta` that holds its arguments as text, since the SDK rounds long numbers."""


def may_be_json_text(value: Any) -> bool:
    return isinstance(value, str) and value.lstrip().startswith(("{", "["))


def unquoted(arguments: Json, schema: Json) -> Json:
    """Some clients send an object or a list as JSON text. It is read only where text is not allowed."""
    read = dict(arguments)
    for name, value in arguments.items():
        kinds = _kinds(schema["properties"].get(name, {})) if may_be_json_text(value) else set()
        if kinds and "string" not in kinds:
            with suppress(ValueError, RecursionError):
                if ("object" if isinstance(parsed := from_json(value), dict) else "array") in kinds:
                    read[name] = parsed
    return read


def _kinds(schema: Json) -> set[str]:
    """The types that a schema allows; nothing if it does not say."""
    if kind := schema.get("type"):
        return set(kind) if isinstance(kind, list) else {kind}
    branches = [_kinds(branch) for branch in schema.get("anyOf", ())]
    if branches and all(branches):
        return set().union(*branches)
    return next(filter(None, map(_kinds, schema.get("allOf", ()))), set())


def with_long_numbers(message: bytes) -> Json | None:
    """A request, if its arguments hold a number that a float would change."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        request: Json = from_json(message)
        return request if _has_decimal(request["params"]["arguments"]) else None
    return None


def _has_decimal(value: Any) -> bool:
    members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return isinstance(value, Decimal) or any(map(_has_decimal, members))


async def exact_lines(stream: IO[bytes]) -> AsyncIterator[str]:
    """Messages for the SDK's stdio server, each with `AS_WRITTEN` if it needs that."""
    async for line in anyio.wrap_file(stream):
        if (request := with_long_numbers(line)) and isinstance(
            meta := request["params"].get("_meta", {}), dict
        ):
            request["params"]["_meta"] = meta | {AS_WRITTEN: to_json(request["params"]["arguments"]).decode()}
            line = to_json(request)
        yield line.decode(errors="replace")
