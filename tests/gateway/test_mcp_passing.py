"""What passes through the MCP server: blocks, arguments as clients send them, and pinned routes."""

import json
import subprocess
from contextlib import asynccontextmanager

import httpx2
import mcp
import pytest

from routebus import InMemoryRegistry, LocalClient
from routebus.registry.sync import sync_tools
from routebus_services.gateway.mcp_server import build_server
from tests.sources.documents import NUMBER, TEXT, argument, document, many, operation, record, result
from tests.support.bus import Bus, configured
from tests.support.cli import COMMAND, routebus
from tests.support.http import HttpServer
from tests.support.shelf import Shelf, listed, text

IMAGE = {"type": "image", "mimeType": "image/png", "data": "aGVsbG8h" * 9_000}
AUDIO = {"type": "audio", "mimeType": "audio/wav", "data": "AAEC"}
LINK = {"type": "resource_link", "uri": "doc://map", "name": "map"}
NOTE = {"type": "resource", "resource": {"uri": "doc://note", "text": "Mind the step."}}
FILE = {"type": "resource", "resource": {"uri": "doc://file", "blob": "AAEC"}}


@asynccontextmanager
async def through(config, caller=None):
    async with (
        LocalClient(InMemoryRegistry(), config, caller=caller) as local,
        mcp.Client(build_server(lambda _: local)) as agent,
    ):
        yield local, agent


def blocks(answer):
    return [block.model_dump(mode="json", by_alias=True, exclude_none=True) for block in answer.content[1:]]


async def test_blocks_reach_the_caller_and_leave_as_the_same_kinds(tmp_path):
    beside = [text("Turn left."), IMAGE, AUDIO, LINK, NOTE, FILE]
    structured = {"n": 1, "copy": IMAGE["data"]}
    answers = {
        "both": {"structuredContent": structured, "content": [text(json.dumps(structured)), *beside]},
        "plain": {"content": beside},
        "one": {"content": [IMAGE]},
    }
    async with through(Shelf(tmp_path).offer(*map(listed, answers), **answers).config) as (local, agent):
        found = await result(local, "shelf.both")
        assert (found.data, found.content) == (structured, beside)
        for name, expected in {"both": beside, "plain": beside, "one": [IMAGE]}.items():
            answer = await agent.call_tool("call_tool", {"route": f"shelf.{name}"})
            assert blocks(answer) == expected and len(answer.content[0].text) < 1_000
            assert name == "one" or "Turn left." in answer.content[0].text
            again = await agent.call_tool("get_result", {"id": answer.structured_content["id"]})
            assert again.content == answer.content


async def test_an_error_keeps_its_image_and_an_odd_result_is_not_lost(tmp_path):
    video = {"type": "video", "uri": "doc://film"}
    answers = {
        "broken": {"isError": True, "content": [text("No such button."), IMAGE]},
        "bare": {"structuredContent": {"n": 1}},
        "odd": {"content": [text("Watch:"), video]},
    }
    async with through(Shelf(tmp_path).offer(*map(listed, answers), **answers).config) as (local, agent):
        failed = await agent.call_tool("call_tool", {"route": "shelf.broken"})
        assert (failed.is_error, blocks(failed)) == (True, [IMAGE])
        assert failed.structured_content["error"]["body"] == "No such button."
        assert (await result(local, "shelf.bare")).data == {"n": 1}
        assert (await result(local, "shelf.odd")).data == ["Watch:", video]


async def test_long_text_beside_the_data_comes_in_parts(tmp_path):
    content = [text("word " * 20_000)]
    shelf = Shelf(tmp_path).offer(listed("read"), read={"structuredContent": {"n": 1}, "content": content})
    async with through(shelf.config) as (_, agent):
        parts = [(await agent.call_tool("call_tool", {"route": "shelf.read"})).structured_content]
        while offset := parts[-1].get("next_offset"):
            more = await agent.call_tool("get_result", {"id": parts[0]["id"], "offset": offset})
            parts.append(more.structured_content)
    assert json.loads("".join(part["data_part"] for part in parts)) == {"data": {"n": 1}, "content": content}


