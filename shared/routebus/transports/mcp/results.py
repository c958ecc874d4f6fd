"""An MCP tool's result as JSON data."""

from contextlib import suppress
from typing import Any

import msgspec
from mcp import types

from routebus.transports.call import (
    MAX_RESPONSE_BYTES,
    Call,
    CallError,
    ResponseTooLargeError,
    tells_of_no_answer,
)
from routebus.transports.outcome import Outcome
from routebus_contracts.jsontext import from_json


def _block(block: types.ContentBlock) -> Any:
    if isinstance(block, types.TextContent):
        # Only objects and arrays: a text such as "1e5" or "007" must stay what it is.
        if block.text[:64].lstrip().startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                return from_json(block.text)
        return block.text
    if isinstance(block, types.ImageContent | types.AudioContent):
        return f"data:{block.mime_type};base64,{block.data}"
    return block.model_dump(mode="json", by_alias=True, exclude_none=True)


def _data(result: types.CallToolResult) -> Any:
    if result.structured_content is not None:
        return result.structured_content
    blocks = [_block(block) for block in result.content]
    return blocks[0] if len(blocks) == 1 else blocks or None


def read_result(result: types.CallToolResult, call: Call) -> Outcome:
    data = _data(result)
    if result.is_error:
        text = "\n".join(block.text for block in result.content if isinstance(block, types.TextContent))
        message = text or "the tool reported an error"
        raise CallError("tool_error", message, body=data, answered=not tells_of_no_answer(message))
    call.succeeded = True
    if (size := len(msgspec.json.encode(data))) > MAX_RESPONSE_BYTES:
        raise ResponseTooLargeError
    return Outcome("ok", data, size=size)
