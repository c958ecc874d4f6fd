import json
import re

import jsonschema_rs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from routebus import InMemoryRegistry, LocalClient, Shortlist, load_tools, tool_from_functions
from routebus.base.errors import DeadlineError, InProgressError, UnavailableError
from routebus.catalog.cards import card
from routebus.catalog.snapshot import Snapshot
from routebus.integrations.names import argument_name, portable_schema, tool_name
from routebus.integrations.reports import outcome
from tests.gateway.shop import BIKE
from tests.support import needs
from tests.support.http import HttpServer, Reply

on_the_bus = pytest.mark.asyncio(loop_scope="session")
TOOL_NAME, ARGUMENT_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}"), re.compile(r"[A-Za-z0-9_.-]{1,64}")


@given(
    st.sets(st.text("a._ é", min_size=1, max_size=5) | st.text(min_size=1), min_size=20),
    st.sampled_from([0, 70]),
)
def test_names_are_accepted_and_distinct(texts, padding):
    names = {"x" * padding + text for text in texts | {"a.a", "a__a", "a_.a", "a._a"}}
    for rename, accepted in ((tool_name, TOOL_NAME), (argument_name, ARGUMENT_NAME)):
        renamed = set(map(rename, names))
        assert len(renamed) == len(names) and all(map(accepted.fullmatch, renamed))


def arrays_without_items(node):
    if isinstance(node, list):
        return sum(map(arrays_without_items, node))
    if not isinstance(node, dict):
        return 0
    return (node.get("type") == "array" and "items" not in node) + arrays_without_items(list(node.values()))


@pytest.mark.parametrize("name", ["twilio.json", "openai.yaml"])
async def test_real_catalogs_export_as_valid_schemas(name):
    routes = list(Snapshot.of((await load_tools(needs.data("catalogs", name))).tools).routes())
    assert len({tool_name(route.id) for route in routes}) == len(routes) > 10
    for route in routes:
        schema = portable_schema(card(route, schemas=True).input_schema)
        jsonschema_rs.meta.validate(schema)
        assert all(map(ARGUMENT_NAME.fullmatch, schema["properties"])), route
        assert set(schema["required"]) <= set(schema["properties"]) and not arrays_without_items(schema), (
            route
        )


@on_the_bus
async def test_a_tool_call_from_the_openai_client_maps_back_to_its_route_and_arguments(site):
    shortlist = await Shortlist.find(site.bus.client, "search past sales")
    assert next(iter(shortlist.routes.items())) == ("shop__searchSales", "shop.searchSales")

    def model(request):
        tool = request.json["tools"][0]["function"]
        (before,) = [
            n for n, p in tool["parameters"]["properties"].items() if "sold<" in p.get("description", "")
        ]
        call = {"name": tool["name"], "arguments": json.dumps({before: "2026"})}
        message = {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": call}]}
        return Reply(json={"choices": [{"index": 0, "message": message}]})

    with HttpServer().reply(model) as server:
        async with needs.module("openai").AsyncOpenAI(base_url=server.url, api_key="none") as openai:
            answer = await openai.chat.completions.create(model="any", messages=[], tools=shortlist.openai())
    call = answer.choices[0].message.tool_calls[0].function
    for _ in range(2):
        assert (await shortlist.call(call.name, call.arguments))["status"] == "ok"
    assert [request.query for request in site.shop.requests] == [{"sold<": ["2026"]}] * 2


@on_the_bus
async def test_anthropic_definitions_and_a_models_mistakes(site):
    shortlist = await Shortlist.find(site.bus.client, "get a bike", only=["shop.*Bike"])
    schema = {
        "properties": {"bike_id": {"type": "integer"}},
        "required": ["bike_id"],
        "additionalProperties": False,
    }
    assert shortlist.anthropic()[0] == {
        "name": "shop__getBike",
        "description": "Get a bike by its id",
        "input_schema": {"type": "object", **schema},
    }
    for name, arguments, code in [
        ("shop__getManual", {}, "not_found"),
        ("shop__getBike", '{"bike_id": ', "bad_request"),
        ("shop__getBike", "[7]", "bad_request"),
        ("shop__getBike", "", "invalid_arguments"),
    ]:
        assert (await shortlist.call(name, arguments))["error"]["code"] == code
    shortlist = await Shortlist.find(site.bus.client, "delete a bike")
    assert (await shortlist.call("shop__deleteBike", {"bike_id": 7}))["status"] == "denied"
    assert site.shop.requests == []


async def test_a_route_that_changed_since_the_model_saw_it_is_not_called():
    def ring(times: int) -> int:
        """Ring the bell."""
        return times

    registry, tool = InMemoryRegistry(), tool_from_functions("bell", [ring])
    registry.register(tool)
    async with LocalClient(registry, functions={"bell": [ring]}) as client:
        shortlist = await Shortlist.find(client, "ring the bell")
        assert (await shortlist.call("bell__ring", {"times": 2}))["data"] == 2
        tool.endpoints[0].description = "Ring the fire alarm."
        registry.register(tool, replace=True)
        assert (await shortlist.call("bell__ring", {"times": 2}))["error"]["code"] == "stale"


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (InProgressError("exec-1f has not ended"), "in_progress"),
        (DeadlineError(), "unknown"),
        (UnavailableError(), "error"),
    ],
)
async def test_a_call_that_may_have_run_is_not_reported_as_one_to_retry(error, status):
    async def execute():
        raise error

    report = await outcome(execute())
    assert (report["status"], "Do not" in report["next"]) == (status, status != "error")
    assert report.get("id") == ("exec-1f" if status == "in_progress" else None)


@on_the_bus
async def test_langchain_tools(site):
    convert = needs.module("langchain_core.utils.function_calling").convert_to_openai_tool
    shortlist = await Shortlist.find(site.bus.client, "bike sales", only=["shop.*Bike", "shop.searchSales"])
    tools = {tool.name: tool for tool in shortlist.langchain()}
    assert [convert(tool) for tool in tools.values()] == shortlist.openai()

    async def invoke(name, /, **arguments):
        return await tools[name].ainvoke({"type": "tool_call", "id": "1", "name": name, "args": arguments})

    message = await invoke("shop__getBike", bike_id=7)
    assert (message.status, json.loads(message.content)["data"]) == ("success", BIKE)
    message = await invoke("shop__deleteBike", bike_id=7)
    assert (message.status, json.loads(message.content)["status"]) == ("error", "denied")
    reserved = {"config": "a", "run_manager": "b", "self": "c", "title": "d"}
    await invoke("shop__searchSales", **reserved)
    assert site.shop.requests[-1].query == {name: [value] for name, value in reserved.items()}
