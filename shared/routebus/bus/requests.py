"""The asking side of request and reply: one service, or all that are up."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import msgspec
import nats.errors
from nats.aio.client import Client

from routebus.base import hooks, tracing
from routebus.base.errors import (
    DeadlineError,
    InProgressError,
    InputError,
    RoutebusError,
    TooLargeError,
    UnavailableError,
    error_from,
)
from routebus.bus.vouching import vouched
from routebus.store import inbox
from routebus.store.connection import connect, disconnect
from routebus.store.refusals import raise_if_refused
from routebus.store.streams import NoAnswerError
from routebus_contracts import codec, subjects
from routebus_contracts.base import Message
from routebus_contracts.callers import Caller
from routebus_contracts.discovery import ServiceStatus
from routebus_contracts.executions import ErrorReply, ExecutionRequest, Problem

M = TypeVar("M", bound=Message)

HEADROOM = 2048
"""A payload at the limit plus its headers makes the server close the connection for good."""

_RESEND_SECONDS = 4.0
_SLACK_SECONDS = 1.5
_GRACE_SECONDS = 0.5
_PLANNER_OPERATIONS = ("plan", "tools", "feedback")


class _MaybeError(msgspec.Struct):
    error: Problem | None = None


async def request(
    nc: Client,
    subject: str,
    message: Message,
    reply: type[M],
    *,
    service: str,
    wait: float,
    headers: dict[str, str] | None = None,
) -> M:
    """One request. An error reply is raised as the error that the service raised."""
    try:
        payload = codec.encode(message)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"the request cannot be encoded: {error}") from None
    if len(payload) + sum(map(len, (headers or {}).values())) > nc.max_payload - HEADROOM:
        raise TooLargeError(f"the request has {len(payload):,} bytes; NATS carries {nc.max_payload:,}")
    try:
        headers = tracing.outgoing_headers() | (headers or {}) or None
        answer = await inbox.request(nc, subject, payload, max(wait, 0.001), headers)
    except nats.errors.NoRespondersError:
        raise UnavailableError(
            f"no {service} is running; start one with `routebus serve {service}`"
        ) from None
    except TimeoutError:
        raise DeadlineError(
            f"the {service} did not answer in time; `routebus doctor` shows what is up"
        ) from None
    except nats.errors.Error as error:
        raise UnavailableError(f"the connection to NATS is down ({error})") from None
    try:
        if problem := codec.decode(answer.data, _MaybeError).error:
            raise error_from(problem)
        return codec.decode(answer.data, reply)
    except codec.CodecError as error:
        raise UnavailableError(f"the {service}'s reply cannot be read: {error}") from None


class BusCarrier:
    def __init__(self, url: str) -> None:
        self._url = url
        self._nc: Client | None = None
        self._vouching: Caller | None = None

    def vouching_for(self, caller: Caller) -> "BusCarrier":
        """A view of this connection whose requests carry a caller's verified name, groups and role."""
        view = BusCarrier(self._url)
        view._nc, view._vouching = self._nc, caller
        return view

    @property
    def nc(self) -> Client:
        if self._nc is None:
            raise InputError("the client is not connected; use it as `async with Client() as client`")
        return self._nc

    async def open(self) -> None:
        self._nc = await connect(self._url)

    async def close(self) -> None:
        nc, self._nc = self.nc, None
        await disconnect(nc)

    async def ask(
        self, operation: subjects.Operation, caller: str, message: Message, reply: type[M], deadline: float
    ) -> M:
        started = time.perf_counter()
        with tracing.span(operation, "client"):
            try:
                answer = await self._ask(operation, caller, message, reply, deadline)
            except RoutebusError as error:
                hooks.answered(
                    operation, caller, ErrorReply(error=error.problem), time.perf_counter() - started
                )
                raise
            hooks.answered(operation, caller, answer, time.perf_counter() - started)
            return answer

    async def _ask(
        self, operation: subjects.Operation, caller: str, message: Message, reply: type[M], deadline: float
    ) -> M:
        subject, headers = (
            vouched(operation, self._vouching)
            if self._vouching
            else (subjects.request(operation, caller), {})
        )
        if operation == "exec" or getattr(message, "asked", None):
            return await self._until_answered(subject, headers, message, reply, deadline)
        service = "planner" if operation in _PLANNER_OPERATIONS else "executor"
        wait = deadline + _GRACE_SECONDS - time.time()
        return await request(self.nc, subject, message, reply, service=service, wait=wait, headers=headers)

    async def _until_answered(
        self, subject: str, headers: dict[str, str], message: Message, reply: type[M], deadline: float
    ) -> M:
        """Ask again every few seconds, since the executor that took the request may have died."""
        maybe_accepted, running, hold = False, None, _RESEND_SECONDS
        while (left := deadline - time.time()) > 0 or not maybe_accepted:
            # The executor lets go of each try, or one caller would count as many.
            wait = hold if left > hold + _SLACK_SECONDS else left + _GRACE_SECONDS
            this = msgspec.structs.replace(message, wait=max(wait, _GRACE_SECONDS))
            if maybe_accepted and isinstance(this, ExecutionRequest):
                this.resent = True
            patience = min(wait + _SLACK_SECONDS, left + _GRACE_SECONDS)
            try:
                return await request(
                    self.nc, subject, this, reply, service="executor", wait=patience, headers=headers
                )
            except InProgressError as error:
                maybe_accepted, running, hold = True, error, 2 * _RESEND_SECONDS
                continue
            except DeadlineError:
                maybe_accepted = True
            except UnavailableError as error:
                # The store may have taken the job although it never said so.
                if not (maybe_accepted := maybe_accepted or error.code == NoAnswerError.code):
                    raise
            await asyncio.sleep(0.25)
        raise running or DeadlineError(
            "no executor answered in time and the call may have run; repeat it unchanged to find out"
        )


async def roll_call(
    nc: Client, seconds: float = 0.5, enough: Callable[[list[ServiceStatus]], bool] = lambda _: False
) -> list[ServiceStatus]:
    """Every service that answers within `seconds`, or until there are `enough`."""
    replies = await nc.subscribe(address := nc.new_inbox())
    found: list[ServiceStatus] = []
    try:
        await nc.publish(subjects.PING, reply=address)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not enough(found):
                    reply = await replies.next_msg(None)
                    if not reply.data:  # the server's "no responders"
                        break
                    with suppress(codec.CodecError):
                        found.append(codec.decode(reply.data, ServiceStatus))
    finally:
        await replies.unsubscribe()
    if not found:
        raise_if_refused(nc, subjects.PING)
    return found
