"""Answering the usual `tools/call` over HTTP without the session that the SDK makes for each request.

That session costs more than all the gateway's own work. Every other request goes to the SDK.
"""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Literal

import msgspec
from mcp.shared.inbound import InboundModernRoute, classify_inbound_request, find_duplicated_routing_header
from mcp_types import SERVER_INFO_META_KEY
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from routebus.integrations.reports import as_text, is_error
from routebus_contracts import codec
from routebus_contracts.base import Json
from routebus_contracts.jsontext import from_json
from routebus_services.gateway.mcp_server import Answer

Answering = Callable[[Request, str, Json], Awaitable[Answer]]
"""A tool's result, given the request, the tool's name and its arguments."""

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


def _usual_call(request: Request, body: bytes, modern: bool) -> _CallMessage | None:
    headers = request.headers
    accepted = set(map(str.strip, headers.get("accept", "").split(",")))
    if (request.method, headers.get("content-type"), accepted) != ("POST", codec.JSON, _MEDIA_TYPES):
        return None
    try:
        call = msgspec.convert(message := from_json(body), _CallMessage)
    except (ValueError, RecursionError):
        return None
    if modern and (
        find_duplicated_routing_header(headers.items())
        or not isinstance(classify_inbound_request(message, headers=headers), InboundModernRoute)
    ):
        return None
    return call


def _is_modern(request: Request) -> bool:
    """Whether it is of the protocol versions that have no handshake."""
    return request.headers.get("mcp-protocol-version") not in (None, *HANDSHAKE_PROTOCOL_VERSIONS)


class Shortcut:
    def __init__(self, sdk: ASGIApp, answer: Answering, server_info: Json) -> None:
        self._sdk, self._answer = sdk, answer
        self._stamp = {"resultType": "complete", "_meta": {SERVER_INFO_META_KEY: server_info}}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        unread = [await request.body()]

        async def replay() -> Message:
            return {"type": "http.request", "body": unread.pop()} if unread else await receive()

        modern = _is_modern(request)
        if not (call := _usual_call(request, unread[0], modern)):
            return await self._sdk(scope, replay, send)
        stamp = self._stamp if modern else {}
        report, blocks = await self._answer(request, call.params.name, call.params.arguments)
        content = [{"type": "text", "text": as_text(report)}]
        content += [block.model_dump(mode="json", by_alias=True, exclude_none=True) for block in blocks]
        result = {"content": content, "structuredContent": report, "isError": is_error(report)}
        reply = msgspec.json.encode({"jsonrpc": "2.0", "id": call.id, "result": result | stamp})
        return await Response(reply, media_type=codec.JSON)(scope, receive, send)
