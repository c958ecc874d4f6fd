"""The services on a real NATS server, inside the test's own event loop.

async with Bus(nats_server.url, config) as bus:
    await bus.register(tool)
    await bus.start("analyzer", "planner", "executor")
    plan = await bus.client.plan("…")
"""

import asyncio
from contextlib import AsyncExitStack

from routebus.bus.serving import may_reply
from routebus.client import Client
from routebus.config.load import Config, load_config
from routebus.journal.open import open_stream_reader
from routebus.registry.jetstream import open_log
from routebus.store.connection import connect, settle
from routebus_contracts import codec, subjects
from routebus_services.instance import Service
from routebus_services.runtime import running

CORE = ("analyzer", "planner", "executor")


def configured(folder, text):
    (folder / "routebus.toml").write_text(text)
    return load_config(folder / "routebus.toml")


async def eventually(probe, seconds=30):
    """The first true value of `probe`, which may be async."""
    async with asyncio.timeout(seconds):
        while True:
            value = probe()
            if value := await value if hasattr(value, "__await__") else value:
                return value
            await asyncio.sleep(0.05)


class Bus:
    def __init__(self, url, config=None):
        self.url, self.config = url, config or Config()
        self.config.server = url
        self._services = []

    async def __aenter__(self):
        self._stack = AsyncExitStack()
        self.nc = await connect(self.url)
        self._stack.push_async_callback(self.nc.close)
        self.client = await self._stack.enter_async_context(Client(self.url))
        self.registry = await self._stack.enter_async_context(open_log(self.nc, self.config))
        self.audit = open_stream_reader(self.nc)
        return self

    async def __aexit__(self, *_):
        await self.stop()
        await self._stack.aclose()

    async def register(self, *tools):
        return await self.registry.put(tools, replace=True)

    async def start(self, *names, backend=None, config=None):
        """Each on a connection of its own. Returns the last `Service`."""
        for name in names or CORE:
            stack = AsyncExitStack()
            service = Service(name, await connect(self.url), config or self.config, backend)
            stack.push_async_callback(service.nc.close)
            self._services.append((name, stack))
            await stack.enter_async_context(running(service))
            await _answer_roll_call(service)
        return service

    async def stop(self, name=None):
        """Drain every service, or every copy of one."""
        leaving = [entry for entry in self._services if name in (None, entry[0])]
        self._services = [entry for entry in self._services if entry not in leaving]
        await asyncio.gather(*(stack.aclose() for _, stack in leaving))

    async def events(self, id):
        return [entry.event for entry in await self.audit.find(id)]


async def _answer_roll_call(service):
    async def answer(message):
        if may_reply(message.reply):
            await service.nc.publish(message.reply, codec.encode(service.status()))

    await service.nc.subscribe(subjects.PING, cb=answer)
    await settle(service.nc)
