"""The gateway service: HTTP and MCP in front of the bus."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from routebus.base import hooks, tracing
from routebus.base.logs import log
from routebus.client import Client
from routebus.config.gateway import DEFAULT_PORT
from routebus.journal.open import open_stream_reader
from routebus.registry.jetstream import open_log
from routebus_services.background import repeating
from routebus_services.gateway.app import build_app
from routebus_services.gateway.identity import Identities
from routebus_services.gateway.operations import Bus
from routebus_services.instance import Service
from routebus_services.listening import listen, serving, url_of


class Observed:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def observe(message: Message) -> None:
            if message["type"] == "http.response.start":
                for observer in hooks.observers:
                    # The route's pattern, since the path itself is the caller's text.
                    observer.responded(getattr(scope.get("route"), "path", None), message["status"])
            await send(message)

        api = scope["path"].startswith(("/v1/", "/mcp"))
        received = Headers(raw=[header for header in scope["headers"] if header[0].startswith(b"trace")])
        with tracing.span("http", "server", received) if api else nullcontext():
            return await self._app(scope, receive, observe)


MAX_CONNECTIONS = 2_000
_DRAIN_SECONDS = 30


@asynccontextmanager
async def running(service: Service) -> AsyncIterator[None]:
    config, nc = service.config, service.nc
    identities = Identities(config)
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(repeating(identities.policy.changed, 0))  # groups give roles
        client = await stack.enter_async_context(Client(config.server, timeout=config.gateway.timeout))
        registry = await stack.enter_async_context(open_log(nc, config))
        audit = open_stream_reader(nc)
        stack.push_async_callback(audit.store.aclose)
        app = build_app(
            Bus(client, nc, registry, audit, config, identities.policy), config.gateway, identities
        )
        host, port = config.gateway.host, config.gateway.port
        listener = listen("the gateway", host, DEFAULT_PORT if port is None else port, or_any=port is None)
        stack.enter_context(listener)
        await stack.enter_async_context(serving(Observed(app), listener, MAX_CONNECTIONS, _DRAIN_SECONDS))
        service.details["url"] = url_of(listener)
        log.info("gateway.listening", url=url_of(listener), tokens=len(config.gateway.tokens))
        yield
