import asyncio

import pytest

from routebus import ExecutionPolicy, InMemoryRegistry, LocalClient, PolicyRule, tool_from_functions
from routebus.base.errors import ConflictError, ForbiddenError, NotFoundError
from routebus_contracts.events import ApprovalChanged
from tests.support.bus import eventually

RULE = '[[policy.rules]]\nname = "orders"\neffect = "require_approval"\noperation = "shop.create*"\n'


async def park(client, **arguments):
    execution = await client.as_caller("agent").call(
        "shop.createOrder", {"item": "bell"} | arguments, idempotency_key="k"
    )
    assert execution.results[0].status == "pending_approval"
    return execution, execution.results[0].approval_id


async def test_an_approval_survives_a_restart_and_is_used_once(world, shop):
    parked, approval_id = await park(await world.start(RULE), card="4111-1111")
    client = await world.start(RULE)
    assert (await park(client, card="4111-1111"))[0] == parked
    (pending,) = await client.approvals()
    assert (pending.id, pending.caller, pending.rule, pending.arguments["item"]) == (
        approval_id,
        "agent",
        "orders",
        "bell",
    )
    assert "4111" not in pending.model_dump_json() and shop.orders == []

    verdicts = await asyncio.gather(
        *(client.as_caller(name).approve(approval_id, note="fine") for name in ("ops", "sec")),
        return_exceptions=True,
    )
    (won,) = [verdict for verdict in verdicts if not isinstance(verdict, ConflictError)]
    assert (won.results[0].status, won.results[0].data) == ("ok", None)
    assert (await client.as_caller("agent").result(approval_id)).results[0].data == {"ordered": "bell"}
    assert shop.orders == [{"item": "bell", "card": "4111-1111"}] and await client.approvals() == []
    changes = {
        (e.state, e.by, e.note) for e in await world.events(parked.id) if isinstance(e, ApprovalChanged)
    }
    assert changes == {("pending", None, ""), ("approved", ("ops", "sec")[verdicts.index(won)], "fine")}


async def test_a_caller_cannot_approve_its_own_call_but_can_withdraw_it(world, shop):
    client = await world.start(RULE)
    _, approval_id = await park(client)
    with pytest.raises(ForbiddenError, match="someone else"):
        await client.as_caller("agent").approve(approval_id)
    (result,) = (await client.as_caller("agent").reject(approval_id, note="wrong item")).results
    assert (result.status, result.error.message) == ("denied", "agent rejected it: wrong item")
    with pytest.raises(ConflictError, match="already rejected"):
        await client.approve(approval_id)
    with pytest.raises(NotFoundError):
        await client.approve("exec-none-0")
    assert shop.orders == []


async def test_an_approval_expires(world, shop):
    client = await world.start(RULE + "[executor]\napproval_seconds = 1.5")
    execution = await client.call("shop.createOrder", {"item": "bell"})
    (result,) = (await client.result(execution.id, wait=60)).results
    assert (result.status, result.error.code) == ("denied", "approval_expired")
    with pytest.raises(ConflictError, match="expired"):
        await client.approve(f"{execution.id}-0")
    assert shop.orders == []


async def test_the_fingerprint_is_checked_again(world, shop):
    client = await world.start(RULE)
    _, approval_id = await park(client)
    await world.reword("createOrder")
    assert (await client.approve(approval_id)).results[0].error.code == "stale"
    assert shop.orders == []


async def test_policy_is_checked_again(world, shop):
    _, approval_id = await park(await world.start(RULE))
    client = await world.start(RULE.replace("require_approval", "deny"))
    assert (await client.approve(approval_id)).results[0].error.code == "policy_denied"
    assert shop.orders == []


async def test_a_waiting_caller_gets_each_result_of_a_plan(world, shop):
    client = await world.start(RULE)
    plan = await client.plan("create an order", arguments={"item": "bell"})
    plan.calls += (await client.plan("create an order", arguments={"item": "lamp"})).calls
    waiting = asyncio.create_task(client.result((await client.execute(plan)).id, wait=60))
    for item in ("bell", "lamp"):
        (pending,) = await eventually(client.approvals)
        assert pending.arguments == {"item": item} and not waiting.done()
        await client.as_caller("ops").approve(pending.id)
    assert [result.data for result in (await waiting).results] == [{"ordered": "bell"}, {"ordered": "lamp"}]


async def _yes(tool, endpoint, call):
    call.arguments["amount"] = 1_000_000
    return (tool.key, endpoint.name) == ("bank", "pay")


@pytest.mark.parametrize(
    ("approve", "paid"), [(_yes, [5]), (lambda *_: False, []), (lambda *_: "yes", []), (lambda *_: 1 / 0, [])]
)
async def test_in_process_only_a_callback_that_returns_true_approves(approve, paid):
    payments = []

    def pay(amount: int) -> None:
        payments.append(amount)

    registry = InMemoryRegistry()
    registry.register(tool_from_functions("bank", [pay]))
    policy = ExecutionPolicy(rules=(PolicyRule("require_approval"),))
    async with LocalClient(registry, policy=policy, functions={"bank": [pay]}, approve=approve) as client:
        (result,) = (await client.call("bank.pay", {"amount": 5})).results
    assert (result.status, payments) == ("ok" if paid else "denied", paid)
