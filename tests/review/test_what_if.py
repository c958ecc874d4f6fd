import pytest

from routebus import ParameterSpec
from routebus.handlers import planning
from routebus.review.proposal import Proposal
from routebus.review.what_if import what_if
from tests.journal import shop
from tests.journal.events import events_in
from tests.support.bus import configured

LOOK_UP = "look up the status and total of order 7"


@pytest.fixture
def attempt(local, tmp_path):
    """The changes as (kind, before, after, count), and the report."""

    async def attempt(toml=None, tools=(), removed=()):
        config = None if toml is None else configured(tmp_path, toml)
        proposal = Proposal(await local.registry.log.snapshot(), config, tools, removed)
        attempt.report = await what_if(local.history(), proposal)
        return [(change.kind, change.before, change.after, change.count) for change in attempt.report.changes]

    return attempt


@pytest.fixture
async def traffic(local):
    async with local.client() as client:
        for _ in range(5):
            await client.run(LOOK_UP)
        await client.run("cancel", only=["shop.cancel_order"], arguments={"order_id": 7})
        await client.call("sky.forecast", {"city": "Oslo"})
        (parked,) = (await client.call("shop.refund_order", {"order_id": 7, "amount": 500})).results
        await client.as_caller("bob").approve(parked.approval_id)
        await client.plan("compose a sonnet")


def rule(effect, operation, more=""):
    return f'[[policy.rules]]\nname = "new"\neffect = "{effect}"\noperation = "{operation}"\n{more}\n'


async def test_no_change_finds_nothing_and_counts_each_request_once(traffic, attempt, local):
    before = await events_in(local.reader), local.registry.version
    assert await attempt(shop.POLICY, [shop.tool("shop")]) == []
    assert attempt.report.requests == 9
    assert (await events_in(local.reader), local.registry.version) == before


async def test_policy_changes_are_grouped_with_examples(traffic, attempt):
    proposed = (
        "[policy]\nallow_mutations = true\n" + rule("deny", "shop.get_*") + rule("require_approval", "sky.*")
    )
    assert await attempt(proposed) == [
        ("newly_denied", "shop.get_order: allow", "deny by rule new", 5),
        ("newly_allowed", "shop.cancel_order: deny", "allow", 1),
        ("newly_allowed", "shop.refund_order: require_approval", "allow", 1),
        ("needs_approval", "sky.forecast: allow", "require_approval by rule new", 1),
    ]
    assert [example.request for example in attempt.report.changes[0].examples] == [LOOK_UP] * 3
    assert attempt.report.changed == 8


async def test_a_rule_on_arguments_sees_the_recorded_ones(traffic, attempt):
    assert (
        await attempt(rule("deny", "shop.refund_order", "when = { amount = { above = 900 } }") + shop.POLICY)
        == []
    )
    (change,) = await attempt(
        rule("deny", "shop.refund_order", "when = { amount = { above = 90 } }") + shop.POLICY
    )
    assert change[:2] == ("newly_denied", "shop.refund_order: require_approval")


async def test_hiding_a_route_denies_it_and_is_not_called_broken(traffic, attempt):
    changes = await attempt(rule("deny", "shop.*", "hide = true"))
    assert ("newly_denied", "shop.get_order: allow", "deny by rule new", 5) in changes
    assert attempt.report.counts["broken"] == 0


async def test_a_higher_threshold_breaks_what_it_would_no_longer_route(local, attempt):
    async with local.client("[planner]\nthreshold = 0\n") as client:
        plan = await client.plan("forecast how my herons will moult")
    assert await attempt("[planner]\nthreshold = 1\n" + shop.POLICY) == [
        ("broken", plan.calls[0].route, "no route (low_confidence)", 1)
    ]


async def test_an_example_request_reroutes(traffic, attempt):
    ((kind, before, after, _),) = await attempt(
        '[routes."sky.forecast"]\nexamples = ["compose a sonnet"]\n' + shop.POLICY
    )
    assert (kind, after) == ("rerouted", "sky.forecast") and before.startswith("no route")


async def test_a_changed_tool_breaks_plans_and_direct_calls(traffic, attempt):
    store, sky = shop.tool("shop", without=["refund_order"]), shop.tool("sky")
    for endpoint in (store.endpoint("get_order"), sky.endpoint("forecast")):
        endpoint.parameters.append(
            ParameterSpec(name="tenant", required=True, json_schema={"type": "object"})
        )
    assert await attempt(tools=[store, sky]) == [
        ("broken", "shop.get_order", "shop.get_order without tenant", 5),
        ("broken", "sky.forecast", "invalid arguments", 1),
        ("broken", "shop.refund_order", "no such route", 1),
    ]


async def test_an_endpoint_that_becomes_a_write_is_newly_denied(traffic, attempt):
    (sky := shop.tool("sky")).endpoint("forecast").read_only = False
    assert await attempt(tools=[sky]) == [("newly_denied", "sky.forecast: allow", "deny", 1)]


async def test_a_recorded_choice_stands_and_a_new_question_needs_the_model(local, attempt):
    async with local.client(shop.deciding("last")) as client:
        plan = await client.plan(LOOK_UP)
    assert plan.calls[0].route != "shop.get_order"
    assert await attempt(shop.deciding("broken", more="recall_on_empty = true") + shop.POLICY) == []
    assert ("rerouted", plan.calls[0].route, "shop.get_order", 1) in await attempt(shop.POLICY)
    assert await attempt(shop.deciding("last", more="max_options = 2") + shop.POLICY) == [
        ("needs_model", plan.calls[0].route, "?", 1)
    ]


async def test_other_ranking_code_and_redaction_are_not_blamed_on_the_change(local, attempt, monkeypatch):
    settings = '[routes."shop.get_order"]\nsensitive = ["order_id"]\n'
    async with local.client(settings) as client:
        await client.plan("look up order 7654321", only=["shop.get_order"])
        monkeypatch.setattr(planning, "RANKING_VERSION", "ranking-earlier")
        await client.plan("weather", only=["sky.forecast"])
    local.sql(
        'UPDATE audit_records SET data = replace(data, \'"endpoint":"forecast\', \'"endpoint":"air_quality\')'
    )
    assert await attempt("[planner]\nthreshold = 0\n" + settings + shop.POLICY) == []
    assert (attempt.report.requests, attempt.report.redacted) == (2, 1)


async def test_turning_a_model_analyzer_on_is_never_reported_as_no_change(local, attempt):
    async with local.client() as client:
        await client.plan(LOOK_UP)
    assert await attempt('[analyzer]\nkind = "ollama"\nmodel = "any"\n' + shop.POLICY) == [
        ("needs_model", "shop.get_order", "?", 1)
    ]
