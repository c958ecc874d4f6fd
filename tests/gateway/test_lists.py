"""Lists, refusals and plans of several calls, as HTTP callers and models see them."""

import json

import msgspec
import pytest

from routebus.base.errors import InputError
from routebus.integrations.reports import is_error, without_commands
from routebus_contracts.plans import ExecutionPlan, ToolCall, Unplaced
from routebus_contracts.selections import Lookup, Select, Where
from routebus_services.gateway.mcp_plans import not_run
from routebus_services.gateway.mcp_tools import TOOLS
from tests.gateway.test_mcp import connected, use
from tests.support.http import Reply

pytestmark = pytest.mark.asyncio(loop_scope="session")

SALES = [{"id": n, "buyer": {"name": f"b{n % 3}"}, "note": "n" * 900} for n in range(60)]


@pytest.fixture
def sales(site):
    def reply(request):
        start = int(request.query.get("from", [0])[0])
        link = {"Link": f'</sales?from={start + 50}>; rel="next"'} if start == 0 else {}
        return Reply(json={"sales": SALES[start : start + 50]}, headers=link)

    site.shop.reply(reply, path="/sales")
    yield {"route": "shop.searchSales"}
    site.shop.reply(Reply(json={}), path="/sales")


async def test_http_selects_over_all_pages(site, sales):
    async def call(**body):
        return (await site.post("agent", "/v1/call", **sales, **body))["results"][0]

    tests = ["buyer.name=b0", {"field": "id", "op": "above", "value": 50}]
    assert (await call(where=tests, count=True))["data"] == {"count": 3}
    last = await call(select={"order": ["-id"], "limit": 1}, fields=["buyer.name"])
    assert last["data"] == {"sales": [{"buyer": {"name": "b2"}}]}
    first = await call(fields=["id"])
    assert len((await call(cursor=first["page"]["next"]))["data"]["sales"]) == 10


async def test_a_model_gets_a_long_list_in_whole_items(site, sales):
    async with connected(site) as client:
        answer = await use(client, "call_tool", **sales)
        seen = answer["data"]["sales"]
        assert 0 < len(seen) < 50 and answer["page"] == {"more": True}
        answer = await use(client, "get_result", id=answer["id"], offset=answer["next_offset"])
        seen += answer["data"]["sales"]
        assert "cursor" in answer["next"]
        seen += (await use(client, "call_tool", **sales, cursor=answer["page"]["next"]))["data"]["sales"]
        assert seen == SALES
        assert (await use(client, "call_tool", **sales, where=["id<5"], count=True))["data"] == {"count": 5}
        misspelt = await use(client, "call_tool", error=True, **sales, where=[{"field": "id", "val": 1}])
        assert "val" in misspelt["error"]["message"]


async def test_ask_takes_fields_and_a_dry_run(site):
    async with connected(site) as client:
        planned = await use(client, "ask", query="get bike 7", dry_run=True)
        assert (planned["status"], planned["arguments"], site.shop.requests) == (
            "planned",
            {"bike_id": 7},
            [],
        )
        assert (await use(client, "ask", query="get bike 7", fields=["price"]))["data"] == {"price": 950}


def planned(endpoint, kind, **call):
    calls = [ToolCall(tool="shop", endpoint=endpoint, schema_fingerprint="", **call)]
    unplaced = [Unplaced(start=6, end=14, kind=kind)]
    return ExecutionPlan(query="do it for Oslo", registry_version=1, calls=calls, unplaced=unplaced)


async def test_a_refusal_is_one_call_away_from_done(site, sales):
    client = site.bus.client.as_caller("agent")
    bike = Lookup(route="shop.getBike", arguments={"bike_id": 7}, field="model", argument=["title"])
    select = Select(where=[Where(field="id", op="below", value=9)], count=True)
    report = await not_run(client, planned("searchSales", "filter", lookups=[bike], select=select))
    assert report["unplaced"] == [{"words": "for Oslo", "kind": "filter"}] and is_error(report)
    assert "“for Oslo”" in report["next"] and "title" in report["input_schema"]["properties"]
    call = {key: report[key] for key in TOOLS["call_tool"].__struct_fields__ if key in report}
    done = await msgspec.convert(call, TOOLS["call_tool"]).run(client)
    assert (done["data"], done["arguments"]) == ({"count": 9}, {"title": "Tourer"})


async def test_a_refused_write_asks_for_no_missing_value(site):
    plan = planned("createOrder", "thing", missing_required_arguments=["quantity"])
    report = await not_run(site.bus.client.as_caller("agent"), plan)
    assert "missing" not in report and "do not send it as it is" in report["next"]


async def test_no_answer_has_a_shell_command(site):
    async with connected(site) as client:
        for tool, arguments in [
            ("call_tool", {"route": "absent.route"}),
            ("call_tool", {"route": "shop.getBike", "arguments": {"bike_id": 7}, "fields": ["colour"]}),
            ("ask", {"query": "create an order"}),
        ]:
            assert "routebus " not in json.dumps(await use(client, tool, error=True, **arguments))
    lost = "it will not be sent again; check the tool, then `routebus unknown settle exec-1-0`"
    assert without_commands(lost) == "it will not be sent again"


@pytest.mark.parametrize(
    "options",
    [
        {"where": ["state"]},
        {"limit": 0},
        {"count": True, "select": {"limit": 1}},
        {"lookups": [{"rout": "a"}]},
    ],
)
async def test_a_malformed_selection_is_refused(site, options):
    with pytest.raises(InputError):
        await site.bus.client.call("shop.searchSales", **options)
