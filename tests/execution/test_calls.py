import asyncio

import msgspec
import pytest

from routebus import EvidenceRequirements
from routebus.base.errors import ConflictError, InputError, NotFoundError
from routebus_contracts.events import Checked, Finished, Planned, Refused
from tests.support.http import Reply
from tests.support.shop import BIKE

WRITES = "[policy]\nallow_mutations = true\n"
HIDDEN = """
[[policy.rules]]
name = "interns"
effect = "deny"
operation = "shop.getBike"
caller = "intern"
hide = true
"""


def outcome(execution):
    return [(result.status, result.error and result.error.code) for result in execution.results]


async def test_a_request_is_planned_run_projected_and_audited(world):
    client = await world.start()
    plan, execution = await client.run("get the price of the bike with id 7")
    assert (execution.plan_id, execution.results[0].data) == (plan.id, {"id": 7, "price": 900})
    planned, checked, finished = await world.events(plan.id)
    assert [type(event) for event in (planned, checked, finished)] == [Planned, Checked, Finished]
    assert (planned.plan, checked.arguments, finished.status) == (plan, {"id": 7}, "ok")
    assert finished.returned_bytes < finished.response_bytes
    assert planned.policy_version == checked.policy_version == finished.policy_version != ""


async def test_nothing_is_sent_for_a_call_that_fails_a_check(world, shop):
    client = await world.start()
    refusals = [
        (client.call("shop.getBikes"), "not_sent", "unknown_route"),
        (client.call("shop.getBike"), "not_sent", "invalid_arguments"),
        (client.call("shop.getBike", {"id": "7"}), "not_sent", "invalid_arguments"),
        (client.call("shop.getBike", {"id": 7, "extra": 1}), "not_sent", "invalid_arguments"),
        (client.call("shop.getBike", {"id": 7}, fields=["cost"]), "not_sent", "unknown_field"),
        (client.call("shop.createOrder", {}), "not_sent", "invalid_arguments"),
        (client.call("shop.createOrder", {"item": "bell"}), "denied", "policy_denied"),
    ]
    for call, status, code in refusals:
        execution = await call
        assert outcome(execution) == [(status, code)]
        assert (await world.events(execution.id))[-1].error.code == code
    assert shop.requests == []


async def test_a_plan_is_not_trusted(world, shop):
    client = await world.start()
    plan = await client.plan("get the bike with id 7")
    forged = plan.model_copy(deep=True, update={"id": "forged"})
    forged.calls[0].required_evidence = EvidenceRequirements(license=True)
    assert outcome(await client.execute(forged)) == [("not_sent", "missing_evidence")]
    await world.reword("listBikes")
    assert outcome(await client.execute(plan, idempotency_key="sibling changed")) == [("ok", None)]
    await world.reword("getBike")
    assert outcome(await client.execute(plan)) == [("not_sent", "stale")]
    assert len(shop.requests) == 1


async def test_a_key_repeats_no_write(world, shop):
    client = await world.start(WRITES)
    calls = [client.call("shop.createOrder", {"item": "bell"}, idempotency_key="k") for _ in range(8)]
    first, *others = await asyncio.gather(*calls)
    assert first.results[0].data == {"ordered": "bell"} and others == [first] * 7
    client = await world.start(WRITES)
    assert await client.call("shop.createOrder", {"item": "bell"}, idempotency_key="k") == first
    assert await client.result(first.id) == first
    with pytest.raises(ConflictError, match="another call"):
        await client.call("shop.createOrder", {"item": "lamp"}, idempotency_key="k")
    assert shop.orders == [{"item": "bell"}]
    assert [event.error.code for event in await world.events() if isinstance(event, Refused)] == ["conflict"]


async def test_keys_and_results_belong_to_their_caller(world, shop):
    client = await world.start(WRITES)
    mine = await client.as_caller("a").call("shop.createOrder", {"item": "bell"}, idempotency_key="k")
    theirs = await client.as_caller("b").call("shop.createOrder", {"item": "lamp"}, idempotency_key="k")
    assert mine.id != theirs.id and len(shop.orders) == 2
    with pytest.raises(NotFoundError):
        await client.as_caller("b").result(mine.id)


