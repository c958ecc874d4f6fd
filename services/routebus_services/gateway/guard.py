"""What every request passes first: its host, its origin, its token and its size."""

import asyncio
import re
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from routebus.base.errors import ForbiddenError, InputError, RoutebusError, TooLargeError
from routebus.base.logs import log
from routebus.config.gateway import GatewayConfig, is_loopback
from routebus_services.gateway.identity import Identities
from routebus_services.gateway.responses import error_response
from routebus_services.gateway.signin import challenge
from routebus_services.listening import host_name

BODY_SECONDS = 30
_PUBLIC = re.compile(r"/|/healthz|/readyz|/openapi\.json|/console/[\w.]+|/\.well-known/[\w/-]+")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_RAW_HEADERS = Headers(_HEADERS).raw


class Guard:
    """Leaves the caller in `request.state.identity`. A path is closed unless `_PUBLIC` names it."""

    def __init__(self, app: ASGIApp, config: GatewayConfig, identities: Identities) -> None:
        self._app, self._config, self._identities = app, config, identities
        self._names = {*config.names, config.host.lower(), urlsplit(config.public_url or "").hostname}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_RAW_HEADERS]
            await send(message)

        async def replay() -> Message:
            return {"type": "http.request", "body": unread.pop()} if unread else await receive()

        request = Request(scope, receive)
        try:
            self._check_host(host_name(request))
            _check_site(request)
            if not _PUBLIC.fullmatch(scope["path"]):
                request.state.identity = await self._identities.of(request.headers.get("authorization", ""))
            unread = [await self._body(request)]
        except ClientDisconnect:
            return None
        except RoutebusError as error:
            log.info("request.refused", code=error.code, peer=request.client and request.client.host)
            response = error_response(error)
            response.headers.update(challenge(request, self._config, error))
            return await response(scope, receive, send_with_headers)
        return await self._app(scope, replay, send_with_headers)

    def _check_host(self, name: str) -> None:
        """A page that has pointed its own DNS name at this address still sends that name."""
        if is_loopback(name) or name in self._names:
            return
        if self._config.tokens or self._config.oidc:
            with suppress(ValueError):
                ip_address(name)  # an address cannot be rebound
                return
        raise ForbiddenError("the gateway does not answer to this host name; add it to gateway.names")

    async def _body(self, request: Request) -> bytes:
        limit, body = self._config.max_request_bytes, bytearray()
        too_large = TooLargeError(f"the request has more than {limit:,} bytes (gateway.max_request_bytes)")
        if int(request.headers.get("content-length", 0)) > limit:
            raise too_large
        try:
            async with asyncio.timeout(BODY_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > limit:
                        raise too_large
        except TimeoutError:
            raise InputError(f"the body did not arrive within {BODY_SECONDS} seconds") from None
        return bytes(body)


def _check_site(request: Request) -> None:
    """Another port on this host is another site too. Following a link to the console is harmless."""
    headers = request.headers
    own = [f"{scheme}://{headers['host'].lower()}" for scheme in ("http", "https")]
    foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    link = (request.method, request.scope["path"], headers.get("sec-fetch-dest")) == ("GET", "/", "document")
    if headers.get("origin", own[0]).lower() not in own or (foreign and not link):
        raise ForbiddenError("requests from other sites are refused")
