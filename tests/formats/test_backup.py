"""The procedures on the operations page."""

import shutil
import sqlite3
from contextlib import closing

from routebus import LocalClient, SQLiteRegistry
from routebus.journal.open import open_sqlite_reader
from routebus.review.verify import Expectations, verify_store
from tests.support.bus import Bus, configured

POLICY = """
[policy]
allow_mutations = true

[[policy.rules]]
effect = "require_approval"
when = { item = { one_of = ["frame"] } }
"""


async def order(client):
    return [
        await client.call("shop.createOrder", {"item": item}, idempotency_key=item)
        for item in ("bell", "frame")
    ]


async def check(client, reader, shop, before):
    assert await order(client) == before
    assert (await client.approve(before[1].results[0].approval_id)).results[0].status == "ok"
    assert shop.orders == [{"item": "bell"}, {"item": "frame"}]
    assert (await verify_store(reader.store, Expectations()))[0].intact
    assert await reader.find(before[0].id)


async def test_a_copy_of_the_store_folder_restores_everything(nats_server, shop, tmp_path):
    config = configured(tmp_path, POLICY)
    async with Bus(nats_server.url, config) as bus:
        await bus.register(await shop.tool())
        await bus.start("executor")
        before = await order(bus.client)
    nats_server.kill()
    shutil.copytree(nats_server.folder, tmp_path / "backup")
    shutil.rmtree(nats_server.folder)
    shutil.copytree(tmp_path / "backup", nats_server.folder)
    async with Bus(nats_server.start().url, config) as bus:
        await bus.start("executor")
        await check(bus.client, bus.audit, shop, before)


async def test_a_live_sqlite_backup_restores_everything(shop, tmp_path):
    config, original, copy = configured(tmp_path, POLICY), tmp_path / "r.db", tmp_path / "copy.db"
    with SQLiteRegistry(original) as registry:
        registry.register(await shop.tool())
        async with LocalClient(registry, config) as client:
            before = await order(client)
            with closing(sqlite3.connect(original)) as source, closing(sqlite3.connect(copy)) as target:
                source.backup(target)
    with SQLiteRegistry(copy) as registry:
        async with LocalClient(registry, config) as client:
            await check(client, open_sqlite_reader(copy), shop, before)
