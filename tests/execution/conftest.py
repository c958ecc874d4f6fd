from contextlib import AsyncExitStack

import pytest

from routebus import LocalClient, SQLiteRegistry
from routebus.journal.open import open_sqlite_reader
from tests.support.bus import Bus, configured


class World:
    """The same steps on the bus and on a SQLite file. `start` again restarts everything that was running."""

    def __init__(self, folder, shop, nats_server):
        self.folder, self.shop, self.nats_server = folder, shop, nats_server
        self.stack, self.registered = AsyncExitStack(), False

    async def start(self, text=""):
        restarting = self.registered
        await self.stack.aclose()
        config = configured(self.folder, text)
        if self.nats_server:
            if restarting:
                self.nats_server.restart()
            self.bus = await self.stack.enter_async_context(Bus(self.nats_server.url, config))
            self.client, self.registry, self.audit = self.bus.client, self.bus.registry, self.bus.audit
            await self.bus.start()
        else:
            registry = self.stack.enter_context(SQLiteRegistry(self.folder / "routebus.db"))
            self.client = await self.stack.enter_async_context(LocalClient(registry, config))
            self.registry, self.audit = registry.log, open_sqlite_reader(registry.path)
            self.stack.push_async_callback(self.audit.store.aclose)
        if not restarting:
            self.registered = await self.registry.put([await self.shop.tool()])
        return self.client

    async def events(self, id=None):
        entries = await self.audit.find(id) if id else [entry async for entry in self.audit.entries()]
        return [entry.event for entry in entries]

    async def reword(self, endpoint):
        tool = await self.shop.tool()
        tool.endpoint(endpoint).description += " today"
        await self.registry.put([tool], replace=True)


@pytest.fixture(params=["local", "bus"])
async def world(request, tmp_path, shop):
    world = World(tmp_path, shop, request.getfixturevalue("nats_server") if request.param == "bus" else None)
    yield world
    await world.stack.aclose()
