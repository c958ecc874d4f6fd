"""The gateway service: HTTP and MCP in front of the bus."""

import asyncio
import errno
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, AsyncExitStack, asynccontextmanager, nullcontext

import structlog
import uvicorn
from starlette.types import ASGIApp

from routebus.audit.open import open_stream_reader
from routebus.client import Client
from routebus.config.gateway import DEFAULT_PORT
from routebus.errors import ConfigError, RoutebusError
from routebus.registry.jetstream import open_log
from routebus_services.gateway.app import build_app
from routebus_services.gateway.identity import Identities
from routebus_services.gateway.operations import Bus
from routebus_services.runtime import Service

log = structlog.get_logger()

MAX_CONNECTIONS = 2_000
_DRAIN_SECONDS = 30


@asynccontextmanager
async def running(service: Service) -> AsyncIterator[None]:
    config, nc = service.config, service.nc
    identities = Identities(config)
    async with AsyncExitStack() as stack:
        client = await stack.enter_async_context(Client(config.server, timeout=config.gateway.timeout))
        registry = await stack.enter_async_context(open_log(nc, config))
        audit = open_stream_reader(nc)
        stack.push_async_callback(audit.store.aclose)
        app = build_app(Bus(client, nc, registry, audit), config.gateway, identities)
        listener = stack.enter_context(_listen(config.gateway.host, config.gateway.port))
        await stack.enter_async_context(_serving(app, listener))
        service.details["url"] = _url(listener)
        log.info("gateway.listening", url=_url(listener), tokens=len(config.gateway.tokens))
        yield


def _listen(host: str, port: int | None) -> socket.socket:
    address = (host, DEFAULT_PORT if port is None else port)
    try:
        listener = socket.create_server(address, family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return _listen(host, 0)
        reason = (error.strerror or str(error)).partition(" (")[0]
        raise ConfigError(f"the gateway cannot listen on {host}, port {address[1]}: {reason}") from None
    # Connections inherit this. Without it, each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class _Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """Signals are the runtime's."""
        return nullcontext()


class _ToServiceLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        log.log(record.levelno, "gateway.http", error=record.getMessage(), exc_info=record.exc_info)


@asynccontextmanager
async def _serving(app: ASGIApp, listener: socket.socket) -> AsyncIterator[None]:
    """Leaving waits for the requests in flight."""
    for name in ("uvicorn", "mcp.server"):
        logging.getLogger(name).handlers = [_ToServiceLog(logging.WARNING)]
    settings = uvicorn.Config(
        app,
        lifespan="on",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        limit_concurrency=MAX_CONNECTIONS,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    server = _Server(settings)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        while not server.started:
            if (await asyncio.wait([serving], timeout=0.01))[0]:
                raise RoutebusError("the HTTP server could not start; its log has the cause")
        yield
    finally:
        server.should_exit = True
        await serving
