"""The ASGI application: the HTTP API, the MCP endpoint and the console, behind one guard."""

import asyncio
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import nats.errors
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from nats.aio.client import Client as Connection
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from routebus.bus.requests import roll_call
from routebus.client import Client
from routebus.config.gateway import GatewayConfig
from routebus_contracts import codec
from routebus_contracts.base import Json
from routebus_contracts.discovery import ServiceStatus
from routebus_contracts.executions import Problem
from routebus_services.gateway import api_calls, api_records, openapi, signin
from routebus_services.gateway.guard import Guard
from routebus_services.gateway.hangups import Hangups
from routebus_services.gateway.identity import Identities
from routebus_services.gateway.mcp_server import Answer, Context, answer, build_server
from routebus_services.gateway.mcp_shortcut import Shortcut
from routebus_services.gateway.operations import Bus, Visit
from routebus_services.gateway.responses import json_response, problem_response

_NEEDED = ("planner", "executor")
_FRESH_SECONDS = 1


async def alive(_: Request) -> Response:
    return json_response({"alive": True})


def _absent(found: list[ServiceStatus]) -> list[str]:
    full = any(status.details.get("store") == "full" for status in found)
    return [name for name in _NEEDED if all(status.service != name for status in found)] + [
        "room in the store"
    ] * full


class Readiness:
    """Anyone may ask, so the bus is asked at most once a second."""

    def __init__(self, nc: Connection) -> None:
        self._nc, self._lock = nc, asyncio.Lock()
        self._missing: list[str] = []
        self._stale_at = 0.0

    async def respond(self, _: Request) -> Response:
        async with self._lock:
            if time.monotonic() >= self._stale_at:
                self._missing = await self._look()
                self._stale_at = time.monotonic() + _FRESH_SECONDS
        return json_response(
            {"ready": not self._missing, "missing": self._missing}, 503 if self._missing else 200
        )

    async def _look(self) -> list[str]:
        with suppress(nats.errors.Error):
            if self._nc.is_connected:
                return _absent(
                    await roll_call(self._nc, 0.8, lambda found: set(_NEEDED) <= {s.service for s in found})
                )
        return ["nats"]


OPERATIONS = (*api_calls.OPERATIONS, *api_records.OPERATIONS)
_CONSOLE = Path(__file__).with_name("console")
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def build_app(bus: Bus, config: GatewayConfig, identities: Identities) -> ASGIApp:
    def client_for(context: Context) -> Client:
        assert context.request
        return Visit(bus, context.request.state.identity).client

    async def call_tool(request: Request, name: str, arguments: Json) -> Answer:
        return await answer(Visit(bus, request.state.identity).client, name, arguments, request.state.gone)

    sessions = StreamableHTTPSessionManager(
        server := build_server(client_for),
        json_response=True,
        stateless=True,
        max_request_body_size=config.max_request_bytes,
    )
    document = openapi.document(OPERATIONS)
    routes = [
        Route("/mcp", Shortcut(StreamableHTTPASGIApp(sessions), call_tool, server.server_info_stamp)),
        *(Route(o.path, partial(o.respond, bus), methods=[o.method]) for o in OPERATIONS),
        *signin.routes(config, identities),
        Route("/healthz", alive),
        Route("/readyz", Readiness(bus.nc).respond),
        _fixed("/openapi.json", codec.encode(document), codec.JSON),
        *(_console_file(file) for file in _CONSOLE.iterdir() if file.suffix in _MEDIA_TYPES),
    ]
    handlers = {HTTPException: _not_routed, Exception: _crashed}
    app = Starlette(routes=routes, exception_handlers=handlers, lifespan=lambda _: sessions.run())
    app.router.redirect_slashes = False
    return Guard(Hangups(app), config, identities)


def _fixed(path: str, content: bytes, media_type: str) -> Route:
    async def respond(_: Request) -> Response:
        return Response(content, media_type=media_type)

    return Route(path, respond)


def _console_file(file: Path) -> Route:
    path = "/" if file.name == "index.html" else f"/console/{file.name}"
    return _fixed(path, file.read_bytes(), _MEDIA_TYPES[file.suffix])


async def _not_routed(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    code = "not_found" if error.status_code == 404 else "bad_request"
    problem = Problem(code=code, message=f"{error.detail.lower()}; /openapi.json lists the operations")
    return problem_response(problem, error.status_code, error.headers)


async def _crashed(_: Request, __: Exception) -> Response:
    return problem_response(Problem(code="error", message="the gateway failed; its log has the cause"), 500)
