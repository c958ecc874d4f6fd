"""An MCP server at a URL, under the same rules as any HTTP tool."""

import re
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import Any

import httpx2
import msgspec
from mcp.client.streamable_http import streamable_http_client

from routebus.base.errors import ConfigError
from routebus.catalog.reach import origin
from routebus.config.tools import ToolConfig
from routebus.transports.budget import afford
from routebus.transports.call import MAX_RESPONSE_BYTES, Call, CallError, ResponseTooLargeError
from routebus.transports.http.answers import read_failure
from routebus.transports.http.connections import Connections, network_errors
from routebus.transports.http.credentials import Credentials
from routebus.transports.mcp.sse import sse_streams
from routebus.transports.secrecy import Secrets
from routebus_contracts.specs import AuthScheme

# The SDK posts each message in its sender's context.
current_call: ContextVar[Call | None] = ContextVar("routebus_mcp_call", default=None)
# The protocol gives these a meaning of its own: an invalid request, a lost session, an older server.
_LEFT_TO_THE_SDK = {400, 404, 405, 406}


class CarriedError(httpx2.RequestError):
    """The only kind of error that the SDK hands back to the sender, as a cause, and survives."""

    def __init__(self, error: CallError) -> None:
        super().__init__(str(error))
        self.error = error


@contextmanager
def _carried() -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise CarriedError(CallError(error.code, str(error))) from None
    except CallError as error:
        raise CarriedError(error) from None


class _Message(msgspec.Struct):
    method: str = ""


class _Limited(httpx2.AsyncByteStream):
    """A response's decompressed body, refused once it passes the limit."""

    def __init__(self, response: httpx2.Response, call: Call | None) -> None:
        self._response, self._call = response, call

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size, request = 0, self._response.request
        with _carried(), network_errors(request, self._call):
            async for chunk in self._response.aiter_bytes():
                if (size := size + len(chunk)) > MAX_RESPONSE_BYTES and request.method == "POST":
                    raise ResponseTooLargeError
                if self._call:
                    await afford(size)
                yield chunk

    async def aclose(self) -> None:
        await self._response.aclose()


class Remote(httpx2.AsyncBaseTransport):
    """`older` is HTTP+SSE, which a server `may_be_older` enough for if it turns the handshake's POST away."""

    ended = older = may_be_older = False
    last_words = ""

    def __init__(self, url: str, config: ToolConfig, secrets: Secrets) -> None:
        self.name = httpx2.URL(url).netloc.decode()
        self._setting, self._secrets = url, secrets
        self._connections = Connections(config)
        self._credentials = Credentials(
            config, self._connections, secrets, resource=re.split(r"[?#]|\$\{", url)[0]
        )
        self._schemes = [AuthScheme(name=name, kind="bearer") for name in config.credentials][:1]
        self._moved: httpx2.URL | None = None

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[Any]:
        self._url = self._secrets.fill(self._setting)
        async with httpx2.AsyncClient(transport=self, trust_env=False, max_redirects=5) as client:
            if self.older:
                opened = sse_streams(client, self._url, lambda: setattr(self, "ended", True))
            else:
                opened = streamable_http_client(
                    self._url,
                    http_client=client,
                    max_sse_event_size=2 * MAX_RESPONSE_BYTES,
                    keep_open_on_network_error=True,
                )
            async with opened as streams:
                yield streams

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        posted = request.method == "POST"
        method = msgspec.json.decode(await request.aread(), type=_Message).method if posted else ""
        call = current_call.get() if method == "tools/call" or method.startswith("resources/") else None
        with _carried():
            response = await self._send(request, call)
            if method == "initialize":
                self.may_be_older = response.status_code in _LEFT_TO_THE_SDK
            if self.older:
                failed = response.is_error or (posted and response.is_redirect)
                self.ended |= response.status_code == httpx2.codes.NOT_FOUND
            else:
                self._note_redirect(response, call)
                failed = posted and not response.is_success and self._is_failure(response, call)
            if failed:
                async with aclosing(response):
                    raise await read_failure(response, self._secrets)
        headers = [(k, v) for k, v in response.headers.raw if k.lower() != b"content-encoding"]
        return httpx2.Response(response.status_code, headers=headers, stream=_Limited(response, call))

    async def _send(self, request: httpx2.Request, call: Call | None) -> httpx2.Response:
        if origin(str(request.url)) != origin(self._url):
            raise CallError("redirect_refused", "the MCP server redirects to another origin; correct its URL")
        if self._moved and not self.older:
            request.url = self._moved
        for last in (not (call and call.read_only), True):
            proof = await self._credentials.prove(self._schemes)
            request.headers.update(proof.headers)
            response = await self._connections.send(request, call)
            if (
                response.status_code != httpx2.codes.UNAUTHORIZED
                or not self._credentials.reject(proof)
                or last
            ):
                break
            await response.aclose()
        return response

    def _note_redirect(self, response: httpx2.Response, call: Call | None) -> None:
        """The handshake finds where the server really is, such as `/mcp/`, so that no call is sent twice."""
        if call is None and response.status_code in (307, 308) and response.has_redirect_location:
            target = response.request.url.join(response.headers["location"])
            if origin(str(target)) == origin(self._url):
                self._moved = target

    @staticmethod
    def _is_failure(response: httpx2.Response, call: Call | None) -> bool:
        if call:
            return response.status_code != httpx2.codes.NOT_FOUND
        # An older server may answer the SDK's version probe with any error, and then shake hands.
        probing = b'"server/discover"' in response.request.content
        return response.is_error and not probing and response.status_code not in _LEFT_TO_THE_SDK

    async def aclose(self) -> None:
        await self._connections.aclose()


def carried_by(error: BaseException | None) -> CallError | None:
    if isinstance(error, CarriedError):
        return error.error
    if isinstance(error, BaseExceptionGroup):
        return next(filter(None, map(carried_by, error.exceptions)), None)
    return carried_by(error.__cause__) if error else None
