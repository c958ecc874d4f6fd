"""Parameters that nobody is asked for: defaults, constants, credentials and configured values."""

import pytest

from routebus import InMemoryRegistry
from routebus.catalog.cards import card
from routebus.config.load import Config
from routebus.config.tools import ToolConfig
from routebus.registry.sync import sync_tools
from routebus.sources.load import load_declared
from tests.sources.documents import NUMBER, TEXT, argument, document, operation, record, result, route

FORM = "application/x-www-form-urlencoded"


def asked(tool):
    schema = card(route(tool), schemas=True).input_schema
    return list(schema["properties"]), schema["required"]


async def test_defaults_and_constants_are_sent_only_where_a_value_is_required(tool, server, client_for):
    parameters = [
        argument("quay", "path", TEXT | {"default": "home"}),
        argument("X-Rev", "header", {"enum": ["r9"]}, required=True),
        argument("size", schema=NUMBER | {"default": 20}),
    ]
    body = record("kind", kind={"const": "sloop"}, flag=TEXT | {"default": "none"})
    source = document({"post /quays/{quay}": operation("do", takes=body, parameters=parameters)})
    found = await tool(source, base_url=server.url)
    assert asked(found)[1] == []
    client = await client_for([found])
    await result(client, "api.do", {})
    await result(client, "api.do", {"quay": "east"})
    assert [(r.target, r.headers["X-Rev"], r.json) for r in server.requests] == [
        ("/quays/home", "r9", {"kind": "sloop"}),
        ("/quays/east", "r9", {"kind": "sloop"}),
    ]


@pytest.mark.parametrize(
    ("method", "schema"),
    [
        ("get", NUMBER | {"default": "many"}),
        ("get", TEXT | {"default": ""}),
        ("delete", NUMBER | {"default": 1}),
    ],
)
async def test_a_default_that_is_invalid_empty_or_chooses_what_to_delete_is_not_used(tool, method, schema):
    source = document({f"{method} /boats/{{id}}": operation(parameters=[argument("id", "path", schema)])})
    assert asked(await tool(source)) == (["id"], ["id"])


def regional():
    given = [("X-Port", "header"), ("edition", "query"), ("lang", "cookie"), ("name", "query")]
    return document({"get /a": operation("do", parameters=[argument(*p, required=True) for p in given])})


async def test_what_the_configuration_sets_is_sent_and_not_shown(save, server, client_for):
    headers = {"x-port": "oslo", "Cookie": "lang=nb"}
    config = ToolConfig(openapi=save(regional()), base_url=f"{server.url}?edition=4", plain_headers=headers)
    tools = (await load_declared("api", config)).tools
    assert asked(tools[0]) == (["name"], ["name"])
    client = await client_for(tools, api=config)
    assert (await result(client, "api.do", {"name": "n", "X-Port": "bergen"})).status == "not_sent"
    await result(client, "api.do", {"name": "n"})
    (sent,) = server.requests
    assert (sent.target, sent.headers["X-Port"], sent.headers["Cookie"]) == (
        "/a?edition=4&name=n",
        "oslo",
        "lang=nb",
    )

    forgetful = await client_for(tools, api=ToolConfig(base_url=server.url))
    assert "no longer sets X-Port" in (await result(forgetful, "api.do", {"name": "n"})).error.message


async def test_a_sync_follows_the_settings_of_a_tool_added_by_hand(tool, server):
    registry = InMemoryRegistry()
    registry.register(await tool(regional()))
    for headers, shown in (({"X-Port": "oslo"}, False), ({}, True)):
        config = Config(tools={"api": ToolConfig(base_url=server.url, plain_headers=headers)})
        assert [outcome.state for outcome in await sync_tools(registry.log, config)] == ["updated"]
        assert ("X-Port" in asked(registry.get("api"))[0]) == shown


def guarded(**more):
    schemes = {"pass": {"type": "http", "scheme": "bearer"}}
    operations = {"post /a": operation("do", security=[{"pass": []}], **more)}
    return document(operations, components={"securitySchemes": schemes})


SAID = {"description": "Authorization token for the harbour"}


@pytest.mark.parametrize(
    ("more", "target", "header", "body"),
    [
        ({"parameters": [argument("token", "header", required=True, **SAID)]}, "/a", "s3cret", b""),
        ({"parameters": [argument("access_token", required=True)]}, "/a?access_token=s3cret", None, b""),
        ({"parameters": [argument("token", **SAID)]}, "/a", None, b""),
        ({"takes": record("token", token=TEXT | SAID), "kind": FORM}, "/a", None, b"token=s3cret"),
    ],
)
async def test_a_parameter_that_restates_the_credential_is_filled_from_it(
    tool, server, client_for, monkeypatch, more, target, header, body
):
    monkeypatch.setenv("HARBOUR_PASS", "s3cret")
    found = await tool(guarded(**more))
    assert asked(found) == ([], [])
    config = ToolConfig(base_url=server.url, credentials={"pass": "env:HARBOUR_PASS"})
    await result(await client_for([found], api=config), "api.do", {})
    (sent,) = server.requests
    assert (sent.target, sent.headers["token"], sent.body) == (target, header, body)
    assert sent.headers["Authorization"] == "Bearer s3cret"


@pytest.mark.parametrize(
    "more",
    [
        {"parameters": [argument("token", required=True, description="The token of the next page")]},
        {"takes": record("token", token=TEXT | {"description": "The access token to revoke"}), "kind": FORM},
    ],
)
async def test_another_kind_of_token_stays_an_argument(tool, more):
    assert asked(await tool(guarded(**more))) == (["token"], ["token"])
