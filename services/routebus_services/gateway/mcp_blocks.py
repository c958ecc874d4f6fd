"""The images, sounds, links and texts in a call's outcome, as MCP blocks of the same kinds."""

import re
from contextlib import suppress
from typing import Any

from mcp import types
from pydantic import TypeAdapter, ValidationError

from routebus.integrations.reports import as_text
from routebus_contracts.base import Json

_MEDIA = re.compile(r"data:((image|audio)/[^,]+);base64,")
_BLOCK: TypeAdapter[types.ContentBlock] = TypeAdapter(types.ContentBlock)
_SHORTEST_REPEAT = 64


def lifted(report: Json, room: int) -> tuple[Json, list[types.ContentBlock]]:
    """The report with a pointer in place of each payload, and the blocks that follow it.

    Texts and links stay in the report too, since some clients show a model nothing else. Past `room`
    characters they are only there, joined to `data`, which comes in parts.
    """
    blocks: list[types.ContentBlock] = []

    def lift(value: Any, readable: bool) -> Any:
        if (block := _block(value)) and (payload := _payload(block)) is not None:
            blocks.append(block)
            pointers[payload] = pointer = f"[{block.type}: block {len(blocks) + 1} of this answer]"
            return pointer
        if block and readable:
            blocks.append(block)
        return value

    def shortened(call: Json) -> Json:
        data, content = call.get("data"), call.get("content", [])
        items = data if isinstance(data, list) else [data]
        read = [b for b in (*content, *items) if (found := _block(b)) and _payload(found) is None]
        fits = len(as_text(read)) <= room
        if not content:
            # With no structured content, the data is the blocks. Its texts are plain strings by now.
            kept = [item if _is_text(item) else lift(item, fits) for item in items]
            return call | ({"data": kept if isinstance(data, list) else kept[0]} if "data" in call else {})
        content = [lift(block, fits) for block in content]
        data, rest = _without(data, pointers), {key: v for key, v in call.items() if key != "content"}
        both = {"data": data, "content": content}
        return rest | (both if fits else {"data": both})

    pointers: dict[str, str] = {}
    report = shortened(report)
    if "other_calls" in report:
        report["other_calls"] = [shortened(call) for call in report["other_calls"]]
    return report, blocks


def _is_text(item: Any) -> bool:
    return isinstance(item, dict) and item.get("type") == "text"


def _block(value: Any) -> types.ContentBlock | None:
    if isinstance(value, str) and (found := _MEDIA.match(value)):
        value = {"type": found[2], "mimeType": found[1], "data": value[found.end() :]}
    if isinstance(value, dict) and value.get("type") in (
        "text",
        "image",
        "audio",
        "resource",
        "resource_link",
    ):
        with suppress(ValidationError):
            block = _BLOCK.validate_python(value)
            # A record that only looks like a block, and has more to it, stays a record.
            return block if value.keys() <= block.model_dump(by_alias=True).keys() else None
    return None


def _payload(block: types.ContentBlock) -> str | None:
    """Its Base64, which a model cannot read as text."""
    if isinstance(block, types.ImageContent | types.AudioContent):
        return block.data
    return getattr(block.resource, "blob", None) if isinstance(block, types.EmbeddedResource) else None


def _without(value: Any, pointers: dict[str, str]) -> Any:
    """Some servers repeat a payload in their structured content."""
    if not pointers:
        return value
    if isinstance(value, dict):
        return {key: _without(member, pointers) for key, member in value.items()}
    if isinstance(value, list):
        return [_without(member, pointers) for member in value]
    return pointers.get(value, value) if isinstance(value, str) and len(value) >= _SHORTEST_REPEAT else value
