"""Sensitive arguments and credentials are in no stored byte."""

import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from routebus import EndpointSpec, ToolSpec
from routebus.base.errors import PlanningError
from routebus.catalog.routes import Route
from routebus.config.planning import RouteSettings
from routebus.journal.redaction import redact_arguments
from routebus.journal.sensitive import MASK, Scrubber, labelled, secret_names
from routebus_contracts.events import Checked, Shadowed
from tests.journal import shop
from tests.journal.events import events_in, exported
from tests.journal.shop import SECRET
from tests.support.bus import Bus, configured, eventually


async def assert_kept_out(reader):
    stored = b"".join(await exported(reader)).decode().lower()
    assert MASK in stored
    for part in ("hunter2", "zebra", "quartz"):
        assert part not in stored, stored[stored.index(part) - 200 :][:300]


@pytest.mark.parametrize(
    ("query", "options"),
    [
        ("log in to my customer account", {"arguments": {"user": "al", "password": SECRET}}),
        (f"log in as {SECRET.upper()}", {"arguments": {"password": SECRET}, "concepts": [SECRET]}),
        (f'log in to the account with user "al" and password "{SECRET}"', {}),
        (f"log in as al, password: {SECRET}", {"max_calls": 2}),
        (f"compose a sonnet, my password is {SECRET}", {}),
        (f"weather forecast with password {SECRET}", {"only": ["sky.*"]}),
        ("weather forecast", {"only": ["sky.forecast"], "arguments": {"password": SECRET}}),
    ],
)
@pytest.mark.parametrize("settings", ["", shop.deciding("first")], ids=["ranking", "backend"])
async def test_a_password_is_redacted_wherever_it_was_given(local, settings, query, options):
    async with local.client(settings) as client:
        plan, _ = await client.run(query, **options)
    assert plan.query == query
    await assert_kept_out(local.reader)


async def test_a_password_is_redacted_when_planning_fails(local):
    async with local.client(shop.deciding("broken", more='fallback = "error"')) as client:
        with pytest.raises(PlanningError):
            await client.plan(f"log in with password {SECRET}")
    await assert_kept_out(local.reader)


async def test_the_tool_gets_the_password_and_its_error_does_not_leak_it(local):
    async with local.client() as client:
        (result,) = (await client.call("shop.log_in", {"user": "al", "password": SECRET})).results
        await client.call("shop.log_in", {"user": 7, "password": [SECRET]})
    assert result.status == "failed"
    (checked,) = [event for event in await events_in(local.reader) if isinstance(event, Checked)]
    assert (checked.arguments, checked.redacted) == ({"user": "al", "password": MASK}, ["password"])
    await assert_kept_out(local.reader)


async def test_neither_a_shadow_nor_the_configuration_brings_a_secret_in(nats_server, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", SECRET)
    remote = '[tools.remote]\nbase_url = "http://127.0.0.1:9"\nheaders = { Key = "env:SHOP_TOKEN" }\n'
    config = configured(tmp_path, shop.TOOLS + remote + shop.deciding("first", ["last"]))
    async with Bus(nats_server.url, config) as bus:
        await bus.register(shop.tool("shop"))
        await bus.start()
        for backend in ("first", "last"):
            await bus.start("decision-worker", backend=backend)
        plan, _ = await bus.client.run(f"log in with password {SECRET}", arguments={"user": "al"})

        async def shadowed():
            return any(isinstance(event, Shadowed) and event.result for event in await bus.events(plan.id))

        await eventually(shadowed)
        await assert_kept_out(bus.audit)


def test_nested_shared_and_configured_arguments_are_masked():
    schema = {"properties": {"users": {"items": {"$ref": "#/$defs/User"}}, "note": {}, "card": {}}}
    user = {"properties": {"name": {}, "pin": {"anyOf": [{"type": "null"}, {"writeOnly": True}]}}}
    tool = ToolSpec(name="t", endpoints=[EndpointSpec(name="e", input_schema=schema)], schemas={"User": user})
    given = {
        "users": [{"name": "al", "pin": 9876}],
        "note": "pin 9876",
        "card": {"number": "4111", "kind": "v"},
    }
    routes = {"t.*": RouteSettings(sensitive=["card.number"])}
    assert redact_arguments(Route(tool, tool.endpoints[0]), given, routes) == (
        {
            "users": [{"name": "al", "pin": MASK}],
            "note": f"pin {MASK}",
            "card": {"number": MASK, "kind": "v"},
        },
        ["card.number", "users.pin"],
    )
    assert given["users"][0]["pin"] == 9876
    assert set(secret_names(Route(tool, tool.endpoints[0]))) == {"pin"}


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("API key: abc", ["abc"]),
        ("use api_key=abc.", ["abc"]),
        ('{"apiKey": "a b c"}', ["a b c"]),
        ("set the password to swordfish", ["swordfish"]),
        ("log in with password swordfish", ["swordfish"]),
        ("password hunter2 please", ["hunter2"]),
        ("reset my password now", []),
        ("change the password for al", []),
        ("send the password to the owner", []),
    ],
)
def test_a_labelled_value_is_told_from_prose(text, values):
    assert [value for _, value in labelled(text, ["apiKey", "user.password"])] == values


@given(secret=st.text(min_size=4, max_size=12).map(lambda text: f"<{text}>"), around=st.text(max_size=8))
def test_no_spelling_of_a_secret_survives_scrubbing(secret, around):
    for spelling in (secret, quote(secret), json.dumps(secret)[1:-1]):
        assert spelling not in Scrubber([secret]).text(f"{around}{spelling}{around}{spelling}")
