"""The whole loop, on a real bus with two gateways and two executors."""

import asyncio
import json
from types import SimpleNamespace

import httpx2
import pytest

from routebus.registry.sync import sync_tools
from tests.gateway.shop import TOKENS
from tests.gateway.test_mcp import connected, use
from tests.learning.office import DESCRIPTIONS, FUTURE, OFF_TOPIC, PAST, routed
from tests.support.bus import Bus, configured, eventually
from tests.support.cli import routebus
from tests.support.http import HttpServer, Reply

CONFIG = """
[tools.office]
openapi = "office.json"
base_url = "{url}"

[gateway]
port = 0
tokens = [
    {{ caller = "agent", secret = "file:agent.token" }},
    {{ caller = "operator", secret = "file:operator.token", roles = ["admin"] }},
]
"""


@pytest.fixture
async def site(tmp_path, nats_server, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = {
        f"/{name}": {"get": {"operationId": name, "summary": text, "responses": {}}}
        for name, text in DESCRIPTIONS.items()
    }
    document = {"openapi": "3.0.3", "info": {"title": "Office", "version": "1"}, "paths": paths}
    (tmp_path / "office.json").write_text(json.dumps(document))
    for caller in ("agent", "operator"):
        (tmp_path / f"{caller}.token").write_text(TOKENS[caller])
    with HttpServer() as api:
        api.reply(Reply(json={"done": True}))
        async with Bus(nats_server.url, configured(tmp_path, CONFIG.format(url=api.url))) as bus:
            await sync_tools(bus.registry, bus.config)
            await bus.start("analyzer", "planner", "executor", "executor")
            url, replica = [(await bus.start("gateway")).details["url"] for _ in range(2)]
            yield SimpleNamespace(bus=bus, url=url, replica=replica)


async def test_agents_teach_a_running_planner_and_a_rollback_restores_its_plans(site):
    async def command(*words):
        ran = await asyncio.to_thread(routebus, *words, "--server", site.bus.url, "--json")
        assert ran.code == 0, ran.err
        return ran.json

    async def plans():
        found = [await site.bus.client.plan(query) for query in (*dict(FUTURE), *OFF_TOPIC[:3])]
        return [plan.model_copy(update={"id": "", "registry_version": 0}) for plan in found]

    def right(found):
        return sum(routed(plan) == dict(FUTURE).get(plan.query) for plan in found)

    before = await plans()
    async with connected(site) as agent:
        for number, (query, route) in enumerate(PAST):
            found = await use(agent, "find_tools", query=query, limit=6)
            link = {"search": found["search"]} if number % 2 else {}
            assert (await use(agent, "call_tool", route=route, **link))["status"] == "ok"

    report = await command("learn")
    assert (report["evidence"], report["registry_version"]) == ({"search": len(PAST)}, 2)
    after = await plans()
    assert right(before) <= len(before) // 3 and right(after) >= len(after) - 2
    assert "overview" not in repr(after), "a past request's words are in a plan"

    async with httpx2.AsyncClient(base_url=site.url, trust_env=False) as http:
        refused, gaps = [
            await http.get("/v1/gaps", headers={"Authorization": f"Bearer {TOKENS[caller]}"})
            for caller in ("agent", "operator")
        ]
    assert refused.status_code == 403 and gaps.json() == await command("audit", "gaps")
    pairs = {(pair["first"], pair["wanted"]) for pair in gaps.json()["confusions"]}
    assert ("office.getLeave", "office.getPayslip") in pairs

    await command("tools", "rollback", 1)
    assert await plans() == before
    replay = await command("audit", "replay")
    assert replay["identical"] == replay["total"] == len(PAST) + 3 * len(before)


async def test_examples_in_the_configuration_reload_and_replay(site, tmp_path):
    async def route():
        return routed(await site.bus.client.plan("what is for lunch"))

    assert await route() is None
    with (tmp_path / "routebus.toml").open("a") as file:
        file.write('[routes."office.getMenu"]\nexamples = ["what is for lunch today"]\n')
    assert await eventually(route) == "office.getMenu"
    ran = await asyncio.to_thread(routebus, "audit", "replay", "--server", site.bus.url, "--json")
    assert ran.json["identical"] == ran.json["total"] > 1
