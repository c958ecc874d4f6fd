"""The HTTP+SSE transport of protocol 2024-11-05.

The SDK's own client posts in the background and only logs a failure, which leaves the caller waiting. Here a
message is posted by the task that sends it, so that the failure is that call's.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, Self

import anyio
import httpx2
from anyio.streams.memory import MemoryObjectSendStream
from mcp import types
from mcp.shared.message import SessionMessage

from routebus.transports.call import MAX_RESPONSE_BYTES


class _Poster:
    def __init__(self, client: httpx2.AsyncClient, url: httpx2.URL) -> None:
        self._client, self._url = client, url

    async def send(self, item: SessionMessage, /) -> None:
        body = item.message.model_dump(mode="json", by_alias=True, exclude_unset=True)
        try:
            await self._client.post(self._url, json=body)
        except httpx2.RequestError:
            if isinstance(item.message, types.JSONRPCRequest):
                raise

    async def aclose(self) -> None:
        pass

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        pass


async def _receive(
    events: AsyncIterator[httpx2.ServerSentEvent],
    into: MemoryObjectSendStream[Any],
    on_end: Callable[[], None],
) -> None:
    with into, suppress(httpx2.HTTPError, anyio.BrokenResourceError):
        try:
            async for event in events:
                with suppress(ValueError):
                    if event.event == "message":
                        message = types.jsonrpc_message_adapter.validate_json(event.data, by_name=False)
                        await into.send(SessionMessage(message))
        finally:
            on_end()


@asynccontextmanager
async def sse_streams(client: httpx2.AsyncClient, url: str, on_end: Callable[[], None]) -> AsyncIterator[Any]:
    async with client.sse(url, follow_redirects=True, max_event_size=2 * MAX_RESPONSE_BYTES) as source:
        events = aiter(source)
        while (event := await anext(events, None)) and event.event != "endpoint":
            pass
        if event is None:
            raise httpx2.RemoteProtocolError("the event stream names no endpoint")
        into, incoming = anyio.create_memory_object_stream[Any]()
        with incoming:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(_receive, events, into, on_end)
                yield incoming, _Poster(client, source.response.url.join(event.data))
                tasks.cancel_scope.cancel()
