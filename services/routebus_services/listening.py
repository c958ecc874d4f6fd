"""An HTTP server inside a service's own event loop."""

import asyncio
import errno
import logging
import re
import socket
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext

import uvicorn
from starlette.requests import Request
from starlette.types import ASGIApp

from routebus.base.errors import ConfigError, RoutebusError
from routebus.base.logs import log
from routebus_services.parsing import MAX_HEAD_BYTES, Parsing

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+))(?::[0-9]{1,5})?")


def host_name(request: Request) -> str:
    """Empty for a malformed header, where `request.url` would give the server's own address."""
    found = _HOST.fullmatch(request.headers.get("host", "").lower())
    return (found[1] or found[2]) if found else ""


def listen(who: str, host: str, port: int, *, or_any: bool = False) -> socket.socket:
    """With `or_any`, a port that is taken gives way to a free one."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        if or_any and error.errno == errno.EADDRINUSE:
            return listen(who, host, 0)
        reason = (error.strerror or str(error)).partition(" (")[0]
        raise ConfigError(f"{who} cannot listen on {host}, port {port}: {reason}") from None
    # Connections inherit this. Without it, each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class _Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """Signals are the runtime's."""
        return nullcontext()


class _ToServiceLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        log.log(record.levelno, "http.problem", error=record.getMessage(), exc_info=record.exc_info)


@asynccontextmanager
async def serving(
    app: ASGIApp, listener: socket.socket, connections: int, drain_seconds: int
) -> AsyncIterator[None]:
    """Leaving waits for the requests in flight."""
    for name in ("uvicorn", "mcp.server"):
        logging.getLogger(name).handlers = [_ToServiceLog(logging.WARNING)]
    settings = uvicorn.Config(
        app,
        lifespan="on",
        http=Parsing,
        h11_max_incomplete_event_size=MAX_HEAD_BYTES,
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        limit_concurrency=connections,
        timeout_graceful_shutdown=drain_seconds,
    )
    server = _Server(settings)
    running = asyncio.create_task(server.serve([listener]))
    try:
        while not server.started:
            if (await asyncio.wait([running], timeout=0.01))[0]:
                raise RoutebusError("the HTTP server could not start; its log has the cause")
        yield
    finally:
        server.should_exit = True
        await running
