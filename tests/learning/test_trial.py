"""What is made of labels, and when it counts as a gain."""

import asyncio
import random

import pytest

from routebus import DecisionPolicy, EmbeddingDecisionBackend, InMemoryRegistry, SchemaPlanner
from routebus.catalog.lessons import NO_LESSONS, Example, Lessons
from routebus.catalog.snapshot import Snapshot
from routebus.config.planning import PlanningSettings
from routebus.review.learning.evidence import Label
from routebus.review.learning.examples import PER_CALLER, PER_ROUTE, gist, merged, settle
from routebus.review.learning.trial import learn
from routebus.sources.load import load_tools
from tests.learning import office
from tests.learning.office import FUTURE, OFF_TOPIC, PAST, bench, labels, routed

SNAPSHOT = Snapshot.of([office.tool()])


def learned(given, snapshot=SNAPSHOT):
    return learn(snapshot, PlanningSettings(), given)


def right(lessons):
    planner = bench(lessons)
    return sum(routed(planner.plan(query)) == route for query, route in FUTURE)


def test_new_wordings_gain_while_other_routes_and_refusals_stay():
    lessons, report = learned(labels())
    assert report.objection is None
    assert report.measured.top1.before < 35 and report.measured.top1.after > 70
    assert right(NO_LESSONS) <= 4 and right(lessons) >= 14
    planner = bench(lessons)
    assert routed(planner.plan("get the garage permit of an employee")) == "office.getParking"
    assert routed(planner.plan("the remaining vacation of an employee")) == "office.getLeave"
    assert [routed(planner.plan(query)) for query in OFF_TOPIC[:3]] == [None] * 3


def test_a_fifth_of_wrong_labels_leaves_most_of_the_gain():
    chance, routes = random.Random(1), [route.id for route in SNAPSHOT.routes()]
    noisy = [
        (query, chance.choice([r for r in routes if r != route]) if at % 5 == 0 else route)
        for at, (query, route) in enumerate(PAST)
    ]
    lessons, report = learned(labels(noisy))
    planner = bench(lessons)
    assert report.objection is None
    assert sum(planner.plan(query).candidates[0].route == route for query, route in FUTURE) >= 13


def test_a_request_that_keeps_coming_is_learned_by_itself():
    lessons, report = learned(labels([("what is for lunch", "office.getMenu")] * 4))
    assert report.objection is None
    assert routed(bench(lessons).plan("what is for lunch")) == "office.getMenu"


@pytest.mark.parametrize("seed", range(3))
def test_random_labels_are_no_gain(seed):
    chance, routes = random.Random(seed), [route.id for route in SNAPSHOT.routes()]
    assert learned(labels([(query, chance.choice(routes)) for query, _ in PAST]))[1].objection


def test_the_same_evidence_is_not_learned_twice_and_expired_evidence_is_kept():
    lessons, _ = learned(labels(PAST[:60]))
    taught = Snapshot(2, SNAPSHOT.entries, lessons)
    assert learned(labels(PAST[:60]), taught)[1].objection == "there is no new evidence"
    more, report = learned(labels(PAST[60:]), taught)
    assert (report.new, more.size) == (20, 80)


def test_a_later_correction_moves_an_example():
    known = {"a.old": [Example("open the gate", "ann"), Example("other", "ann")]}
    found = merged(known, settle([Label("Open the gate!", ("a.new",), "feedback", "ann")]))
    assert found == {"a.new": [Example("Open the gate!", "ann")], "a.old": [Example("other", "ann")]}


def test_a_caller_has_one_vote_on_a_wording_and_a_share_of_a_route():
    flood = labels([(f"open gate {number}", "a.wrong") for number in range(500)], "mallory")
    honest = [Label("open gate 1", ("a.right",), "search", caller) for caller in ("ann", "bob")]
    assert list(merged({}, settle([*honest, *flood]))) == ["a.right"]

    def varied(caller):
        chance = random.Random(caller)
        return labels([("".join(chance.choices("abcdefgh", k=9)), "a.b") for _ in range(200)], caller)

    callers = [e.caller for e in merged({}, settle([*varied("ann")[:5], *varied("mallory")]))["a.b"]]
    assert (callers.count("ann"), callers.count("mallory")) == (5, PER_CALLER)
    many = [label for caller in "abcdefgh" for label in varied(caller)]
    assert len(merged({}, settle(many))["a.b"]) == PER_ROUTE


@pytest.mark.parametrize(
    ("query", "value"),
    [
        ("mail the report to ann@example.com", "ann@"),
        ('rename it to "Project Falcon"', "Falcon"),
        ("pay invoice 77123", "77123"),
        ("fetch https://intranet.example.com/x?k=1", "intranet"),
        ("sign in with ghp_a1B2c3D4e5F6g7H8", "ghp_"),
    ],
)
def test_an_example_keeps_no_value(query, value):
    assert gist(query).startswith(query.split()[0]) and value not in gist(query)


def test_only_quotes_around_a_whole_request_are_no_value():
    assert gist('"open the cafe\u0301"') == "open the caf\u00e9"
    assert gist('"Falcon" is now called "Osprey"') == "is now called"


def test_a_long_request_without_spaces_is_kept():
    assert gist(query := "请告诉我明天的天气" * 5) == query


def test_one_example_among_many_is_still_recognised():
    examples = merged({}, settle(labels()))
    examples["office.getDesk"].append(Example("whereabouts of my swivel throne"))
    assert (
        routed(bench(Lessons(examples=examples)).plan("Whereabouts of my swivel throne?")) == "office.getDesk"
    )


async def test_examples_only_rank(shop):
    snapshot = Snapshot.of((await load_tools(str(shop.file), name="shop")).tools)
    query = "list the bikes in stock from Gothenburg"
    taught = {
        "shop.deleteBike": [Example("show bike"), Example("get bike")],
        "shop.listBikes": [Example(query)],
        "shop.getBike": [Example("inspect my ride")],
    }
    before, after = bench(NO_LESSONS, snapshot), bench(Lessons(examples=taught), snapshot)
    assert routed(after.plan("show bike 7")) == "shop.getBike"
    plan = after.plan("inspect my ride")
    assert (routed(plan), plan.calls[0].arguments, plan.executable) == ("shop.getBike", {}, False)
    held = [each.plan(query) for each in (before, after)]
    assert held[0].unplaced == held[1].unplaced != [] and not held[1].executable
    assert routed(after.plan("inspect my ride", hidden=["shop.getBike"])) != "shop.getBike"


def test_the_embedding_backend_gains_without_seeing_an_example():
    seen = []

    def embed(texts):
        seen.extend(texts)
        return [[1, 0], *([1, 1 if "getLeave" in text else 1.2] for text in texts[1:])]

    registry = InMemoryRegistry()
    registry.register(office.tool())
    planner = SchemaPlanner(
        registry,
        decision_backend=EmbeddingDecisionBackend(embed),
        decision_policy=DecisionPolicy(enabled=True, endpoint_selection=True),
    )
    assert routed(planner.plan("look into employee lunch")) == "office.getLeave"
    asyncio.run(registry.log.teach(learned(labels())[0], 1))
    plan = planner.plan("look into employee lunch")
    assert (routed(plan), plan.calls[0].explanation.candidate_selection) == (
        "office.getMenu",
        "decision_backend",
    )
    assert "overview" not in " ".join(seen)
