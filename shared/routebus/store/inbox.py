"""Request and reply on any NATS connection, in fewer turns of the event loop than nats-py's own takes."""

import asyncio
import os
from weakref import WeakKeyDictionary

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg

_NO_RESPONDERS = "503"


class _Inbox:
    """`waiting` has, by the subject of its reply, each request's own subject and its future."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.waiting: dict[str, tuple[str, asyncio.Future[Msg]]] = {}

    async def hear(self, message: Msg) -> None:
        if (asked := self.waiting.get(message.subject)) and not asked[1].done():
            asked[1].set_result(message)


_inboxes: WeakKeyDictionary[Client, _Inbox] = WeakKeyDictionary()


async def request(
    nc: Client, subject: str, data: bytes, seconds: float, headers: dict[str, str] | None = None
) -> Msg:
    """It fails as `Client.request` does."""
    if not (inbox := _inboxes.get(nc)):
        inbox = _Inbox(nc.new_inbox())
        await nc.subscribe(f"{inbox.prefix}.*", cb=inbox.hear)
        _inboxes[nc] = inbox
    # Whoever has answered one request must not be able to guess where the next is answered.
    loop, reply = asyncio.get_running_loop(), f"{inbox.prefix}.{os.urandom(8).hex()}"
    inbox.waiting[reply] = subject, (answer := loop.create_future())
    timer = loop.call_later(seconds, _time_out, answer)
    try:
        await nc.publish(subject, data, reply, headers)
        message: Msg = await answer
    finally:
        timer.cancel()
        del inbox.waiting[reply]
    if message.headers and message.headers.get("Status") == _NO_RESPONDERS:
        raise nats.errors.NoRespondersError
    return message


def _time_out(answer: asyncio.Future[Msg]) -> None:
    if not answer.done():
        answer.set_exception(nats.errors.TimeoutError())


def unanswered(nc: Client) -> list[tuple[str, asyncio.Future[Msg]]]:
    """The subject of each request that is waiting, with the future of its answer."""
    inbox = _inboxes.get(nc)
    return [asked for asked in inbox.waiting.values() if not asked[1].done()] if inbox else []
