"""One tool's connections.

Requests go straight to httpx2's transport. Its client would add a cookie jar, redirects and a log line
with the URL, and all three would carry secrets where they do not belong.
"""

import re
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from functools import cache
from typing import Any
from urllib.request import getproxies, proxy_bypass

import httpx2

from routebus.base.errors import ConfigError
from routebus.catalog.reach import LOOPBACK
from routebus.config.tools import ToolConfig
from routebus.transports.budget import afford
from routebus.transports.call import Call, CallError, describe
from routebus.transports.secrecy import filter_library_logs

_CONNECT_SECONDS = 10.0
_IDLE_SECONDS = 30.0


# A server sends these before it reads any request, though under TLS 1.3 ours has left by then.
_CERTIFICATE_REFUSED = re.compile("ALERT_(.*CERTIFICATE.*|UNKNOWN_CA|HANDSHAKE_FAILURE|DECRYPT_ERROR)")


@cache
def _public_roots() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


def tls_context(config: ToolConfig | None = None) -> ssl.SSLContext:
    if not (config and (config.ca_file or config.client_certificate)):
        return _public_roots()
    setting = "ca_file"
    try:
        context = (
            ssl.create_default_context(cafile=config.ca_file)
            if config.ca_file
            else httpx2.create_ssl_context()
        )
        if config.client_certificate:
            setting = "client_certificate and client_key"
            # With no password given, OpenSSL would ask for one at the terminal.
            context.load_cert_chain(config.client_certificate, config.client_key, password="")
    except OSError as error:
        cause = (
            "they must be PEM, with a matching key that is not encrypted"
            if isinstance(error, ssl.SSLError)
            else error.strerror
        )
        raise ConfigError(f"cannot load the TLS files in {setting}: {cause}") from None
    return context


def _tls_error(error: BaseException | None) -> ssl.SSLError | None:
    while error and not isinstance(error, ssl.SSLError):
        error = error.__cause__ or error.__context__
    hung_up = ssl.SSLEOFError | ssl.SSLZeroReturnError | ssl.SSLWantReadError | ssl.SSLSyscallError
    return error if isinstance(error, ssl.SSLError) and not isinstance(error, hung_up) else None


def tls_failure(error: BaseException) -> str | None:
    """What went wrong and which setting mends it, if `error` comes from a TLS handshake."""
    if (cause := _tls_error(error)) is None:
        return None
    if isinstance(cause, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({cause.verify_message}); for a private CA, set ca_file"
    reason = str(cause.reason).lower().replace("_", " ")
    if _CERTIFICATE_REFUSED.search(str(cause.reason)):
        return f"it refused the connection ({reason}); check client_certificate and client_key"
    return (
        f"{reason}; check that it speaks https on that port"
        if isinstance(error, httpx2.ConnectError)
        else None
    )


def proxy_for(url: httpx2.URL) -> str | None:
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
        if failure := tls_failure(error):
            if call:
                call.sent = False
            raise CallError("tls", f"TLS with {host} failed: {failure}", unwell=True) from None
        what = f"the connection to {host} broke" if lost else f"cannot reach {host}"
        code = "connection_lost" if lost else "unreachable"
        raise CallError(code, f"{what} ({describe(error)})", unwell=True, retry_after=0) from None


class Connections:
    def __init__(self, config: ToolConfig | None = None) -> None:
        self._config = config
        self._pools: dict[tuple[bool, str | None, str], httpx2.AsyncHTTPTransport] = {}

    def _pool(self, url: httpx2.URL, reuse: bool) -> httpx2.AsyncHTTPTransport:
        key = reuse, proxy_for(url), url.scheme
        if key not in self._pools:
            idle = 32 if reuse else 0
            limits = httpx2.Limits(
                max_connections=None, max_keepalive_connections=idle, keepalive_expiry=_IDLE_SECONDS
            )
            # Loading the roots takes longer than most calls, and plain HTTP needs none.
            trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if key[1:] == (None, "http") else None
            self._pools[key] = httpx2.AsyncHTTPTransport(
                verify=trust or tls_context(self._config), limits=limits, proxy=key[1]
            )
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
            await afford(size)
    return b"".join(chunks)
