"""Names and schemas that the OpenAI and Anthropic APIs accept. One bad one fails the whole request."""

import re
from typing import Any

from routebus_contracts.base import Json, digest

_MAX_CHARS = 64
_PLAIN_ROUTE = re.compile(r"[A-Za-z0-9-]+(?:[._][A-Za-z0-9-]+)*")
_PLAIN_ARGUMENT = re.compile(r"[A-Za-z0-9_.-]{1,64}")


def tool_name(route: str) -> str:
    """The same in every shortlist, so that a conversation's earlier calls keep their meaning."""
    name = route.replace(".", "__")
    return name if len(name) <= _MAX_CHARS and _PLAIN_ROUTE.fullmatch(route) else _marked(name, route)


def argument_name(name: str) -> str:
    return name if _PLAIN_ARGUMENT.fullmatch(name) else _marked(name, name)


def real_arguments(schema: Json, given: Json) -> Json:
    """Arguments that were given for `portable_schema(schema)`, under their own names."""
    real = {argument_name(name): name for name in schema["properties"]}
    return {real.get(shown, shown): value for shown, value in given.items()}


def _marked(text: str, original: str) -> str:
    # No plain route gives three underscores in a row, so the two kinds of name cannot meet.
    mark = f"___{digest(original)[:10]}"
    return re.sub(r"[^A-Za-z0-9_-]", "_", text)[: _MAX_CHARS - len(mark)] + mark


def portable_schema(schema: Json) -> Json:
    """A card's input schema, with its arguments renamed where they must be."""
    properties = {}
    for name, value in schema["properties"].items():
        properties[shown := argument_name(name)] = argument = _with_items(value)
        if shown != name:  # the difference between `Date<` and `Date>` is in the characters that went
            argument["description"] = f"`{name}`. {argument.get('description', '')}".strip()
    return schema | {"properties": properties, "required": [argument_name(n) for n in schema["required"]]}


def _with_items(schema: Json) -> Json:
    """OpenAI refuses an array without `items`."""
    copy: dict[str, Any] = dict(schema)
    kind = schema.get("type")
    if "items" in schema or "array" in (kind if isinstance(kind, list) else [kind]):
        copy["items"] = _with_items(schema.get("items", {}))
    if "properties" in schema:
        copy["properties"] = {name: _with_items(value) for name, value in schema["properties"].items()}
    for keyword in schema.keys() & {"anyOf", "allOf"}:
        copy[keyword] = [_with_items(branch) for branch in schema[keyword]]
    return copy
