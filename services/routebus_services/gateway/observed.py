"""Counting the gateway's responses, and continuing its callers' traces."""

from contextlib import nullcontext

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from routebus.base import hooks, tracing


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
        with tracing.span("http", "server", Headers(scope=scope)) if api else nullcontext():
            return await self._app(scope, receive, observe)
