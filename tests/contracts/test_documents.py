"""contracts/asyncapi.yaml and contracts/schemas/, against the types and against real traffic."""

import json
import re
from typing import get_args

import jsonschema_rs
import msgspec
import pytest
import yaml

from routebus.registry.sync import sync_tools
from routebus.store.connection import settle
from routebus_contracts import codec, subjects
from scripts import generate_contracts
from tests.support import needs
from tests.support.access import DECISIONS, QUERY, SHOP
from tests.support.bus import CORE, Bus, configured, eventually
from tests.support.http import Reply

FOLDER = needs.ROOT / "contracts"


@pytest.fixture(scope="module")
def document():
    return yaml.safe_load((FOLDER / "asyncapi.yaml").read_text())


def validator(name):
    schema = json.loads((FOLDER / f"schemas/{name}.json").read_text())
    return jsonschema_rs.validator_for(closed(schema), validate_formats=True)


def closed(schema):
    """The published schemas admit a later release's keys; this release must send none that they lack."""
    for each in (schema, *schema.get("definitions", {}).values()):
        if "properties" in each:
            each["additionalProperties"] = False
    return schema


def test_the_files_are_what_the_types_give():
    found = [FOLDER / "asyncapi.yaml", *FOLDER.glob("schemas/*")]
    committed = {path.relative_to(FOLDER).as_posix(): path.read_text(encoding="utf-8") for path in found}
    wanted = generate_contracts.files()
    stale = sorted(path for path in committed | wanted if committed.get(path) != wanted.get(path))
    assert not stale, "run `python scripts/generate_contracts.py`"


def test_the_document_is_asyncapi_3(document, node_example):
    official = node_example / "node_modules/@asyncapi/specs/schemas/3.0.0-without-$id.json"
    check = jsonschema_rs.validator_for(json.loads(official.read_text()))
    check.validate(document)
    assert not check.is_valid(document | {"operations": {"plan": {"action": "publish"}}})
    for reference in re.findall(r'"\$ref": "#/(.*?)"', json.dumps(document)):
        target = document
        for key in reference.split("/"):
            target = target[key]


def test_every_operation_is_described_and_documented(document):
    page = (needs.ROOT / "docs/reference/messages.md").read_text()
    for operation in get_args(subjects.Operation):
        assert document["channels"][operation]["address"] == f"routebus.{operation}.{{caller}}"
        assert f"| `{operation}` |" in page


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("PlanRequest", {}),
        ("PlanRequest", {"query": ""}),
        ("PlanRequest", {"query": "x", "top_k": 101}),
        ("PlanRequest", {"query": "x", "only": "shop.*"}),
        ("ExecutionRequest", {"calls": []}),
        ("ResultRequest", {"id": "a.b"}),
        ("ApprovalsRequest", {"action": "grant"}),
    ],
)
def test_the_schemas_refuse_what_the_services_refuse(name, body):
    assert not validator(name).is_valid(body)
    with pytest.raises(codec.CodecError):
        codec.decode(json.dumps(body).encode(), generate_contracts.MESSAGES[name])


async def test_real_traffic_fits_its_channel(document, nats_server, shop, tmp_path):
    config, heard = configured(tmp_path, SHOP + DECISIONS), []

    async def hear(message):
        heard.append(message)

    async with Bus(nats_server.url, config) as bus:
        await bus.nc.subscribe(">", cb=hear)
        await settle(bus.nc)
        await sync_tools(bus.registry, config)
        await bus.start(*CORE, "decision-worker")
        await use_every_channel(bus, shop)
        await eventually(lambda: any(message.subject == subjects.DEAD for message in heard))
        events = [entry.event async for entry in bus.audit.entries()]

    patterns = {
        name: re.sub(r"{\w+}", "[^.]+", channel["address"].replace(".", r"\."))
        for name, channel in document["channels"].items()
        if channel["address"]
    }
    checks = {name: validator(name) for name in generate_contracts.MESSAGES}
    replies_to, seen = {}, set()
    for message in heard:
        if message.subject.startswith(f"{subjects.DECIDED}.alive.") or message.data == b"unreadable":
            continue
        named = (name for name, pattern in patterns.items() if re.fullmatch(pattern, message.subject))
        if channel := next(named, None) or replies_to.get(message.subject):
            if "reply" in document["operations"].get(channel, {}):
                replies_to[message.reply] = f"{channel}Reply"
            offered = document["channels"][channel]["messages"]
            if message.data:
                body = json.loads(message.data)
                assert any(checks[name].is_valid(body) for name in offered), (channel, body)
            else:
                assert "Empty" in offered
            seen.add(channel)
    assert seen == set(document["channels"])

    check = validator("Event")
    for event in events:
        check.validate(json.loads(codec.encode(event)))
    assert len({type(event) for event in events}) == 8  # all but a shadow's


async def use_every_channel(bus, shop):
    client = bus.client
    plan, _ = await client.run(QUERY)
    await client.feedback(plan.id, correct=True)
    await client.plan("get bike 7", search=True)
    await client.plan("zebra xylophone")
    await client.tools(schemas=True)
    await client.explain("shop.deleteBike", {"id": 7})
    await client.call("shop.deleteBike", {"id": 7})
    shop.reply(Reply(drop=True), path="/orders")
    parked = await client.call("shop.createOrder", {"item": "tea"})
    (approval,) = await client.approvals()
    await client.approve(approval.id)
    await client.result(parked.id)
    assert len(await client.unknown_calls()) == 1
    for operation in get_args(subjects.Operation):
        assert b'"error"' in (await bus.nc.request(f"routebus.{operation}.x", b"unreadable", 30)).data
    await bus.nc.request(subjects.PING, timeout=30)
    await bus.nc.publish(subjects.WORK, b"unreadable")


async def test_messagepack_carries_the_same_messages(nats_server, shop):
    async with Bus(nats_server.url) as bus:
        await bus.register(await shop.tool())
        await bus.start("analyzer", "planner")
        body, headers = msgspec.msgpack.encode({"query": QUERY}), {"Content-Type": codec.MSGPACK}
        reply = await bus.nc.request("routebus.plan.x", body, 30, headers=headers)
    validator("ExecutionPlan").validate(plan := msgspec.msgpack.decode(reply.data))
    assert plan["calls"][0]["endpoint"] == "listBikes"
