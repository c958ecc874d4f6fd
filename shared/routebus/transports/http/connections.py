"""One tool's connections.

httpx2's client is not used. It would add a cookie jar, redirects and a log line with the URL, and all three
would carry secrets where they do not belong.
"""

import re
import ssl
from collections.abc import AsyncIterator, Callable, Iterator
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
from routebus.transports.http.direct import CONNECT_SECONDS, IDLE_SECONDS, MOST_IDLE, Direct
from routebus.transports.secrecy import filter_library_logs

_NETWORK_ERRORS = (httpx2.DecodingError, httpx2.TransportError, OSError)
_USUAL_HEADERS = {"user-agent": "routebus", "accept-encoding": "gzip, deflate"}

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
    except _NETWORK_ERRORS as error:
        raise _explained(error, request, call) from None


def _explained(error: Exception, request: httpx2.Request, call: Call | None) -> CallError:
    if isinstance(error, httpx2.DecodingError):
        return CallError("bad_response", f"the response cannot be decompressed: {error}")
    host, lost = request.url.netloc.decode(), call and call.sent
    if failure := tls_failure(error):
        if call:
            call.sent = False
        return CallError("tls", f"TLS with {host} failed: {failure}", unwell=True)
    what = f"the connection to {host} broke" if lost else f"cannot reach {host}"
    code = "connection_lost" if lost else "unreachable"
    return CallError(code, f"{what} ({describe(error)})", unwell=True, retry_after=0)


class _Pooled:
    """`Direct`'s methods, for TLS or a proxy. uvloop's own TLS can drop the end of a large message."""

    def __init__(self, proxy: str | None, tls: ssl.SSLContext) -> None:
        def pool(idle: int) -> httpx2.AsyncHTTPTransport:
            limits = httpx2.Limits(
                max_connections=None, max_keepalive_connections=idle, keepalive_expiry=IDLE_SECONDS
            )
            return httpx2.AsyncHTTPTransport(verify=tls, limits=limits, proxy=proxy)

        self._pools = {True: pool(MOST_IDLE), False: pool(0)}
        filter_library_logs()

    async def send(
        self, request: httpx2.Request, reuse: bool, leaving: Callable[[], None]
    ) -> httpx2.Response:
        async def trace(event: str, info: dict[str, Any]) -> None:
            if event.endswith("send_request_headers.started") and info["request"].method != b"CONNECT":
                leaving()

        request.extensions |= {"trace": trace, "timeout": {"connect": CONNECT_SECONDS}}
        return await self._pools[reuse].handle_async_request(request)

    async def aclose(self) -> None:
        for pool in self._pools.values():
            await pool.aclose()


class Connections:
    def __init__(self, config: ToolConfig | None = None) -> None:
        self._config = config
        self._origins: dict[tuple[str, bytes], Direct | _Pooled] = {}

    def _way_to(self, url: httpx2.URL) -> Direct | _Pooled:
        if not (way := self._origins.get(origin := (url.scheme, url.netloc))):
            if url.scheme not in ("http", "https"):
                raise httpx2.UnsupportedProtocol("the URL must begin with http:// or https://")
            plain = not (proxy := proxy_for(url)) and url.scheme == "http"
            way = Direct(url) if plain else _Pooled(proxy, tls_context(self._config))
            self._origins[origin] = way
        return way

    async def send(self, request: httpx2.Request, call: Call | None) -> httpx2.Response:
        """Send `request` once, marking `call` as sent when it starts to leave.

        A write gets a new connection: a server may close an idle one just as it is reused, and nobody
        could then tell whether the write had arrived.
        """

        def leaving() -> None:
            if call:
                call.sent = True

        reuse, headers = call is not None and call.read_only, request.headers
        for name, value in _USUAL_HEADERS.items():
            if name not in headers:
                headers[name] = value
        if not reuse:
            headers["connection"] = "close"
        try:
            response = await self._way_to(request.url).send(request, reuse, leaving)
        except _NETWORK_ERRORS as error:
            raise _explained(error, request, call) from None
        response.request = request
        return response

    @asynccontextmanager
    async def exchange(self, request: httpx2.Request, call: Call | None) -> AsyncIterator[httpx2.Response]:
        response = await self.send(request, call)
        try:
            yield response
        except _NETWORK_ERRORS as error:
            raise _explained(error, request, call) from None
        finally:
            await response.aclose()

    async def aclose(self) -> None:
        while self._origins:
            await self._origins.popitem()[1].aclose()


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
