"""Faults that users have reported against other tools, from the document to the wire and back."""

import json
import sys

import pytest

from routebus import load_tools
from routebus.config.tools import ToolConfig
from routebus.sources.load import load_declared
from tests.sources.documents import names, result
from tests.support import needs
from tests.support.http import Reply
from tests.transports import counter_server


def case(number):
    (path,) = needs.data("cases").glob(f"{number:02}-*")
    return path


@pytest.fixture
def open_case(server, client_for):
    async def connect(number, **settings):
        imported = await load_tools(str(case(number)), name="api", base_url=server.url)
        assert imported.skipped == imported.warnings == []
        return await client_for(imported.tools, api=ToolConfig(base_url=server.url, **settings))

    return connect


def test_every_case_has_a_test_here():
    assert sorted(int(p.name[:2]) for p in needs.data("cases").glob("[0-9]*")) == [
        1,
        3,
        4,
        5,
        7,
        8,
        9,
        10,
        13,
        14,
    ]


@pytest.mark.parametrize(
    ("number", "name", "arguments", "target"),
    [
        (1, "listBikes", {"sizes": ["s", "m"]}, "/bikes?sizes=s,m"),
        (1, "listBikes", {"docks": ["n1", "n2"]}, "/bikes?docks=n1%7Cn2"),
        (9, "getTides", {"edition": "2031-04-09"}, "/tides?edition=2031-04-09"),
        (9, "getTides", {"country": "NO"}, "/tides?country=NO"),
    ],
)
async def test_query_values_are_written_as_declared(server, open_case, number, name, arguments, target):
    assert (await result(await open_case(number), f"api.{name}", arguments)).status == "ok"
    assert [(r.method, r.target) for r in server.requests] == [("GET", target)]


async def test_a_form_body(server, open_case):
    await result(await open_case(3), "api.bookParcel", {"city": "São Paulo", "kilos": 3})
    (sent,) = server.requests
    assert (sent.method, sent.target, sent.body) == ("POST", "/parcels", b"city=S%C3%A3o+Paulo&kilos=3")
    assert sent.headers["Content-Type"] == "application/x-www-form-urlencoded"


async def test_an_undeclared_null_is_a_warning_unless_strict(server, open_case):
    server.reply(Reply(json={"id": 7, "height": 40, "nickname": None, "pot": None}))
    (lenient,) = (await (await open_case(4)).run("height"))[1].results
    assert (lenient.status, lenient.data, lenient.warnings) == ("ok", {"id": 7, "height": 40}, [])
    (warning,) = (await result(await open_case(4), "api.getPlant")).warnings
    assert "nickname" in warning and "pot" not in warning
    (strict,) = (await (await open_case(4, strict=True)).run("height"))[1].results
    assert strict.status == "failed" and "nickname" in strict.error.message


async def test_a_cycle_is_validated_at_any_depth(server, open_case):
    client = await open_case(5)
    team = {"title": "Owls", "captain": {"handle": "k", "former": {"title": "Bats"}}}
    assert (await result(client, "api.addTeam", team)).status == "ok"
    refused = await result(client, "api.addTeam", team | {"captain": {"handle": "k", "former": {}}})
    assert refused.status == "not_sent" and "captain.former" in refused.error.message
    assert [(r.method, r.target, r.json) for r in server.requests] == [("POST", "/teams", team)]


async def test_a_server_assigned_field_is_no_argument(server, open_case):
    client = await open_case(7)
    assert (await result(client, "api.addHive", {"site": "orchard", "serial": 1})).status == "not_sent"
    assert (await result(client, "api.addHive", {"site": "orchard"})).status == "ok"
    assert [(r.method, r.target, r.json) for r in server.requests] == [
        ("POST", "/hives", {"site": "orchard"})
    ]


async def test_a_failure_keeps_its_status_and_body(server, open_case):
    server.reply(Reply(422, json={"reason": "rows end at 32"}))
    failure = await result(await open_case(8), "api.holdSeat", {"row": 40})
    assert (failure.status, failure.error.status, len(server.requests)) == ("failed", 422, 1)
    assert failure.error.body == {"reason": "rows end at 32"}


@pytest.mark.parametrize(
    ("query", "name"), [("invoice total", "fetchInvoiceTotal"), ("open tickets", "list_open_tickets")]
)
async def test_names_are_split_into_words(open_case, query, name):
    assert (await (await open_case(10)).plan(query)).candidates[0].route == f"api.{name}"


async def test_every_page_of_an_mcp_list_registers(server):
    pages = json.loads(case(13).read_text())["pages"]
    counter = counter_server.Counter({page["cursor"]: page["result"] for page in pages})

    def answer(request):
        reply = counter.answer(request.json) if request.method == "POST" else None
        return Reply(json=reply) if reply else Reply(202 if request.method == "POST" else 405)

    server.reply(answer)
    (tool,) = (await load_declared("post", ToolConfig(mcp=server.url))).tools
    assert names(tool.endpoints) == ["weigh", "stamp"]
    lists = [r.json for r in server.requests if r.body and r.json["method"] == "tools/list"]
    assert [message.get("params", {}).get("cursor") for message in lists] == [None, "k2"]


async def test_an_mcp_session_keeps_its_state(client_for):
    tools = (await load_tools(str(case(14)), name="counter")).tools
    client = await client_for(tools, counter=ToolConfig(mcp=[sys.executable, "-I", counter_server.__file__]))
    assert [(await result(client, "counter.bump")).data for _ in range(2)] == [{"n": 1}, {"n": 2}]
