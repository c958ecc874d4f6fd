"""MCP tools, from saved lists and from running servers."""

import subprocess
import sys

import pytest

from routebus.base.errors import RoutebusError
from routebus.config.tools import ToolConfig
from routebus.sources.load import load_declared
from tests.sources import paged_server
from tests.sources.documents import NUMBER, TEXT, names, record, result, route
from tests.support import needs
from tests.support.http import Reply
from tests.transports.counter_server import Counter


def listed(name, **more):
    return {"name": name, "inputSchema": {"type": "object"}} | more


@pytest.mark.parametrize(
    "wrap", [lambda t: t, lambda t: {"tools": t}, lambda t: {"id": 1, "result": {"tools": t}}]
)
async def test_a_saved_list_in_any_wrapping(tool, wrap):
    found = await tool(wrap([listed("moor", inputSchema=record("berth", berth=NUMBER))]), "dock.tools.json")
    assert (route(found).id, found.remote) == ("dock.moor", True)
    assert [(p.name, p.required) for p in found.endpoints[0].parameters] == [("berth", True)]


async def test_one_page_of_a_longer_list_says_so(load):
    assert "one page" in (await load({"tools": [listed("a")], "nextCursor": "2"})).warnings[0]


@pytest.mark.parametrize(
    ("trusted", "classes"),
    [(False, [(None, None)] * 3), (True, [(True, False), (False, False), (False, True)])],
)
async def test_hints_count_only_when_trusted(tool, trusted, classes):
    hints = [{"readOnlyHint": True}, {"destructiveHint": False}, {"readOnlyHint": None}]
    found = await tool(
        [listed(f"t{n}", annotations=hint) for n, hint in enumerate(hints)], trust_hints=trusted
    )
    assert [(e.read_only, e.destructive) for e in found.endpoints] == classes


async def test_odd_names_are_mapped_and_broken_tools_reported(load):
    imported = await load(
        [listed("a.b"), listed("a_b"), listed("a_b"), listed(""), listed("c", inputSchema=TEXT)]
    )
    found = {e.name: e.execution_metadata.get("name") for e in imported.tools[0].endpoints}
    assert found == {"a_b_2": "a.b", "a_b": None}
    assert [line.partition(":")[0] for line in imported.skipped] == ["tool 3", "tool 4", "c"]


async def test_definitions_are_shared_only_where_they_agree(tool):
    def taking(kind):
        return record(at={"$ref": "#/$defs/Place"}) | {"$defs": {"Place": kind}}

    found = await tool(
        [listed(n, inputSchema=taking(k)) for n, k in {"a": TEXT, "b": TEXT, "c": NUMBER}.items()]
    )
    assert len(found.schemas) == 2
    assert [route(found, name).accepts("at", 1) for name in "abc"] == [False, False, True]


@pytest.fixture(params=["stdio", "http"])
def buoys(request):
    command = [sys.executable, "-I", paged_server.__file__]
    if request.param == "stdio":
        yield ToolConfig(mcp=command)
        return
    with subprocess.Popen([*command, str(port := needs.free_port())]) as process:
        try:
            needs.wait_for_port(port, process)
            yield ToolConfig(mcp=f"http://127.0.0.1:{port}/mcp")
        finally:
            process.kill()


async def test_a_live_server_gives_every_page_and_its_last_tool_runs(buoys, client_for):
    tools = (await load_declared("sea", buoys)).tools
    assert names(tools[0].endpoints) == [f"buoy{n}" for n in range(5)]
    assert tools[0].execution_metadata == {"transport": "mcp"}
    assert (await result(await client_for(tools, sea=buoys), "sea.buoy4")).data == {"lit": "buoy4"}


async def test_the_reference_time_server(client_for):
    config = ToolConfig(mcp=[needs.program("mcp-server-time")], trust_hints=True)
    tools = (await load_declared("time", config)).tools
    assert [(e.name, e.read_only) for e in tools[0].endpoints] == [
        ("get_current_time", True),
        ("convert_time", True),
    ]
    now = await result(
        await client_for(tools, time=config), "time.get_current_time", {"timezone": "Asia/Tokyo"}
    )
    assert now.data["datetime"].endswith("+09:00") and now.warnings == []


async def test_a_list_that_never_ends_is_refused(server):
    page = {"tools": [listed("a")], "nextCursor": "again"}
    counter = Counter({None: page, "again": page})
    server.reply(lambda r: Reply(json=reply) if r.body and (reply := counter.answer(r.json)) else Reply(202))
    with pytest.raises(RoutebusError, match=r"tools\.sea: .*repeats a page cursor"):
        await load_declared("sea", ToolConfig(mcp=server.url))


@pytest.mark.parametrize(
    ("command", "seconds", "says"),
    [
        (["no-such-mcp-server"], 30, "no-such-mcp-server"),
        ([sys.executable, "-c", "exit('no chart' + '\\n    at main.js:1' * 99)"], 30, "no chart$"),
        ([sys.executable, "-c", "import sys; sys.stdin.read()"], 0.3, "did not list its tools in 0.3 s"),
    ],
)
async def test_a_server_that_lists_nothing_gives_one_plain_error(command, seconds, says):
    with pytest.raises(RoutebusError, match=says):
        await load_declared("sea", ToolConfig(mcp=command, timeout=seconds))
