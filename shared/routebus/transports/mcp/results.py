"""An MCP server's answer as JSON data, and the blocks that come beside that."""

from contextlib import suppress
from typing import Any

import msgspec
from mcp import types
from pydantic import TypeAdapter, ValidationError

from routebus.transports.binary import OCTETS
from routebus.transports.call import (
    MAX_RESPONSE_BYTES,
    Call,
    CallError,
    ResponseTooLargeError,
    tells_of_no_answer,
)
from routebus.transports.mcp.lists import entries_of
from routebus.transports.outcome import Outcome
from routebus_contracts.base import Json
from routebus_contracts.jsontext import from_json, to_json

_BLOCK: TypeAdapter[types.ContentBlock] = TypeAdapter(types.ContentBlock)


def _parsed(text: str) -> Any:
    # Only objects and arrays: a text such as "1e5" or "007" must stay what it is.
    if text[:64].lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return from_json(text)
    return text


def _as_written(block: types.ContentBlock) -> Json:
    return block.model_dump(mode="json", by_alias=True, exclude_none=True)


def _block(block: types.ContentBlock) -> Any:
    if isinstance(block, types.TextContent):
        return _parsed(block.text)
    if isinstance(block, types.ImageContent | types.AudioContent):
        return f"data:{block.mime_type};base64,{block.data}"
    return _as_written(block)


def _resource(part: types.TextResourceContents | types.BlobResourceContents) -> Any:
    if isinstance(part, types.TextResourceContents):
        return _parsed(part.text)
    return f"data:{part.mime_type or OCTETS};base64,{part.blob}"


def _one_or_all(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else values or None


def _spells(text: str, value: Any) -> bool:
    with suppress(ValueError, RecursionError):
        return text == value or bool(msgspec.json.decode(text) == value)
    return False


def _beside(result: types.CallToolResult) -> tuple[Any, list[Json]]:
    """The structured content, and the blocks that do not just repeat it for older clients."""
    data = result.structured_content
    texts = [block.text for block in result.content if isinstance(block, types.TextContent)]
    # Servers wrap a plain value or a list in an object of one member, and give each item a block.
    (inner,) = data.values() if isinstance(data, dict) and len(data) == 1 else (data,)
    itemised = isinstance(inner, list) and len(inner) == len(texts) and all(map(_spells, texts, inner))
    copies = {text for text in texts if itemised or _spells(text, data) or _spells(text, inner)}
    if whole := next((text for text in texts if isinstance(data, dict) and _spells(text, data)), None):
        data = from_json(whole)  # which has every digit, where the SDK has rounded
    return data, [
        _as_written(block) for block in result.content if getattr(block, "text", None) not in copies
    ]


def _reported(result: types.CallToolResult) -> CallError:
    texts = [block.text for block in result.content if isinstance(block, types.TextContent)]
    others = [_as_written(block) for block in result.content if not isinstance(block, types.TextContent)]
    message = "\n".join(texts) or "the tool reported an error"
    body = (
        _one_or_all(list(map(_parsed, texts)))
        if result.structured_content is None
        else result.structured_content
    )
    fitting = others if len(to_json(others)) <= MAX_RESPONSE_BYTES else []
    return CallError(
        "tool_error", message, body=body, answered=not tells_of_no_answer(message), content=fitting
    )


async def mend_content(message: Any, call_next: Any) -> Any:
    """Middleware. The SDK would refuse a whole result for one block that it does not know, or for none."""
    result = await call_next(message)
    if message.method != "tools/call" or result.get("resultType", "complete") != "complete":
        return result
    blocks = result.get("content") or ([] if "content" in result or "structuredContent" in result else None)
    return result | {"content": list(map(_known, blocks))} if isinstance(blocks, list) else result


def _known(block: Any) -> Any:
    try:
        _BLOCK.validate_python(block)
    except ValidationError:
        return {"type": "text", "text": to_json(block).decode()}
    return block


def read_result(result: Any, call: Call) -> Outcome:
    content: list[Json] = []
    if isinstance(result, types.ListResourcesResult):
        data = {"resources": entries_of(result), "nextCursor": result.next_cursor}
    elif isinstance(result, types.ReadResourceResult):
        data = _one_or_all([_resource(part) for part in result.contents])
    elif not isinstance(result, types.CallToolResult):
        raise CallError("input_required", "the tool asks for input in mid-call, which Routebus cannot give")
    elif result.is_error:
        raise _reported(result)
    elif result.structured_content is None:
        data = _one_or_all([_block(block) for block in result.content])
    else:
        data, content = _beside(result)
    call.succeeded = True
    if (size := len(to_json(data)) + (len(to_json(content)) if content else 0)) > MAX_RESPONSE_BYTES:
        raise ResponseTooLargeError
    return Outcome("ok", data, size=size, content=content)
