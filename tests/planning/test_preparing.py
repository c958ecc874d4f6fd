"""What is worked out ahead of a plan, or kept from an earlier one, changes no plan."""

import threading
from concurrent.futures import ThreadPoolExecutor

from routebus import SchemaPlanner
from routebus.arguments import form
from routebus.base.cached import cached_property
from routebus.planning import preparing
from routebus.ranking.index import Index
from tests.planning.catalog import endpoint, registry, routes, tools

REQUESTS = ("weather forecast for Oslo", "reviews of movie 5", "send an email to ana@example.org")


def plans(planner):
    return [planner.plan(query).model_dump() | {"id": ""} for query in REQUESTS]


def test_a_catalog_too_large_to_prepare_gives_the_same_plans(monkeypatch):
    prepared = plans(SchemaPlanner(registry()))
    monkeypatch.setattr(preparing, "MOST_PREPARED", 0)
    assert plans(SchemaPlanner(registry())) == prepared and any(plan["calls"] for plan in prepared)


def test_a_planner_that_has_seen_a_tool_change_plans_as_a_new_one_does():
    planner = SchemaPlanner(known := registry())
    plans(planner)
    for tool in tools():
        tool.endpoints = [*tool.endpoints[1:], endpoint("tides", "Tide table of a harbour", ["harbour"])]
        known.register(tool, replace=True)
        assert plans(planner) == plans(SchemaPlanner(known))
        assert routes(planner.plan("tide table of harbour Bergen"))[0].endswith(".tides")


def test_every_route_is_prepared_whole():
    steps = list(preparing.prepare(index := Index(registry().snapshot(None))))
    resources = [each for family in index.families.values() for each in family.resources.values()]
    assert len(resources) == len(steps) == len(index.ids)
    assert all(vars(each).keys() >= set(preparing._FACTS) for each in resources)


def test_threads_that_race_to_work_out_a_fact_get_the_same_object(monkeypatch):
    both = threading.Barrier(2)

    def make(_):
        both.wait(30)
        return object()

    monkeypatch.setattr(form, "Form", make)
    route, lazy = (
        next(registry().snapshot(None).routes()),
        type("Lazy", (), {"make": cached_property(make)})(),
    )
    with ThreadPoolExecutor(2) as pool:
        assert len(set(pool.map(form.form_of, [route] * 2))) == 1
        assert len(set(pool.map(lambda _: lazy.make, range(2)))) == 1
