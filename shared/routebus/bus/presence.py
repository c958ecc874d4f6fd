"""Finding out which services are up."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from nats.aio.client import Client

from routebus.store.refusals import raise_if_refused
from routebus_contracts import codec, subjects
from routebus_contracts.discovery import ServiceStatus


async def roll_call(
    nc: Client, seconds: float = 0.5, enough: Callable[[list[ServiceStatus]], bool] = lambda _: False
) -> list[ServiceStatus]:
    """Every service that answers within `seconds`, or until there are `enough`."""
    inbox = nc.new_inbox()
    replies = await nc.subscribe(inbox)
    found: list[ServiceStatus] = []
    try:
        await nc.publish(subjects.PING, reply=inbox)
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
