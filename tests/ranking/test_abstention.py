import pytest

from routebus import PlanRequest
from tests.ranking.household import planner, routed

OFF_TOPIC = ["write me a poem about autumn", "who won the world cup in 1998?", "book a table for two tonight"]


@pytest.mark.parametrize("query", OFF_TOPIC)
def test_an_off_topic_request_is_turned_away_by_a_large_catalog_and_a_small_one(devtools, query):
    for plan in (devtools.plan(query), planner().plan(query)):
        assert plan.calls == []
        assert plan.no_route in ("low_confidence", "no_candidates")


def test_a_plan_that_abstains_lists_its_candidates_and_says_why(devtools):
    plan = devtools.plan("write me a poem about autumn")
    assert plan.no_route == "low_confidence"
    assert plan.candidates
    assert any("below the threshold 0.35" in warning for warning in plan.warnings)


def test_an_operation_that_the_domain_lacks_is_turned_away():
    assert routed(planner().plan("get the weather forecast")) == "sky.get_forecast"
    assert planner().plan("delete the weather forecast").no_route == "low_confidence"


def test_confidence_means_about_the_same_on_two_endpoints_and_on_five_hundred(devtools):
    query = "What time is it in Tokyo?"
    alone, among_many = planner([devtools.registry.get("time")]).plan(query), devtools.plan(query)
    assert min(alone.confidence, among_many.confidence) > 0.5
    assert alone.confidence == pytest.approx(among_many.confidence, abs=0.2)


def test_the_threshold_is_the_least_confidence_that_gets_a_route():
    query = "track my purchase"
    sure = planner().plan(query).confidence
    assert routed(planner(threshold=sure).plan(query)) == "post.get_shipment"
    assert planner(threshold=sure + 0.0001).plan(query).no_route == "low_confidence"


def test_a_request_narrowed_to_one_route_is_not_turned_away():
    plan = planner(threshold=1).plan(PlanRequest(query=OFF_TOPIC[0], only=["sky.*"]))
    assert routed(plan) == "sky.get_forecast"
