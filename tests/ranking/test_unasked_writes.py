"""A write runs only when the request orders it, on the thing that it names, with the values that it gives."""

import pytest

from routebus import EndpointSpec, ParameterSpec, PlanRequest, ToolSpec
from tests.ranking.household import planner, routed

COLOR = {"type": "string", "enum": ["red", "blue"]}
ID = ParameterSpec(name="id", required=True, location="path", json_schema={"type": "integer"})


def operation(name, summary, method, path, location="body", **schemas):
    optional = [ParameterSpec(name=key, location=location, json_schema=own) for key, own in schemas.items()]
    return EndpointSpec(
        name=name,
        description=summary,
        method=method,
        path=path,
        read_only=method == "GET",
        parameters=[ID] * ("{id}" in path) + optional,
        output_fields=[{"name": key} for key in ("id", "price", "color") if method == "GET"],
    )


VALUES = {"price": {"type": "number"}, "color": COLOR, "in_stock": {"type": "boolean"}}
SHOP = ToolSpec(
    name="shop",
    endpoints=[
        operation("listBikes", "List bikes", "GET", "/bikes", "query", in_stock={"type": "boolean"}),
        operation("getBike", "Get a bike", "GET", "/bikes/{id}"),
        operation("updateBike", "Update a bike", "PATCH", "/bikes/{id}", **VALUES),
        operation("deleteBike", "Delete a bike", "DELETE", "/bikes/{id}"),
        operation("createOrder", "Create an order", "POST", "/orders", customer={"type": "string"}),
    ],
)
shop = planner([SHOP])


@pytest.mark.parametrize(
    ("query", "name", "arguments"),
    [
        ("set bike 1 price to 3", "updateBike", {"id": 1, "price": 3}),
        ("change bike 2 price to 450", "updateBike", {"id": 2, "price": 450}),
        ("change bike 2's price to 450", "updateBike", {"id": 2, "price": 450}),
        ("set the price of bike 2 to 450", "updateBike", {"id": 2, "price": 450}),
        ("change the price of bike 2 from 300 to 450", "updateBike", {"id": 2, "price": 450}),
        ("change the color of bike 2 from red to blue", "updateBike", {"id": 2, "color": "blue"}),
        ("set bike 2 price to 450 and color to red", "updateBike", {"id": 2, "price": 450, "color": "red"}),
        ("mark bike 2 as out of stock", "updateBike", {"id": 2, "in_stock": False}),
        ("mark bike 2 as in stock", "updateBike", {"id": 2, "in_stock": True}),
        ("list bikes that are out of stock", "listBikes", {"in_stock": False}),
        ("list bikes that are not out of stock", "listBikes", {"in_stock": True}),
        ("price of bike 2", "getBike", {"id": 2}),
        ("the current color of bike 2", "getBike", {"id": 2}),
        ("how do I get bike 2?", "getBike", {"id": 2}),
        ("delete bike 2", "deleteBike", {"id": 2}),
        ("Could you delete the old bike 2 permanently, please?", "deleteBike", {"id": 2}),
        ("delete the bike with id 2", "deleteBike", {"id": 2}),
        ("remove bike 2 from the shop", "deleteBike", {"id": 2}),
        (
            'create an order for customer "How do I create it"',
            "createOrder",
            {"customer": "How do I create it"},
        ),
    ],
)
def test_an_order_gets_its_call(query, name, arguments):
    (call,) = shop.plan(query).calls
    assert (call.endpoint, call.arguments) == (name, arguments)


@pytest.mark.parametrize(
    "query",
    [
        "how do I delete bike 2?",
        "How to delete bike 2",
        "should I delete bike 2?",
        "is it safe to delete bike 2?",
        "what happens if I delete bike 2?",
        "It is broken. Should we delete bike 2?",
        "how can I set the price of bike 2 to 450?",
        "how do I create an order?",
        "don't delete bike 2",
        "remove the color from bike 2",
        "delete bike 2's color",
        "delete bike 2 price",
        "delete customer 3",
        "update bike 2",
        "change the color of bike 2",
        "bike 2 price",
        "set the price of bikes 2 to 5",
    ],
)
def test_anything_else_runs_no_write(query):
    plan = shop.plan(query)
    assert not plan.executable or plan.calls[0].endpoint in ("getBike", "listBikes"), plan.calls


def test_the_plan_says_why_and_still_lists_the_route():
    plan = shop.plan("update bike 2")
    assert (plan.no_route, plan.candidates[0].route) == ("unasked_write", "shop.updateBike")
    assert plan.warnings == [
        "shop.updateBike would change nothing; give a value for one of: price, color, in_stock"
    ]


def test_the_caller_can_supply_the_value_the_word_or_the_route():
    assert shop.plan(PlanRequest(query="update bike 2", arguments={"price": 3})).executable
    assert shop.plan(PlanRequest(query="delete cycle 3", only=["shop.deleteBike"])).executable
    taught = planner([SHOP], routes={"shop.deleteBike": {"aliases": ["delete cycle"]}})
    assert routed(taught.plan("delete cycle 3")) == "shop.deleteBike"


@pytest.mark.parametrize(
    "query",
    [
        "remove the description from repository acme/site",
        "remove the assignee from issue 4 in acme/site",
        "remove the milestone from issue 4 in acme/site",
        "remove the owner from repository acme/site",
        "how do I delete the repository acme/site?",
        "should I merge pull request 4 in acme/site?",
    ],
)
def test_a_part_or_a_question_does_not_take_the_whole(devtools, query):
    plan = devtools.plan(query)
    assert not plan.executable, plan.calls


def test_a_caller_is_not_invited_to_complete_the_wrong_delete(devtools):
    assert routed(devtools.plan("delete the README in acme/site")) != "gitea.repoDelete"
    assert shop.plan("delete the bike").calls[0].missing_required_arguments == ["id"]


def test_a_field_with_no_verb_is_a_read(devtools):
    assert routed(devtools.plan("title of issue 4 in acme/site")) == "gitea.issueGetIssue"