async def test_on_the_bus_a_block_larger_than_a_message_arrives_whole(tmp_path, nats_server):
    answer = {"structuredContent": {"n": 1}, "content": [IMAGE | {"data": "AAAA" * 600_000}, LINK]}
    shelf = Shelf(tmp_path).offer(listed("snap"), snap=answer)
    async with LocalClient(registry := InMemoryRegistry(), shelf.config):
        pass
    async with Bus(nats_server.url, configured(tmp_path, shelf.config.read_text())) as bus:
        await bus.register(*registry.tools())
        await bus.start("executor")
        found = await result(bus.client, "shelf.snap")
    assert (found.data, found.content) == ({"n": 1}, answer["content"])


@pytest.fixture
def pantry(tmp_path):
    jar = record("label", label=TEXT, spices=many(TEXT), grams={"type": "number"})
    operations = {
        "post /jars": operation("add", takes=jar),
        "get /jars": operation("list", parameters=[argument("size<", schema=NUMBER)]),
        "delete /jars": operation("empty"),
        "get /lids": operation("lids"),
    }
    (tmp_path / "api.json").write_text(json.dumps(document(operations)))
    with HttpServer() as server:
        server.config = tmp_path / "routebus.toml"
        server.config.write_text(f"""
            tools.t = {{ openapi = "api.json", base_url = "{server.url}" }}
            routes = {{ "t.lids".pinned = false, "t.*".pinned = true }}
            policy.rules = [{{ effect = "allow", operation = "t.add", caller = "cook" }}]
        """)
        yield server


@pytest.mark.parametrize(
    "arguments", ['{"label": "[1]", "spices": ["mace"]}', {"label": "[1]", "spices": '["mace"]'}]
)
async def test_json_text_is_read_where_text_is_not_allowed(pantry, arguments):
    async with through(pantry.config, "cook") as (_, agent):
        others = {"fields": "[]", "limit": "0", "all": "false", "condition": ""}
        answer = await agent.call_tool("call_tool", {"route": "t.add", "arguments": arguments} | others)
        assert (await agent.call_tool("call_tool", {"route": "t.add", "arguments": "{oops"})).is_error
    assert not answer.is_error and [r.json for r in pantry.requests] == [{"label": "[1]", "spices": ["mace"]}]


@pytest.mark.parametrize(("caller", "pinned"), [("cook", {"t__add", "t__list"}), ("guest", {"t__list"})])
async def test_pinned_routes_are_tools_for_those_who_may_use_them(pantry, caller, pinned):
    async with through(pantry.config, caller) as (_, agent):
        tools = {tool.name: tool for tool in (await agent.list_tools()).tools[4:]}
        assert tools.keys() == pinned and tools["t__list"].annotations.read_only_hint
        (size,) = tools["t__list"].input_schema["properties"]
        assert not (await agent.call_tool("t__list", {size: 2})).is_error
        assert (await agent.call_tool("t__lids", {})).is_error
        assert (await agent.call_tool("t__add", {"label": "a"})).is_error == (caller == "guest")
    assert [r.target for r in pantry.requests] == ["/jars?size%3C=2", *["/jars"] * (caller == "cook")]


CALL = """{"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params":
    {"name": "t__add", "arguments": {"label": "a", "grams": 12345678901234567.89}}}""".replace("\n", "")


def test_a_long_decimal_keeps_its_digits_over_stdio(pantry, tmp_path):
    where = ["--db", str(tmp_path / "r.db"), "--config", str(pantry.config)]
    routebus("tools", "sync", *where)
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "c", "version": "1"}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, "mcp", *where, "--caller", "cook"], **pipes) as server:
        for line in (json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}), CALL):
            print(line, file=server.stdin, flush=True)
            answer = server.stdout.readline()
    assert "12345678901234567.89" in answer and b":12345678901234567.89" in pantry.requests[0].body


async def test_a_long_decimal_keeps_its_digits_over_http(pantry, nats_server, tmp_path, monkeypatch):
    monkeypatch.setenv("COOK_TOKEN", token := "c" * 32)
    text = (
        pantry.config.read_text()
        + 'gateway = { port = 0, tokens = [{ caller = "cook", secret = "env:COOK_TOKEN" }] }'
    )
    async with (
        Bus(nats_server.url, configured(tmp_path, text)) as bus,
        httpx2.AsyncClient(trust_env=False) as http,
    ):
        await sync_tools(bus.registry, bus.config)
        url = (await bus.start("planner", "executor", "gateway")).details["url"]
        headers = {
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/json",
            "Accept": "application/json",
        }
        answer = await http.post(f"{url}/mcp", content=CALL, headers=headers, timeout=60)
    assert "12345678901234567.89" in answer.text and b":12345678901234567.89" in pantry.requests[0].body