async def test_executing_a_plan_twice_writes_once(world, shop):
    client = await world.start(WRITES)
    plan = await client.plan("create an order", arguments={"item": "bell"})
    assert await client.execute(plan) == await client.execute(plan)
    assert shop.orders == [{"item": "bell"}]


async def test_running_a_request_again_with_its_key_writes_once(world, shop):
    client = await world.start(WRITES)
    runs = [
        await client.run("create an order", arguments={"item": "bell"}, idempotency_key="k") for _ in range(2)
    ]
    assert runs[0][1] == runs[1][1] and shop.orders == [{"item": "bell"}]


async def test_an_upstream_error_keeps_its_status_and_stops_later_writes(world, shop):
    client = await world.start(WRITES)
    shop.reply(Reply(404, json={"why": "sold"}), path="/bikes/7")
    plan = await client.plan("get the bike with id 7")
    plan.calls += (await client.plan("create an order", arguments={"item": "bell"})).calls
    read, write = (await client.execute(plan)).results
    assert (read.status, read.error.status, read.error.body) == ("failed", 404, {"why": "sold"})
    assert (write.status, write.error.code, shop.orders) == ("not_sent", "earlier_call_failed", [])


@pytest.mark.parametrize(("text", "status"), [("", "ok"), ("[executor]\nstrict = true", "failed")])
async def test_a_response_that_strays_from_its_schema(world, shop, text, status):
    shop.reply(Reply(json=BIKE | {"price": "ask"}), path="/bikes/7")
    (result,) = (await (await world.start(text)).call("shop.getBike", {"id": 7})).results
    assert result.status == status
    assert "price" in (result.warnings[0] if status == "ok" else result.error.message)


async def test_a_lost_answer_is_unknown_until_it_is_settled(world, shop):
    client = await world.start(WRITES)
    shop.reply(Reply(drop=True), path="/orders")
    execution = await client.call("shop.createOrder", {"item": "bell", "card": "4111-1111"})
    assert execution.results[0].status == "unknown"
    (call,) = await client.unknown_calls()
    assert call.arguments["item"] == "bell" and "4111" not in call.model_dump_json()
    await client.as_caller("ops").settle(call.id, "ok", note="it is in the ledger")
    with pytest.raises(ConflictError, match="already settled as ok"):
        await client.settle(call.id, "failed")
    assert await client.unknown_calls() == []
    assert (await client.result(execution.id)).results[0].status == "ok"
    assert (await world.events(execution.id))[-1].settled_by == "ops"
    assert len(shop.orders) == 1
    assert b"4111" not in msgspec.json.encode(await world.events())


async def test_a_hidden_route_looks_absent_but_its_rule_is_audited(world):
    client = await world.start(HIDDEN)
    intern = client.as_caller("intern")
    assert (await client.plan("get the bike with id 7")).calls[0].route == "shop.getBike"
    for answer in (
        await intern.plan("get the bike with id 7"),
        await intern.tools(),
        await intern.call("shop.getBik"),
    ):
        assert "getBike" not in answer.model_dump_json()
    execution = await intern.call("shop.getBike", {"id": 7})
    assert outcome(execution) == [("not_sent", "unknown_route")]
    assert (await world.events(execution.id))[-1].rule == "interns"
    with pytest.raises(NotFoundError):
        await intern.explain("shop.getBike")


async def test_configuration_can_reclassify_a_post_as_a_read(world, shop):
    assert (await (await world.start()).explain("shop.searchManuals")).effect == "deny"
    client = await world.start('[routes."shop.search*"]\nread_only = true')
    assert (await client.explain("shop.searchManuals")).effect == "allow"
    assert outcome(await client.call("shop.searchManuals")) == [("ok", None)]


async def test_run_plans_only_onto_tools_within_reach(world, shop):
    client = await world.start("allowed_hosts = []")
    assert (await client.plan("list the bikes in stock")).calls
    plan, execution = await client.run("list the bikes in stock")
    assert plan.no_route and execution is None
    assert (await client.call("shop.listBikes")).results[0].status == "not_sent"
    assert shop.requests == []


@pytest.mark.parametrize("value", [float("nan"), b"bytes", {1: 2}, {1}])
async def test_arguments_must_be_json(world, value):
    client = await world.start()
    for asking in (
        client.call("shop.getBike", {"id": value}),
        client.plan("get bike", arguments={"id": value}),
    ):
        with pytest.raises(InputError):
            await asking
