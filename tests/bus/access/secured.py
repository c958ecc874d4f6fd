"""The services on the generated configuration."""

import asyncio
import json

from routebus.bus.access.folder import AccessFolder
from routebus.client import Client
from routebus.journal.open import open_stream_reader
from routebus.registry.jetstream import open_log
from routebus.registry.sync import sync_tools
from routebus.store.connection import connect, settle
from routebus_services.instance import Service
from routebus_services.runtime import running
from tests.support import needs
from tests.support.access import DECISIONS, SHOP, USERS, SecuredServer
from tests.support.bus import _answer_roll_call, configured
from tests.support.shop import Shop


def new_folder(path, **options):
    access = AccessFolder(path / "access")
    access.update(USERS, addresses=[f"127.0.0.1:{needs.free_port()}"], **options)
    return access


class Secured:
    """Every service as its own user, in the test's event loop."""

    def __init__(self, stack, folder, edit=None):
        self.stack, self.access = stack, new_folder(folder)
        if edit:
            file = self.access.server / "nats.conf"
            head, _, accounts = file.read_text().partition("accounts:")
            edit(accounts := json.loads(accounts))
            file.write_text(f"{head}accounts: {json.dumps(accounts, indent=1)}")
        self.server = stack.enter_context(SecuredServer(self.access, folder / "store"))
        self.shop = stack.enter_context(Shop(folder))
        self.config = configured(folder, SHOP + DECISIONS)
        self.config.server = self.access.login("registry")

    async def start(self):
        self.admin = await self.connect("ada")
        self.audit = open_stream_reader(self.admin)
        async with open_log(await self.connect("registry"), self.config) as log:
            await sync_tools(log, self.config)
        for name in ("analyzer", "decision-worker", "planner", "executor"):
            await self.serve(name)

    async def serve(self, name):
        service = Service(name, await self.connect(name), self.config)
        await self.stack.enter_async_context(running(service))
        await _answer_roll_call(service)

    async def connect(self, user):
        nc = await connect(self.access.login(user))
        self.stack.push_async_callback(nc.close)
        return nc

    async def client(self, user, caller=None):
        return await self.stack.enter_async_context(Client(self.access.login(user), caller=caller))

    async def listen(self, user, *subjects):
        """A list that fills with whatever this user manages to hear."""
        nc, heard = await self.connect(user), []

        async def hear(message):
            heard.append(message)

        for subject in subjects:
            await nc.subscribe(subject, cb=hear)
        await settle(nc)
        return heard

    async def stored(self):
        """How many messages each core stream holds on each subject."""
        js = self.admin.jetstream()
        names = [info.config.name for info in await js.streams_info()]
        infos = await asyncio.gather(*(js.stream_info(name, subjects_filter=">") for name in names))
        return {info.config.name: info.state.subjects or {} for info in infos}
