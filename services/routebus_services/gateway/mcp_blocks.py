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
_KINDS = ("image", "audio", "resource", "resource_link")
_SHORTEST_REPEAT = 64


class Blocks:
    """Gathers in `found` the blocks that follow an answer's JSON.

    Texts and links stay in the JSON too, since some clients show a model nothing else. Past `room`
    characters they are only there, within `data`, which comes in parts.
    """

    def __init__(self, room: int) -> None:
        self.found: list[types.ContentBlock] = []
        self._room = room
        self._pointers: dict[str, str] = {}

    def lifted(self, report: Json) -> Json:
        """The report, with a pointer in place of each block that holds Base64."""
        report = dict(report)
        data, content = report.get("data"), report.pop("content", None)
        if content:
            content, fits = self._lift(content, [_valid(item) for item in content])
            both = ({} if data is None else {"data": self._without_repeats(data)}) | {"content": content}
            report |= both if fits else {"data": both}
        elif any(blocks := list(map(_in_data, items := data if isinstance(data, list) else [data]))):
            # With no structured content the data is the blocks, and its texts are plain strings.
            texts = (types.TextContent(text=item) if isinstance(item, str) else None for item in items)
            items, _ = self._lift(items, [block or text for block, text in zip(blocks, texts, strict=True)])
            report["data"] = items if isinstance(data, list) else items[0]
        if "other_calls" in report:
            report["other_calls"] = list(map(self.lifted, report["other_calls"]))
        return report

    def _lift(self, items: list[Any], blocks: list[types.ContentBlock | None]) -> tuple[list[Any], bool]:
        pairs = list(zip(items, blocks, strict=True))
        size = len(as_text([item for item, block in pairs if block and not _payload(block)]))
        fits, kept = size <= self._room, []
        self._room -= size * fits
        for item, block in pairs:
            if block and (fits or _payload(block)):
                self.found.append(block)
            if block and (payload := _payload(block)):
                item = self._pointers[payload] = f"[{block.type}: block {len(self.found) + 1} of this answer]"
            kept.append(item)
        return kept, fits

    def _without_repeats(self, value: Any) -> Any:
        """Some servers repeat a payload in their structured content."""
        if self._pointers and isinstance(value, dict):
            return {key: self._without_repeats(member) for key, member in value.items()}
        if self._pointers and isinstance(value, list):
            return list(map(self._without_repeats, value))
        is_long = isinstance(value, str) and len(value) >= _SHORTEST_REPEAT
        return self._pointers.get(value, value) if is_long else value


def _valid(value: Json) -> types.ContentBlock | None:
    with suppress(ValidationError):
        return _BLOCK.validate_python(value)
    return None


def _in_data(value: Any) -> types.ContentBlock | None:
    if isinstance(value, str) and (found := _MEDIA.match(value)):
        return _valid({"type": found[2], "mimeType": found[1], "data": value[found.end() :]})
    block = _valid(value) if isinstance(value, dict) and value.get("type") in _KINDS else None
    # A record that only looks like a block, and has more to it, stays a record.
    return block if block and value.keys() <= block.model_dump(by_alias=True).keys() else None


def _payload(block: types.ContentBlock) -> str | None:
    """Its Base64, which a model cannot read as text."""
    if isinstance(block, types.ImageContent | types.AudioContent):
        return block.data
    return getattr(block.resource, "blob", None) if isinstance(block, types.EmbeddedResource) else None
