import asyncio
import itertools
import json
import sys
import uuid
from contextlib import asynccontextmanager

import httpx2
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client

from routebus import SQLiteRegistry, load_tools
from tests.gateway.shop import BIKE, MANUAL, TOKENS

pytestmark = pytest.mark.asyncio(loop_scope="session")


@asynccontextmanager
async def connected(site, caller="agent", **options):
    """The official client behind a balancer that sends each request to the other replica."""
    ports = itertools.cycle(httpx2.URL(url).port for url in (site.url, site.replica))

    async def balance(request):
        request.url = request.url.copy_with(port=next(ports))

    headers = {"Authorization": f"Bearer {TOKENS[caller]}"}
    async with (
        httpx2.AsyncClient(headers=headers, event_hooks={"request": [balance]}, timeout=60) as http,
        mcp.Client(streamable_http_client(f"{site.url}/mcp", http_client=http), **options) as client,
    ):
        yield client


async def use(client, tool, *, error=False, **arguments):
    result = await client.call_tool(tool, arguments)
    assert json.loads(result.content[0].text) == result.structured_content
    assert result.is_error == error, result.structured_content
    return result.structured_content


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_find_call_approve_and_fetch_across_two_replicas(site, mode):
    async with connected(site, mode=mode) as client:
        listed = (await client.list_tools()).tools
        assert [tool.name for tool in listed] == ["find_tools", "call_tool", "ask", "get_result"]
        best = (await use(client, "find_tools", query="create an order"))["tools"][0]
        assert (best["route"], best["effect"]) == ("shop.createOrder", "write")
        assert best["input_schema"]["required"] == ["quantity"]

        call = {"route": best["route"], "arguments": {"quantity": 3}, "idempotency_key": uuid.uuid4().hex}
        parked = await use(client, "call_tool", **call)
        assert parked["status"] == "pending_approval" and "get_result" in parked["next"]
        assert await use(client, "call_tool", **call) == parked
        assert site.shop.requests == []

        waiting = asyncio.create_task(use(client, "get_result", id=parked["id"], wait=50))
        await site.post("reviewer", f"/v1/approvals/{parked['approval_id']}/approve")
        assert (await waiting)["data"] == {"order": 1}
    assert [request.json for request in site.shop.requests] == [{"quantity": 3}]
    assert {event.caller for event in await site.bus.events(parked["id"])} == {"agent"}
    async with connected(site, "other", mode=mode) as stranger:
        assert (await use(stranger, "get_result", error=True, id=parked["id"]))["error"][
            "code"
        ] == "not_found"


async def test_ask_and_field_selection(site):
    async with connected(site) as client:
        answer = await use(client, "ask", query="get bike 7", idempotency_key=None)
        assert (answer["route"], answer["arguments"], answer["data"]) == (
            "shop.getBike",
            {"bike_id": 7},
            BIKE,
        )
        answer = await use(
            client, "call_tool", route="shop.getBike", arguments={"bike_id": 7}, fields=["price"]
        )
        assert answer["data"] == {"price": 950}


async def test_each_refusal_says_what_to_do_next(site):
    async with connected(site) as client:

        async def refused(tool, **arguments):
            answer = await use(client, tool, error=True, **arguments)
            assert answer["next"]
            return answer

        missing = await refused("ask", query="create an order")
        assert (missing["status"], missing["missing"]) == ("missing_arguments", ["quantity"])
        assert missing["input_schema"]["properties"]["quantity"] == {"type": "integer"}
        assert (await refused("ask", query="compose a sonnet"))["status"] == "no_route"
        assert (await refused("ask", query="delete bike 7"))["status"] == "denied"
        assert (await refused("call_tool", route="shop.getBike"))["input_schema"]["required"] == ["bike_id"]
        unknown = await refused(
            "call_tool", route="shop.getBike", arguments={"bike_id": 7}, fields=["colour"]
        )
        assert unknown["output_fields"] == ["id", "model", "price"]
        assert "find_tools" in (await refused("call_tool", route="shop.absent"))["next"]
        assert "call_tool" in (await refused("shop.getBike"))["error"]["message"]
        assert (
            "`bike_id`" in (await refused("call_tool", route="shop.getBike", bike_id=7))["error"]["message"]
        )
        assert "empty" in (await refused("find_tools", query=" "))["error"]["message"]
        assert (await refused("get_result", id="a b"))["error"]["code"] == "bad_request"
        assert site.shop.requests == []
        failed = await refused("call_tool", route="shop.getBike", arguments={"bike_id": 404})
        assert (failed["status"], failed["error"]["body"]) == ("failed", {"message": "no such bike"})


@pytest.mark.parametrize("query", ["staff payroll", "shop.getPayroll"])
async def test_a_hidden_route_is_not_found(site, query):
    for caller, found in (("agent", False), ("other", True)):
        async with connected(site, caller) as client:
            tools = (await use(client, "find_tools", query=query))["tools"]
            assert ("shop.getPayroll" in [tool["route"] for tool in tools]) == found


async def test_a_long_result_comes_in_parts_from_one_call(site):
    async with connected(site) as client:
        parts = [await use(client, "call_tool", route="shop.getManual")]
        while offset := parts[-1].get("next_offset"):
            parts.append(await use(client, "get_result", id=parts[0]["id"], offset=offset))
    assert len(parts) == 3 and json.loads("".join(part["data_part"] for part in parts)) == MANUAL
    assert len(site.shop.requests) == 1


@pytest.mark.parametrize("target", ["--server", "--db"])
async def test_stdio(site, tmp_path, target):
    where = site.bus.url if target == "--server" else str(tmp_path / "tools.db")
    config = site.bus.config
    if target == "--db":
        imported = await load_tools(config.tools["shop"].openapi, name="shop", base_url=site.shop.url)
        with SQLiteRegistry(where) as registry:
            registry.update_many(imported.tools)
    command = [
        "-m",
        "routebus_services",
        "mcp",
        target,
        where,
        "--config",
        str(config.path),
        "--caller",
        "agent",
    ]
    parameters = mcp.StdioServerParameters(
        command=sys.executable, args=command, env={"XDG_STATE_HOME": str(tmp_path)}
    )
    async with mcp.Client(parameters) as client:
        assert (await use(client, "ask", query="get bike 7"))["data"] == BIKE
        assert (await use(client, "find_tools", query="staff payroll"))["tools"] == []
        assert (await use(client, "ask", error=True, query="delete bike 7"))["status"] == "denied"
