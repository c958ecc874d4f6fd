"""The programs in examples/, which use a NATS client and nothing of Routebus."""

import asyncio
import os
import sys
from contextlib import AsyncExitStack
from subprocess import PIPE

from routebus.config.load import Config
from routebus.registry.jetstream import open_log
from routebus.store.connection import connect
from routebus_services.instance import Service
from routebus_services.runtime import running
from tests.bus.access.secured import new_folder
from tests.support import needs
from tests.support.access import SecuredServer
from tests.support.bus import Bus

WITH_NATS = [sys.executable, needs.ROOT / "examples/run_with_nats.py"]


async def run(command, server, query):
    process = await asyncio.create_subprocess_exec(
        *command, query, env=os.environ | {"ROUTEBUS_SERVER": server}, stdout=PIPE, stderr=PIPE
    )
    out, err = await process.communicate()
    return process.returncode, (out + err).decode().strip()


async def test_node_gets_a_plan(node_example, nats_server, shop):
    node = [needs.program("node"), node_example / "plan.js"]
    async with Bus(nats_server.url) as bus:
        await bus.register(await shop.tool())
        await bus.start("analyzer", "planner")
        assert await run(node, bus.url, "get bike 7") == (0, 'shop.getBike {"id":7}')
        assert await run(node, bus.url, "zebra xylophone") == (3, "no route: no_candidates")
        code, said = await run(node, bus.url, "")
        assert code == 1 and said.startswith("bad_request: ")


async def test_node_logs_in_over_tls(node_example, shop, tmp_path):
    access = new_folder(tmp_path, tls=True)
    config = Config(server=access.login("registry"))
    async with AsyncExitStack() as stack:
        stack.enter_context(SecuredServer(access, tmp_path / "store"))
        for name in ("registry", "analyzer", "planner"):
            stack.push_async_callback((nc := await connect(access.login(name))).close)
            if name == "registry":
                async with open_log(nc, config) as registry:
                    await registry.put([await shop.tool()])
            else:
                await stack.enter_async_context(running(Service(name, nc, config)))
        node = [needs.program("node"), node_example / "plan.js"]
        assert await run(node, access.login("eve@example"), "get bike 7") == (0, 'shop.getBike {"id":7}')


async def test_nats_py_runs_a_plan(nats_server, shop):
    async with Bus(nats_server.url) as bus:
        await bus.register(await shop.tool())
        await bus.start()
        code, said = await run(WITH_NATS, bus.url, "get bike 7")
        assert code == 0 and said.startswith("shop.getBike ok") and "Tourer" in said
        code, said = await run(WITH_NATS, bus.url, "delete bike 7")
        assert code == 1 and said.startswith("shop.deleteBike denied")
        assert await run(WITH_NATS, bus.url, "create an order") == (1, "missing: item")
    assert [request.path for request in shop.requests] == ["/bikes/7"]


def test_the_lock_file_names_no_registry():
    assert "://" not in (needs.ROOT / "examples/node/package-lock.json").read_text()
