"""JetStream calls that ride out a leader election."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any, ParamSpec, TypeVar

import msgspec
import nats.errors
from nats.aio.client import Client
from nats.js import JetStreamContext, api
from nats.js.errors import APIError, NoStreamResponseError, NotFoundError, ServiceUnavailableError

from routebus.base.errors import StoreFullError, UnavailableError
from routebus.store.inbox import request

P = ParamSpec("P")
T = TypeVar("T")

ATTEMPT_SECONDS = 2.0
PATIENCE = 20.0
"""Seconds. Longer than an election, which takes up to about ten, and shorter than a window for duplicates."""

NO_ROOM = (10002, 10023, 10047)
_NO_MESSAGE = 10037
_NO_PEERS = 10005
_NO_JETSTREAM = (10039, 10076)
_TRANSIENT = (
    TimeoutError,
    nats.errors.NoRespondersError,
    nats.errors.OutboundBufferLimitError,
    NoStreamResponseError,
    ServiceUnavailableError,
)


class NoAnswerError(UnavailableError):
    """JetStream was asked until patience ran out, or until the connection closed."""

    code = "store_silent"


async def persistently(call: Callable[P, Awaitable[T]], *args: P.args, **kwargs: P.kwargs) -> T:
    """Repeat a call that is safe to repeat until JetStream answers it. TimeoutError asks for another try."""
    deadline, pause = time.monotonic() + PATIENCE, 0.02
    while True:
        try:
            return await call(*args, **kwargs)
        except (*_TRANSIENT, APIError, nats.errors.ConnectionClosedError) as error:
            code = getattr(error, "err_code", None)
            if code in _NO_JETSTREAM:
                raise UnavailableError(
                    "JetStream is off for this server or user; start it with -js"
                ) from None
            if code in NO_ROOM:
                raise StoreFullError(
                    f"the store is full: NATS says {getattr(error, 'description', '')}"
                ) from None
            if isinstance(error, nats.errors.ConnectionClosedError):
                raise NoAnswerError("the connection to NATS is closed") from None
            if not isinstance(error, _TRANSIENT) and code != _NO_PEERS:
                raise
            if time.monotonic() > deadline:
                raise NoAnswerError(
                    "JetStream does not answer; check that the server runs with -js, that its disk has room, "
                    "and that this user may use it"
                ) from error
            await asyncio.sleep(pause)
            pause = min(pause * 2, 0.2)


async def ensure_stream(js: JetStreamContext, config: api.StreamConfig) -> api.StreamInfo:
    """Create the stream if it is absent. An existing one keeps its limits: lowering them erases data."""

    async def attempt() -> api.StreamInfo:
        try:
            return await js.stream_info(config.name or "")
        except NotFoundError:
            return await js.add_stream(config)

    try:
        return await persistently(attempt)
    except APIError as error:
        raise UnavailableError(f"cannot create the stream {config.name}: {error.description}") from None


class Stored(msgspec.Struct):
    seq: int
    data: bytes = b""


class _Answer(msgspec.Struct):
    """JetStream's answer to a publish, which has `seq`, or to a read, which has `message`."""

    seq: int = 0
    message: Stored | None = None
    error: dict[str, Any] | None = None


_answers = msgspec.json.Decoder(_Answer)


async def publish(nc: Client, subject: str, data: bytes, headers: dict[str, str] | None = None) -> int:
    """One try, which gives the message's position. It fails as nats-py's own does, and costs less."""
    answer = _answers.decode((await request(nc, subject, data, ATTEMPT_SECONDS, headers)).data)
    if answer.error:
        APIError.from_error(answer.error)
    return answer.seq


async def last_message(nc: Client, stream: str, subject: str) -> Stored | None:
    """The leader's newest message on a subject."""

    async def attempt() -> Stored | None:
        asked = msgspec.json.encode({"last_by_subj": subject})
        reply = await request(nc, f"$JS.API.STREAM.MSG.GET.{stream}", asked, ATTEMPT_SECONDS)
        if (error := (answer := _answers.decode(reply.data)).error) and error.get("err_code") != _NO_MESSAGE:
            APIError.from_error(error)
        return answer.message

    try:
        return await persistently(attempt)
    except NotFoundError as error:
        raise UnavailableError(f"{stream}: {error.description}") from None
