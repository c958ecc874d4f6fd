"""One tool's connections.

Requests go straight to httpx2's transport. Its client would add a cookie jar, redirects and a log line
with the URL, and all three would carry secrets where they do not belong.
"""

import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from functools import cache
from typing import Any
from urllib.request import getproxies, proxy_bypass

import httpx2

from routebus.catalog.reach import LOOPBACK
from routebus.transports.call import Call, CallError, describe
from routebus.transports.secrecy import filter_library_logs

_CONNECT_SECONDS = 10.0
_IDLE_SECONDS = 30.0


@cache
def tls_context() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


def _proxy(url: httpx2.URL) -> str | None:
    if url.host in LOOPBACK or not (proxies := getproxies()) or proxy_bypass(url.netloc.decode()):
        return None
    proxy = proxies.get(url.scheme) or proxies.get("all")
    return proxy if proxy is None or "://" in proxy else f"http://{proxy}"


@contextmanager
def network_errors(request: httpx2.Request, call: Call | None) -> Iterator[None]:
    try:
        yield
    except httpx2.DecodingError as error:
        raise CallError("bad_response", f"the response cannot be decompressed: {error}") from None
    except (httpx2.TransportError, OSError) as error:
        host, lost = request.url.netloc.decode(), call and call.sent
        what = f"the connection to {host} broke" if lost else f"cannot reach {host}"
        code = "connection_lost" if lost else "unreachable"
        raise CallError(code, f"{what} ({describe(error)})", unwell=True, retry_after=0) from None


class Connections:
    def __init__(self) -> None:
        self._pools: dict[tuple[bool, str | None], httpx2.AsyncHTTPTransport] = {}

    def _pool(self, url: httpx2.URL, reuse: bool) -> httpx2.AsyncHTTPTransport:
        key = reuse, _proxy(url)
        if key not in self._pools:
            idle = 32 if reuse else 0
            limits = httpx2.Limits(
                max_connections=None, max_keepalive_connections=idle, keepalive_expiry=_IDLE_SECONDS
            )
            self._pools[key] = httpx2.AsyncHTTPTransport(verify=tls_context(), limits=limits, proxy=key[1])
            filter_library_logs()
        return self._pools[key]

    async def send(self, request: httpx2.Request, call: Call | None) -> httpx2.Response:
        """Send `request` once, marking `call` as sent when it starts to leave.

        A write gets a new connection: a server may close an idle one just as it is reused, and nobody
        could then tell whether the write had arrived.
        """

        async def trace(event: str, info: dict[str, Any]) -> None:
            if call and event.endswith("send_request_headers.started"):
                call.sent = call.sent or info["request"].method != b"CONNECT"

        reuse = call is not None and call.read_only
        request.headers.setdefault("user-agent", "routebus")
        request.headers.setdefault("accept-encoding", "gzip, deflate")
        if not reuse:
            request.headers["connection"] = "close"
        request.extensions |= {"trace": trace, "timeout": {"connect": _CONNECT_SECONDS}}
        with network_errors(request, call):
            response = await self._pool(request.url, reuse).handle_async_request(request)
        response.request = request
        return response

    @asynccontextmanager
    async def exchange(self, request: httpx2.Request, call: Call | None) -> AsyncIterator[httpx2.Response]:
        with network_errors(request, call):
            async with aclosing(await self.send(request, call)) as response:
                yield response

    async def aclose(self) -> None:
        while self._pools:
            await self._pools.popitem()[1].aclose()


async def read_up_to(response: httpx2.Response, limit: int) -> bytes:
    """The decompressed body; longer than `limit` only when there is more, which is then left unread."""
    chunks, size = [], 0
    async with aclosing(response.aiter_bytes()) as stream:
        async for chunk in stream:
            chunks.append(chunk)
            if (size := size + len(chunk)) > limit:
                break
    return b"".join(chunks)
