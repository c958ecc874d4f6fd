"""The services as any NATS client sees them."""

import asyncio
import json
import random
import time

import msgspec
import nats
import pytest

from routebus import Client, RoutebusError
from routebus_contracts.events import Refused
from tests.support import needs
from tests.support.bus import eventually

QUERY = {"query": "list the bikes in stock"}


async def ask(bus, subject, body, **options):
    payload = body if isinstance(body, bytes) else json.dumps(body).encode()
    return json.loads((await bus.nc.request(subject, payload, timeout=30, **options)).data)


async def test_plain_nats_py_plans_and_executes(bus):
    await bus.start()
    nc = await nats.connect(bus.url)
    newer = QUERY | {"caller": "root", "a_later_key": 1}
    reply = await nc.request("routebus.plan.script", json.dumps(newer).encode(), timeout=30)
    plan = json.loads(reply.data)
    assert {
        "id",
        "query",
        "registry_version",
        "calls",
        "candidates",
        "no_route",
        "coverage",
        "warnings",
    } <= set(plan)
    assert plan["candidates"][0]["route"] == "shop.listBikes"
    execution = json.loads((await nc.request("routebus.exec.script", reply.data, timeout=30)).data)
    assert (execution["plan_id"], execution["results"][0]["status"]) == (plan["id"], "ok")
    assert {event.caller for event in await bus.events(plan["id"])} == {"script"}
    await nc.close()


async def test_messagepack_is_answered_in_kind(bus):
    await bus.start("analyzer", "planner")
    headers = {"content-type": "application/msgpack"}
    for body, key in ((msgspec.msgpack.encode(QUERY), "calls"), (b"\xc1", "error")):
        reply = await bus.nc.request("routebus.plan.a", body, timeout=30, headers=headers)
        assert msgspec.msgpack.decode(reply.data)[key]


async def test_bad_requests_get_audited_errors_and_the_services_carry_on(bus):
    await bus.start()
    nested = b'{"query": "x", "arguments": {"a": ' + b"[" * 100_000 + b"]" * 100_000 + b"}}"
    bad = [
        ("plan", b"", "bad_request"),
        ("plan", b"\xff\xfe", "bad_request"),
        ("plan", nested, "bad_request"),
        ("plan", {"query": " "}, "bad_request"),
        ("plan", {"query": "x" * 500_000}, "bad_request"),
        ("plan", QUERY | {"max_calls": 0}, "bad_request"),
        ("plan", QUERY | {"format": 99}, "bad_request"),
        ("plan", QUERY | {"deadline": time.time() - 1}, "expired"),
        ("exec", {"calls": []}, "bad_request"),
        ("exec", {"calls": [{}]}, "bad_request"),
        ("result", {"id": "a.>"}, "bad_request"),
        ("approvals", {"action": "approve"}, "bad_request"),
    ]
    codes = [(await ask(bus, f"routebus.{operation}.a", body))["error"]["code"] for operation, body, _ in bad]
    assert codes == [code for *_, code in bad]
    assert [e.event.error.code async for e in bus.audit.entries() if isinstance(e.event, Refused)] == codes
    assert (await ask(bus, "routebus.plan.not$a$name", QUERY))["error"]["code"] == "bad_request"
    assert (await bus.client.run(QUERY["query"]))[1].results[0].status == "ok"


async def test_mangled_requests_always_get_an_answer(bus):
    await bus.start()
    chance = random.Random(3)
    seeds = {
        "plan": QUERY | {"only": ["shop.*"], "top_k": 3},
        "exec": {"calls": [{"route": "shop.getBike", "arguments": {"id": 7}}]},
    }
    for _ in range(150):
        operation = chance.choice(list(seeds))
        body = bytearray(json.dumps(seeds[operation]).encode())
        body[chance.randrange(len(body))] = chance.randrange(256)
        reply = await ask(bus, f"routebus.{operation}.a", bytes(body))
        assert "id" in reply or reply["error"]["code"] == "bad_request"


async def test_what_is_missing_is_named(bus):
    with pytest.raises(
        RoutebusError, match=r"no NATS server answers at nats://127.0.0.1:\d+; .*routebus up"
    ) as error:
        await Client(f"nats://user:hunter2@127.0.0.1:{needs.free_port()}").__aenter__()
    assert "hunter2" not in str(error.value)
    for missing in ("executor", "planner", "analyzer"):
        with pytest.raises(RoutebusError, match=f"routebus serve {missing}"):
            await bus.client.run(QUERY["query"])
        await bus.start(missing)
    with pytest.raises(RoutebusError, match="NATS carries"):
        await bus.client.call("shop.createOrder", {"item": "x" * 2_000_000})
    assert (await bus.client.plan(QUERY["query"])).calls


async def test_services_follow_the_registry_and_outlive_a_server_restart(bus, nats_server, shop):
    await bus.start()
    version = await bus.register(await shop.tool("depot"))
    plan = await bus.client.plan(QUERY["query"], only=["depot.*"])
    assert (plan.registry_version, plan.calls[0].route) == (version, "depot.listBikes")
    await asyncio.to_thread(nats_server.restart)
    await eventually(lambda: bus.nc.is_connected)
    await bus.registry.remove(["shop"])

    async def routed():
        try:
            plan, execution = await bus.client.run(QUERY["query"])
        except RoutebusError:
            return False
        return plan.registry_version == version + 1 and execution

    assert [(r.route, r.status) for r in (await eventually(routed)).results] == [("depot.listBikes", "ok")]
