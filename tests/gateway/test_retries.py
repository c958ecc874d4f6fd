"""Callers that give up and try again, on another replica."""

import asyncio
import threading

import httpx2
import pytest

from tests.gateway.shop import TOKENS
from tests.support.bus import Bus, configured, eventually
from tests.support.http import Reply

CONFIG = """
[policy]
allow_mutations = true

[gateway]
port = 0
tokens = [{ caller = "agent", secret = "env:AGENT" }]
"""
CALL = {"route": "shop.createOrder", "arguments": {"item": "bell"}}
ASK = {"query": "create an order", "arguments": {"item": "bell"}}


def over_mcp(name, arguments):
    return "/mcp", {
        "jsonrpc": "2.0",
        "id": 7,
        "method": "tools/call",
        "params": {"name": name, "arguments": arguments},
    }


@pytest.fixture
async def replicas(nats_server, shop, tmp_path, monkeypatch):
    monkeypatch.setenv("AGENT", TOKENS["agent"])
    async with (
        Bus(nats_server.url, configured(tmp_path, CONFIG)) as bus,
        httpx2.AsyncClient(
            headers={"Authorization": f"Bearer {TOKENS['agent']}"}, timeout=60, trust_env=False
        ) as http,
    ):
        await bus.register(await shop.tool())
        await bus.start()
        yield http, *[(await bus.start("gateway")).details["url"] for _ in range(2)]


async def test_a_request_that_broke_off_is_not_written_twice(replicas, shop):
    http, one, other = replicas
    ways = [("/v1/call", CALL), ("/v1/run", ASK), over_mcp("call_tool", CALL), over_mcp("ask", ASK)]
    for (path, body), hangs_up in [*((way, True) for way in ways), (ways[2], False)]:
        shop.requests.clear()
        shop.reply(
            Reply(json={"n": "first"}, delay=(release := threading.Event())), Reply(json={}), path="/orders"
        )
        first = asyncio.create_task(http.post(one + path, json=body))
        await eventually(lambda: shop.orders)
        if hangs_up:
            first.cancel()
        else:
            notice = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}}
            await http.post(one + path, json=notice)
        await asyncio.wait([first])
        await asyncio.sleep(0.1)
        release.set()
        retry = (await http.post(other + path, json=body)).text
        assert '"repeated":true' in retry and '"first"' in retry and len(shop.orders) == 1, (path, retry)
        assert '"repeated":true' not in (await http.post(one + path, json=body)).text
        assert len(shop.orders) == 2


async def test_an_answer_that_is_nested_very_deep_still_arrives(replicas, shop):
    http, url, _ = replicas
    deep = "[" * 260 + "]" * 260
    shop.reply(Reply(201, body=deep, headers={"Content-Type": "application/json"}), path="/orders")
    path, body = over_mcp("call_tool", CALL)
    report = (await http.post(url + path, json=body)).json()["result"]["structuredContent"]
    assert (report["status"], report["data"]) == ("ok", deep)
