"""What each format stored opens whole. The fixtures are never regenerated: a new format gets new ones.

Each holds the same history: the shop added, a depot added and removed, and five calls by `agent` whose
idempotency keys name how they stood. The KV one was written with a small payload limit, so it has chunks.
From format 2 on, responses are on the shelf, and so is a sensitive argument of the parked call.
"""

import json
import shutil
from contextlib import AsyncExitStack

import pytest

from routebus import LocalClient, SQLiteRegistry
from routebus.base.errors import ConflictError
from routebus.store.kv import KVStore
from routebus.store.shelf import KVShelf
from routebus_contracts.subjects import LEDGER_BUCKET
from tests.support import needs
from tests.support.bus import Bus, configured

FIXTURES = needs.ROOT / "tests" / "fixtures"
CONFIG = """
[tools.shop]
base_url = "{url}"

[executor]
retention_days = 36500

[policy]
allow_mutations = true
"""


def order(key, folder):
    return {"item": key} | ({"card": "4000-1234"} if (key, folder.name) == ("parked", "registry-2") else {})


@pytest.fixture(params=["registry-1", "registry-2"])
def folder(request):
    return FIXTURES / request.param


@pytest.fixture(params=["sqlite", "kv"])
async def opened(request, folder, tmp_path, shop):
    config = configured(tmp_path, CONFIG.format(url=shop.url))
    async with AsyncExitStack() as stack:
        if request.param == "sqlite":
            registry = stack.enter_context(SQLiteRegistry(shutil.copy(folder / "routebus.sqlite", tmp_path)))
            yield await stack.enter_async_context(LocalClient(registry, config)), registry.log
        else:
            bus = await stack.enter_async_context(Bus(request.getfixturevalue("nats_server").url, config))
            await KVStore.open(bus.nc, LEDGER_BUCKET)
            await KVShelf.open(bus.nc)
            for subject, value in json.loads((folder / "buckets.json").read_text()).items():
                await bus.nc.jetstream().publish(subject, value.encode("latin-1"))
            await bus.start("executor")
            yield bus.client, bus.registry


async def test_the_registry_opens_with_its_history_and_takes_new_commits(opened, shop):
    _, log = opened
    assert [list((await log.snapshot(version)).entries) for version in (1, 2, 3)] == [
        ["shop"],
        ["shop", "depot"],
        ["shop"],
    ]
    assert (await log.snapshot(2)).entries["depot"].tool.description == "spare parts, caf\u00e9 " * 600
    assert [(commit.action, commit.author) async for commit in log.history()] == [
        ("remove", "ops"),
        *[("put", "ops")] * 2,
    ]
    assert await log.put([await shop.tool("other")]) == 4


async def test_claims_still_guard_their_writes(opened, folder, shop):
    agent = opened[0].as_caller("agent")
    stood = {
        "done": "ok",
        "lost": "unknown",
        "settled": "not_sent",
        "rejected": "denied",
        "parked": "pending_approval",
    }
    for key, status in stood.items():
        (result,) = (await agent.call("shop.createOrder", order(key, folder), idempotency_key=key)).results
        assert (result.status, result.data) == (status, {"ordered": "done"} if key == "done" else None)
    with pytest.raises(ConflictError):
        await agent.call("shop.createOrder", {"item": "other"}, idempotency_key="done")
    assert [call.arguments for call in await agent.unknown_calls()] == [{"item": "lost"}]
    assert shop.requests == []


async def test_a_parked_call_keeps_its_fingerprint_and_can_be_approved(opened, folder, shop):
    (approval,) = await opened[0].approvals()
    assert (await opened[0].approve(approval.id)).results[0].status == "ok"
    assert shop.orders == [order("parked", folder)]
