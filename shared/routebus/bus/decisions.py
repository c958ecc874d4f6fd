"""The planner's side of the decision queues.

It uses only `routebus.decide.*` and `routebus.decided.>`, so workers can live in an account of their own.
"""

import asyncio
import math
import time
from collections.abc import Iterable
from contextlib import suppress

import msgspec
import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.js import JetStreamContext, api
from nats.js.errors import NotFoundError

from routebus.base import tracing
from routebus.base.errors import (
    BusyError,
    DeadlineError,
    InvalidDecisionError,
    RoutebusError,
    TooLargeError,
    UnavailableError,
    error_from,
)
from routebus.base.logs import request_id
from routebus.bus.requests import HEADROOM
from routebus.models.backends.protocol import checked, without_metadata
from routebus_contracts import codec, subjects
from routebus_contracts.base import new_id
from routebus_contracts.decisions import DecisionJob, DecisionReply, DecisionRequest, DecisionResult

BEAT = 0.25
"""Seconds between a worker's signs of life."""
MISSED_BEATS = 6
ACK_WAIT = 4 * BEAT
MAX_QUEUED = 1000
MAX_BYTES = 256 * 1024
MAX_SECONDS = 600
_QUEUE_FULL = 10077


def alive_subject(name: str) -> str:
    return f"{subjects.DECIDED}.alive.{subjects.token(name)}"


async def ensure_queue(js: JetStreamContext, names: Iterable[str], replicas: int = 1) -> None:
    """Create the stream and each backend's consumer where they are absent."""
    from routebus.store.streams import ensure_stream

    # In memory: a decision is worthless after a restart, and its query is better kept off the disk.
    stream = api.StreamConfig(
        name=subjects.DECIDE_STREAM,
        subjects=[f"{subjects.DECIDE}.*"],
        retention=api.RetentionPolicy.WORK_QUEUE,
        storage=api.StorageType.MEMORY,
        discard=api.DiscardPolicy.NEW,
        discard_new_per_subject=True,
        max_msgs_per_subject=MAX_QUEUED,
        max_bytes=64 * 1024 * 1024,
        max_msg_size=MAX_BYTES,
        max_age=MAX_SECONDS,
        num_replicas=replicas,
    )
    await ensure_stream(js, stream)
    for name in map(subjects.token, names):
        try:
            await js.consumer_info(subjects.DECIDE_STREAM, name)
        except NotFoundError:
            consumer = api.ConsumerConfig(
                durable_name=name,
                filter_subject=f"{subjects.DECIDE}.{name}",
                ack_policy=api.AckPolicy.EXPLICIT,
                ack_wait=ACK_WAIT,
                max_ack_pending=MAX_QUEUED,
            )
            await js.add_consumer(subjects.DECIDE_STREAM, consumer)


class RemoteBackend:
    """The workers of one backend. Keep one for each name: it remembers whether any worker is alive."""

    def __init__(self, nc: Client, name: str, timeout: float) -> None:
        self.name, self.timeout = subjects.token(name), timeout
        self._nc, self._inbox = nc, new_id("planner")
        self._waiting: dict[str, asyncio.Future[DecisionReply | RoutebusError]] = {}
        self._subscriptions: list[Subscription] = []
        self._subscribing = asyncio.Lock()
        self._missed, self._counted = 0, 0.0

    async def decide(self, request: DecisionRequest, deadline: float | None = None) -> DecisionResult:
        """`deadline` is in epoch seconds; the earlier of it and the timeout holds."""
        deadline = min(time.time() + self.timeout, math.inf if deadline is None else deadline)
        job = DecisionJob(
            id=new_id("decision"),
            inbox=self._inbox,
            deadline=deadline,
            request=without_metadata(request),
            plan_id=request_id.get() or None,
        )
        answer = self._waiting[job.id] = asyncio.get_running_loop().create_future()
        try:
            await self._send(job)
            while not answer.done():
                await asyncio.wait([answer], timeout=min(BEAT, deadline - time.time()))
                if not answer.done():
                    self._count_silence()
                    self._require_hope(deadline)
        finally:
            del self._waiting[job.id]
        reply = answer.result()
        if isinstance(reply, RoutebusError):
            raise reply
        if reply.error:
            raise error_from(reply.error)
        return checked(request, reply.result)

    async def aclose(self) -> None:
        while self._subscriptions:
            with suppress(nats.errors.Error):
                await self._subscriptions.pop().unsubscribe()

    async def _send(self, job: DecisionJob) -> None:
        self._require_hope(job.deadline)
        data = codec.encode(job)
        if len(data) > (limit := min(MAX_BYTES, self._nc.max_payload - HEADROOM)):
            raise TooLargeError(f"the decision takes {len(data)} bytes and the limit is {limit}; offer less")
        try:
            await self._listen()
            await self._nc.publish(
                f"{subjects.DECIDE}.{self.name}",
                data,
                reply=f"{job.reply_subject}.queued",
                headers=tracing.outgoing_headers() or None,
            )
        except nats.errors.Error as error:
            raise UnavailableError(f"cannot reach the decision queue {self.name!r}: {error}") from error

    async def _listen(self) -> None:
        async with self._subscribing:
            wanted = [
                (f"{subjects.DECIDED}.{self._inbox}.>", self._on_reply),
                (alive_subject(self.name), self._on_beat),
            ]
            for subject, handler in wanted[len(self._subscriptions) :]:
                self._subscriptions.append(await self._nc.subscribe(subject, cb=handler))

    def _count_silence(self) -> None:
        # Counted in waits, not on the clock: a stall in this process must not look like absent workers.
        if (now := time.monotonic()) - self._counted >= BEAT:
            self._missed, self._counted = self._missed + 1, now

    def _require_hope(self, deadline: float) -> None:
        if self._missed >= MISSED_BEATS:
            raise self._no_worker()
        if time.time() >= deadline:
            raise DeadlineError(f"no worker of the backend {self.name!r} answered by the deadline")

    def _no_worker(self) -> UnavailableError:
        return UnavailableError(
            f"no worker is serving the backend {self.name!r}; "
            f"start one with `routebus serve decision-worker --backend {self.name}`"
        )

    async def _on_beat(self, _: Msg) -> None:
        self._missed = 0

    async def _on_reply(self, message: Msg) -> None:
        job, _, receipt = message.subject.split(".", 3)[3].partition(".")
        answer = self._waiting.get(job)
        if answer is None or answer.done():
            return
        if outcome := self._refusal(message) if receipt else _reply(message):
            answer.set_result(outcome)

    def _refusal(self, receipt: Msg) -> RoutebusError | None:
        """Why the stream did not take the request, if it did not."""
        if not receipt.data:  # "no responders": no worker has created the stream
            return self._no_worker()
        try:
            error = msgspec.json.decode(receipt.data, type=_Receipt).error
        except msgspec.DecodeError:
            return None
        if error is None:
            return None
        if error.err_code == _QUEUE_FULL:
            return BusyError(f"the queue of the backend {self.name!r} is full; start more workers")
        return UnavailableError(f"the queue of the backend {self.name!r} refused: {error.description[:200]}")


class _StreamError(msgspec.Struct):
    err_code: int = 0
    description: str = ""


class _Receipt(msgspec.Struct):
    error: _StreamError | None = None


def _reply(message: Msg) -> DecisionReply | RoutebusError:
    if len(message.data) > MAX_BYTES:
        return InvalidDecisionError(f"a worker's answer is over {MAX_BYTES} bytes")
    try:
        return codec.decode(message.data, DecisionReply)
    except codec.CodecError as error:
        return InvalidDecisionError(f"a worker's answer is malformed: {error}")
