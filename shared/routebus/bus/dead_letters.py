"""Reading the messages that the executors gave up on."""

from contextlib import suppress

from nats.aio.client import Client
from nats.js.errors import NotFoundError

from routebus.store.streams import persistently
from routebus_contracts import codec
from routebus_contracts.executions import DeadLetter
from routebus_contracts.subjects import DEAD_STREAM


async def newest_letters(nc: Client, limit: int) -> list[DeadLetter]:
    """Oldest first."""
    js, letters = nc.jetstream(), []
    try:
        state = (await persistently(js.stream_info, DEAD_STREAM)).state
    except NotFoundError:
        return []
    for sequence in range(max(state.first_seq, state.last_seq - limit + 1, 1), state.last_seq + 1):
        with suppress(NotFoundError, codec.CodecError):
            stored = await persistently(js.get_msg, DEAD_STREAM, sequence)
            letters.append(codec.decode(stored.data or b"", DeadLetter))
    return letters
