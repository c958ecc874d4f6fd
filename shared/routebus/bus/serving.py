"""The answering side of request and reply. Every request gets an answer, and none stops the service."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription

from routebus.base import hooks, tracing
from routebus.base.errors import BusyError, DeadlineError, InputError, RoutebusError, TooLargeError
from routebus.base.logs import log
from routebus.bus.requests import HEADROOM
from routebus.bus.vouching import sender_of
from routebus.handlers.protocol import Handler, Handlers
from routebus.policy.asking import verified
from routebus.store.connection import settle
from routebus_contracts import codec, subjects
from routebus_contracts.base import Message
from routebus_contracts.executions import ErrorReply

MAX_REQUEST_BYTES = 4 * 1024 * 1024
OnRefusal = Callable[[str, str, RoutebusError], Awaitable[None]]


def may_reply(subject: str) -> bool:
    """NATS lets a client name any reply subject, which would have us write to our own streams for it."""
    return bool(subject) and not subject.startswith(("$", "routebus."))


class Responder:
    """Serves requests concurrently, up to `capacity`; beyond it the answer is "busy"."""

    def __init__(self, nc: Client, queue: str, capacity: int, on_refusal: OnRefusal | None = None) -> None:
        self._nc = nc
        self._queue = queue
        self._capacity = capacity
        self._on_refusal = on_refusal
        self._subscriptions: list[Subscription] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._serving = 0

    async def serve(self, handlers: Handlers) -> None:
        for operation, handler in handlers.items():
            await self.listen(f"routebus.{operation}.*", operation, handler)

    async def listen(self, subject: str, operation: str, handler: Handler) -> None:
        callback = partial(self._receive, operation, handler)
        self._subscriptions.append(await self._nc.subscribe(subject, self._queue, callback))
        await settle(self._nc)

    async def drain(self) -> None:
        """Take no more, and answer all that was taken."""
        for subscription in self._subscriptions:
            with suppress(nats.errors.Error, TimeoutError):
                await asyncio.wait_for(subscription.drain(), 2)  # type: ignore[no-untyped-call]
        await asyncio.gather(*self._tasks)

    async def _receive(self, operation: str, handler: Handler, message: Msg) -> None:
        if message.reply and not may_reply(message.reply):
            log.warning("request.dropped", reason="its reply subject is reserved", operation=operation)
        elif len(self._tasks) >= 2 * self._capacity:
            await self._send(
                message, busy := ErrorReply(error=self._busy().problem)
            )  # too many even to audit
            hooks.answered(operation, "", busy, 0)
        else:
            task = asyncio.create_task(self._answer(operation, handler, message))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    def _busy(self) -> BusyError:
        return BusyError(
            f"the {self._queue} is busy and did not take this request; try again, or start another copy"
        )

    async def _answer(self, operation: str, handler: Handler, message: Msg) -> None:
        started = time.perf_counter()
        with tracing.span(operation, "server", message.headers):
            caller, reply = await self._reply(operation, handler, message)
            caller = "" if message.subject == subjects.ANALYZE else caller
            hooks.answered(operation, caller, reply, time.perf_counter() - started)

    async def _reply(self, operation: str, handler: Handler, message: Msg) -> tuple[str, Message]:
        """The caller, and what it was sent."""
        caller = "?"
        try:
            try:
                verified.set(sender := sender_of(message))
                caller = sender.name
                request = _read(message, handler.request)
            except ValueError as error:
                raise InputError(f"bad request: {str(error)[:300]}") from None
            await self._send(message, reply := await self._handle(handler, caller, request))
        except Exception as error:
            if isinstance(error, RoutebusError):
                failure = error
            else:
                log.exception("request.crashed", operation=operation)
                failure = RoutebusError(f"the {self._queue} failed on this request; its log has the cause")
            if self._on_refusal:
                await self._on_refusal(operation, caller, failure)
            await self._send(message, reply := ErrorReply(error=failure.problem))
        return caller, reply

    async def _handle(self, handler: Handler, caller: str, request: Message) -> Message:
        if self._serving >= self._capacity:
            raise self._busy()
        self._serving += 1
        try:
            return await handler.serve(caller, request)
        finally:
            self._serving -= 1

    async def _send(self, message: Msg, reply: Message) -> None:
        if not message.reply:
            return
        encoding = codec.content_type(message.headers)
        payload = codec.encode(reply, encoding)
        if len(payload) > self._nc.max_payload - HEADROOM:
            raise TooLargeError(f"the reply has {len(payload):,} bytes, more than NATS carries; ask for less")
        headers = {"Content-Type": encoding} if encoding != codec.JSON else None
        try:
            await self._nc.publish(message.reply, payload, headers=headers)
        except nats.errors.Error as error:
            log.warning("reply.lost", error=str(error))


def _read(message: Msg, kind: type[Message]) -> Message:
    if len(message.data) > MAX_REQUEST_BYTES:
        raise TooLargeError(f"a request may have {MAX_REQUEST_BYTES >> 20} MiB at most")
    request = codec.decode(message.data, kind, codec.content_type(message.headers))
    deadline = getattr(request, "deadline", None)
    if deadline is not None and not deadline > time.time():
        raise DeadlineError("the request's deadline (seconds since the Unix epoch) has passed")
    return request
