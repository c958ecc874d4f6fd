"""The bus floor: plain nats-py that does no work. `python -m scripts.speed.floor front|back URL`

A request crosses two services and an acknowledged JetStream publish before its reply, as a plan does.
"""

import asyncio
import sys

import nats
import uvloop
from nats.aio.msg import Msg

FRONT, BACK, STORED = "floor.front", "floor.back", "floor.stored"


async def serve(role: str, url: str) -> None:
    nc, tasks = await nats.connect(url), set()
    stream = nc.jetstream()

    async def relay(message: Msg) -> None:
        answer = await nc.request(BACK, message.data, timeout=30)
        await stream.publish(STORED, answer.data, timeout=30)
        await message.respond(answer.data)

    async def front(message: Msg) -> None:
        tasks.add(task := asyncio.create_task(relay(message)))
        task.add_done_callback(tasks.discard)

    async def back(message: Msg) -> None:
        await message.respond(message.data)

    if role == "front":
        await stream.add_stream(name="FLOOR", subjects=[STORED])
    await nc.subscribe(FRONT if role == "front" else BACK, cb=front if role == "front" else back)
    await nc.flush()
    print("ready", flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(serve(*sys.argv[1:]))
