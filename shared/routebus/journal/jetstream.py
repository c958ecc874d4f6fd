"""The few JetStream calls that the log makes, retried through elections and reconnects."""

import asyncio
import time
from collections.abc import AsyncGenerator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import ConnectionClosedError, NoRespondersError
from nats.errors import Error as NatsError

from routebus.base.errors import AuditUnavailableError
from routebus.journal.store import NotStoredError
from routebus.store.inbox import request
from routebus.store.streams import ATTEMPT_SECONDS, PATIENCE, NoAnswerError, persistently

PULL_MESSAGES = 512
PULL_BYTES = 2 * 1024 * 1024

NO_MESSAGE, NO_STREAM = 10037, 10059
_PASSING = {10008, 10158}  # temporarily unavailable; the same id is still being stored


class RefusedError(NotStoredError):
    """JetStream answered with an error."""

    def __init__(self, number: int, description: str) -> None:
        self.number, self.description = number, description
        super().__init__(f"NATS refused an audit request: {description} (error {number})")


class Delivered(NamedTuple):
    position: int
    headers: Mapping[str, str]
    data: bytes


async def ask(nc: Client, subject: str, data: bytes = b"", headers: dict[str, str] | None = None) -> Any:
    """A JetStream request that is safe to repeat. NotStoredError means that no attempt took effect."""
    in_doubt = False

    async def attempt() -> Any:
        nonlocal in_doubt
        if not nc.is_connected:  # the request would be sent on reconnect, however late that is
            raise ConnectionClosedError if nc.is_closed else TimeoutError
        try:
            message = await request(nc, subject, data, ATTEMPT_SECONDS, headers)
        except NoRespondersError:
            raise
        except (NatsError, OSError) as lost:
            in_doubt = True
            raise TimeoutError from lost
        reply = msgspec.json.decode(message.data)
        if not (error := reply.get("error")):
            return reply
        refusal = RefusedError(error.get("err_code", 0), error.get("description", ""))
        if refusal.number not in _PASSING:
            raise AuditUnavailableError(str(refusal)) if in_doubt and headers else refusal
        in_doubt = True
        raise TimeoutError

    try:
        return await persistently(attempt)
    except NoAnswerError:
        raise (AuditUnavailableError if in_doubt else NotStoredError)(
            "the audit stream does not answer; check NATS and this user's permissions with `routebus doctor`"
        ) from None


async def call(nc: Client, api: str, body: Mapping[str, Any] | None = None) -> Any:
    return await ask(nc, f"$JS.API.{api}", msgspec.json.encode(body) if body else b"")


async def get(nc: Client, stream: str, **which: object) -> Delivered | None:
    """One message, by `seq` or `last_by_subj`."""
    try:
        found = (await call(nc, f"STREAM.MSG.GET.{stream}", which))["message"]
    except RefusedError as error:
        if error.number in (NO_MESSAGE, NO_STREAM):
            return None
        raise
    head, data = (msgspec.convert(found.get(part, ""), bytes) for part in ("hdrs", "data"))
    lines = (line.partition(":") for line in head.decode().splitlines()[1:])
    return Delivered(found["seq"], {name: value.strip() for name, _, value in lines if name}, data)


async def scan(
    nc: Client, stream: str, first: int = 1, last: int | None = None, **options: object
) -> AsyncGenerator[Delivered, None]:
    """Messages in order, one bounded pull at a time. `options` go into the consumer's configuration."""
    stalled_since = time.monotonic()
    while last is None or first <= last:
        inbox, queue = nc.new_inbox(), asyncio.Queue[Msg]()
        subscription = await nc.subscribe(inbox, cb=queue.put)
        consumer = ""
        try:
            start = {"deliver_policy": "by_start_sequence", "opt_start_seq": first}
            created = await create_consumer(nc, stream, start | options)
            consumer, pending = created["name"], created["num_pending"]
            while pending:
                wanted = min(pending, PULL_MESSAGES, PULL_MESSAGES if last is None else last - first + 1)
                for message in await _pull(nc, f"{stream}.{consumer}", inbox, queue, wanted):
                    # The acknowledgement subject ends: position, delivery number, time, pending.
                    position, _, _, left = _numbers(message.reply)
                    if last is not None and position > last:
                        return
                    yield Delivered(position, message.headers or {}, message.data)
                    first, pending, stalled_since = position + 1, left, time.monotonic()
                if last is not None and first > last:
                    return
            return
        except EOFError:
            return
        except TimeoutError:
            # The consumer went with its server or its leader: carry on with a new one.
            if time.monotonic() - stalled_since > PATIENCE:
                raise AuditUnavailableError(
                    "reading the audit stream stalled; try `routebus doctor`"
                ) from None
        finally:
            with suppress(NatsError):
                await subscription.unsubscribe()
                await drop_consumer(nc, stream, consumer)


async def create_consumer(nc: Client, stream: str, options: Mapping[str, object]) -> Any:
    config = {"ack_policy": "none", "mem_storage": True, "num_replicas": 1, "inactive_threshold": 60 * 10**9}
    return await call(
        nc, f"CONSUMER.CREATE.{stream}", {"stream_name": stream, "config": {**config, **options}}
    )


async def drop_consumer(nc: Client, stream: str, name: str) -> None:
    if name and nc.is_connected:
        await nc.request(f"$JS.API.CONSUMER.DELETE.{stream}.{name}", timeout=ATTEMPT_SECONDS)


def _numbers(reply: str) -> list[int]:
    tokens = reply.split(".")
    return [int(token) for token in (tokens[5:9] if len(tokens) == 9 else tokens[7:11])]


async def _pull(nc: Client, consumer: str, inbox: str, queue: asyncio.Queue[Msg], wanted: int) -> list[Msg]:
    """Raises EOFError when nothing is left, and TimeoutError when the pull was cut short."""
    pull = {"batch": wanted, "max_bytes": max(PULL_BYTES, 2 * nc.max_payload), "no_wait": True}
    if not nc.is_connected:
        raise TimeoutError
    await nc.publish(f"$JS.API.CONSUMER.MSG.NEXT.{consumer}", msgspec.json.encode(pull), reply=inbox)
    messages: list[Msg] = []
    while len(messages) < wanted:
        message = (
            await asyncio.wait_for(queue.get(), 2 * ATTEMPT_SECONDS) if queue.empty() else queue.get_nowait()
        )
        if message.reply:
            messages.append(message)
        elif messages:
            break
        else:
            raise EOFError if (message.headers or {}).get("Status") == "404" else TimeoutError
    return messages
