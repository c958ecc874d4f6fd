"""Noticing that a caller has gone, so that its call is cancelled and its answer is not taken for received."""

import asyncio
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import msgspec
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from routebus.base.errors import DeadlineError

T = TypeVar("T")
Gone = asyncio.Future[None]


class _Parameters(msgspec.Struct):
    request_id: str | int | None = msgspec.field(default=None, name="requestId")


class _Envelope(msgspec.Struct):
    method: str = ""
    id: str | int | None = None
    params: _Parameters | None = None


class Hangups:
    """Settles `request.state.gone` when the connection closes, or when MCP's notice of cancellation names it.

    It stands behind the guard, which has read the whole body.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._calls: dict[tuple[str, object], list[Gone]] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or "identity" not in scope.get("state", {}):
            return await self._app(scope, receive, send)
        unread, closed = [await receive()], asyncio.Event()
        gone = scope["state"]["gone"] = Gone()

        async def watch() -> None:
            await receive()
            closed.set()
            _leave(gone)

        async def replay() -> Message:
            if unread:
                return unread.pop()
            await closed.wait()
            return {"type": "http.disconnect"}

        watching = asyncio.create_task(watch())
        try:
            with self._cancellable(scope, unread[0].get("body", b""), gone):
                return await self._app(scope, replay, send)
        finally:
            watching.cancel()

    @contextmanager
    def _cancellable(self, scope: Scope, body: bytes, gone: Gone) -> Iterator[None]:
        message = _envelope(body) if scope["path"] == "/mcp" else _Envelope()
        caller = scope["state"]["identity"].caller.name
        if message.method == "notifications/cancelled" and message.params:
            named = self._calls.get((caller, message.params.request_id), [])
            # There are no sessions, so two of a caller's clients may be using the same id.
            if len(named) == 1 and message.params.request_id is not None:
                _leave(named[0])
        key = (caller, message.id)
        self._calls.setdefault(key, []).append(gone)
        try:
            yield
        finally:
            self._calls[key].remove(gone)
            if not self._calls[key]:
                del self._calls[key]


def _envelope(body: bytes) -> _Envelope:
    try:
        return msgspec.json.decode(body, type=_Envelope)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return _Envelope()


def _leave(gone: Gone) -> None:
    if not gone.done():
        gone.set_result(None)


async def unless_gone(gone: Gone, work: Awaitable[T]) -> T:
    waiting, working = asyncio.timeout(None), True

    def give_up(_: object) -> None:
        if working:
            waiting.reschedule(0)

    try:
        async with waiting:
            gone.add_done_callback(give_up)
            return await work
    except TimeoutError:
        if not waiting.expired():
            raise
        raise DeadlineError(
            "the request was cancelled; if its call was already sent, repeating it finds out"
        ) from None
    finally:
        working = False
