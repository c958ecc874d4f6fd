"""Answering the usual `tools/call` over HTTP without the SDK, whose session for each request costs more than
the call. Any other request, and any that the SDK might refuse, goes to the SDK."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Literal

import msgspec
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from routebus_contracts import codec
from routebus_contracts.base import Json
from routebus_contracts.jsontext import from_json, to_json

Answer = Callable[[Request, str, Json], Awaitable[Json]]
"""A tool's result as it goes on the wire, given the request, the tool's name and its arguments."""

_MEDIA_TYPES = {codec.JSON, "text/event-stream"}


class _CallParameters(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    arguments: dict[str, Any] = {}
    meta: dict[str, Any] = msgspec.field(default={}, name="_meta")


class _CallMessage(msgspec.Struct, forbid_unknown_fields=True):
    jsonrpc: Literal["2.0"]
    id: Annotated[int, msgspec.Meta(ge=0, le=2**53)] | str
    method: Literal["tools/call"]
    params: _CallParameters


def _usual_call(request: Request, body: bytes) -> _CallMessage | None:
    headers = request.headers
    if (
        request.method == "POST"
        and headers.get("mcp-protocol-version", HANDSHAKE_PROTOCOL_VERSIONS[0]) in HANDSHAKE_PROTOCOL_VERSIONS
        and headers.get("content-type") == codec.JSON
        and set(map(str.strip, headers.get("accept", "").split(","))) == _MEDIA_TYPES
    ):
        try:
            return msgspec.convert(from_json(body), _CallMessage)
        except (ValueError, RecursionError):
            return None
    return None


class Shortcut:
    def __init__(self, sdk: ASGIApp, answer: Answer) -> None:
        self._sdk, self._answer = sdk, answer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        unread = [await request.body()]

        async def replay() -> Message:
            return {"type": "http.request", "body": unread.pop()} if unread else await receive()

        if not (call := _usual_call(request, unread[0])):
            return await self._sdk(scope, replay, send)
        result = await self._answer(request, call.params.name, call.params.arguments)
        reply = to_json({"jsonrpc": "2.0", "id": call.id, "result": result})
        return await Response(reply, media_type=codec.JSON)(scope, receive, send)
