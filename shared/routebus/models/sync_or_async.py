"""Lets one piece of code serve a blocking client and an async one."""

import asyncio
import inspect
import weakref
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

T = TypeVar("T")


def then(
    call: Callable[[], Any],
    finish: Callable[[Any], T],
    guard: Callable[[], AbstractContextManager[object]] = nullcontext,
    timeout: float | None = None,
) -> T | Awaitable[T]:
    """`finish(call())`, deferred when the call gives an awaitable. `guard` translates the call's errors."""
    with guard():
        value = call()
    if not inspect.isawaitable(value):
        return finish(value)

    async def later() -> T:
        with guard():
            async with asyncio.timeout(timeout):
                found = await value
        return finish(found)

    deferred = later()
    if inspect.iscoroutine(value):
        # A sync planner closes `deferred` unstarted, which would leave `value` to warn.
        weakref.finalize(deferred, value.close)
    return deferred


async def settled(value: T | Awaitable[T]) -> T:
    return await value if inspect.isawaitable(value) else value


class Clients:
    """Keeps connections between decisions. An async client belongs to one event loop, so each has its own."""

    def __init__(self, build: Callable[[], Any], async_mode: bool) -> None:
        self._build, self._async_mode = build, async_mode
        self._clients: dict[asyncio.AbstractEventLoop | None, Any] = {}

    def use(self, call: Callable[[Any], Any]) -> Any:
        """`call(client)`; in async mode an awaitable, which takes the client of the loop that awaits it."""
        return self._use_later(call) if self._async_mode else call(self._client(None))

    def prepare(self) -> Awaitable[None] | None:
        return then(lambda: self.use(lambda _: None), lambda _: None)

    async def aclose(self) -> None:
        if client := self._clients.pop(asyncio.get_running_loop() if self._async_mode else None, None):
            await settled(client.aclose() if self._async_mode else client.close())

    async def _use_later(self, call: Callable[[Any], Any]) -> Any:
        return await settled(call(self._client(asyncio.get_running_loop())))

    def _client(self, loop: asyncio.AbstractEventLoop | None) -> Any:
        if loop not in self._clients:
            alive = {key: kept for key, kept in self._clients.items() if not (key and key.is_closed())}
            self._clients = {**alive, loop: self._build()}
        return self._clients[loop]
