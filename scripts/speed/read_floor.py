"""A read's trips with no work between them. `python -m scripts.speed.read_floor gateway|executor URL PORT`

HTTP to a gateway, NATS to an executor, a question to a stream's leader, and a synced publish on each side
of the tool's call.
"""

import asyncio
import sys

import nats
import uvicorn
import uvloop
from nats.aio.msg import Msg
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

STREAM, CALL, EVENT = "READ_FLOOR", "read.call", "read.event"
KILOBYTE = b"x" * 1024


async def gateway(url: str, port: int) -> None:
    nc = await nats.connect(url)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        answer = await nc.request(CALL, await Request(scope, receive).body(), timeout=30)
        await Response(b'{"result":%s}' % answer.data)(scope, receive, send)

    await uvicorn.Server(uvicorn.Config(app, port=port, access_log=False, lifespan="off")).serve()


async def executor(url: str, tool_port: int) -> None:
    nc = await nats.connect(url)
    await nc.jetstream().add_stream(name=STREAM, subjects=[EVENT])
    reader, writer = await asyncio.open_connection("127.0.0.1", tool_port)

    async def call(message: Msg) -> None:
        await nc.request(f"$JS.API.STREAM.MSG.GET.{STREAM}", b'{"last_by_subj":"none"}', timeout=30)
        await nc.request(EVENT, KILOBYTE, timeout=30)
        writer.write(b"GET / HTTP/1.1\r\n\r\n")
        response = await reader.read(4096)
        await nc.request(EVENT, KILOBYTE, timeout=30)
        await message.respond(response.partition(b"\r\n\r\n")[2])

    await nc.subscribe(CALL, cb=call)
    await nc.flush()
    print("ready", flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    role, url, port = sys.argv[1:]
    uvloop.run((gateway if role == "gateway" else executor)(url, int(port)))
