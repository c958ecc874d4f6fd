"""`SchemaPlanner` itself: its arguments, its registry and the objects that it is given."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from routebus import (
    DecisionOption,
    DecisionPolicy,
    InMemoryRegistry,
    KeywordAnalyzer,
    ModelAnalysisError,
    PlanningError,
    PlanRequest,
    QueryIntent,
    RoutebusError,
    SchemaPlanner,
    SemanticFieldRequirement,
    ToolSpec,
)
from tests.planning.catalog import endpoint, measure, registry, routes, warned
from tests.planning.drivers import Script, breaks, picks, selecting

FORECAST, ALERTS = "weather.get_forecast", "weather.get_alerts"


def deciding(answer, tools=None, **policy):
    backend = Script()
    backend.play(answer)
    policy = DecisionPolicy(enabled=True, **policy)
    return SchemaPlanner(registry(tools), decision_backend=backend, decision_policy=policy), backend


class Advises:
    def __init__(self, **intent):
        self.intent = intent

    def analyze(self, request, registry):
        return QueryIntent(**self.intent)


@pytest.mark.parametrize("asynchronous", [False, True])
def test_an_additional_predicate_narrows_one_plan_and_the_planners_own_still_applies(asynchronous):
    planner = SchemaPlanner(registry(), availability_predicate=lambda _, e: e.name != "get_forecast")

    def plan(predicate):
        if asynchronous:
            return asyncio.run(
                planner.aplan_with_additional_availability("weather forecast alerts", predicate)
            )
        return planner.plan_with_additional_availability("weather forecast alerts", predicate)

    assert [candidate.route for candidate in plan(lambda tool, _: tool.name == "weather").candidates] == [
        ALERTS
    ]
    assert plan(lambda _, endpoint: endpoint.name == "get_forecast").calls == []
    assert routes(planner.plan("weather forecast alerts")) == [ALERTS]


def test_an_empty_registry_and_a_policy_without_a_backend_are_errors():
    with pytest.raises(PlanningError, match="empty"):
        SchemaPlanner(InMemoryRegistry()).plan("anything")
    with pytest.raises(PlanningError, match="decision_backend"):
        SchemaPlanner(registry(), decision_policy=DecisionPolicy(enabled=True))


def test_the_planner_follows_the_registry():
    planner = SchemaPlanner(tools := registry())
    assert planner.plan("water the garden").calls == []
    tools.register(ToolSpec(name="garden", endpoints=[endpoint("water", "Water the garden")]))
    plan = planner.plan("water the garden")
    assert (routes(plan), plan.registry_version) == (["garden.water"], tools.version)
    tools.unregister("garden")
    assert planner.plan("water the garden").calls == []


def test_any_object_with_the_protocol_serves_as_a_registry():
    class Own:
        version, tools = 4, registry().tools

    plan = SchemaPlanner(Own()).plan("weather forecast")
    assert (routes(plan), plan.registry_version) == ([FORECAST], 4)


def test_altering_a_plan_changes_neither_the_request_nor_the_next_plan():
    planner = SchemaPlanner(registry())
    request = PlanRequest(query="weather forecast", arguments={"city": ["Oslo"]})
    [before], [call] = (planner.plan(request).model_copy(deep=deep).calls for deep in (True, False))
    call.arguments["city"].append("Lima")
    call.fields.clear()
    call.evidence.license = call.required_evidence.license = True
    call.explanation.field_selection.clear()
    assert planner.plan(request).calls == [before]


def test_threads_may_share_a_planner():
    planner, queries = SchemaPlanner(registry()), ["humidity in Oslo", "band gap", "list my inbox"] * 30
    with ThreadPoolExecutor(4) as pool:
        found = [plan.calls for plan in pool.map(planner.plan, queries)]
    assert found == [planner.plan(query).calls for query in queries]


@pytest.mark.parametrize("value", [float("nan"), object(), {1: 2}])
def test_arguments_that_are_not_json_are_refused(value):
    with pytest.raises(RoutebusError, match="arguments"):
        SchemaPlanner(registry()).plan(PlanRequest(query="weather", arguments={"city": value}))


@pytest.mark.parametrize(
    "wrong",
    [
        {"concepts": "humidity"},
        {"concepts": [1]},
        {"concepts": ["x" * 501]},
        {"preferred_tools": ["weather"] * 101},
        {"field_evidence": {f"field{n}": {} for n in range(101)}},
        {"arguments": ["Oslo"]},
    ],
)
def test_a_request_of_the_wrong_shape_or_size_names_its_key(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        PlanRequest(query="weather", **wrong)


def test_an_alias_binds_an_argument():
    spec = endpoint("get_forecast", "Get the forecast", ["city"])
    spec.parameters[0].aliases = ["town"]
    planner = SchemaPlanner(registry([ToolSpec(name="weather", endpoints=[spec])]))
    assert planner.plan(PlanRequest(query="forecast", arguments={"town": "Oslo"})).calls[0].arguments == {
        "city": "Oslo"
    }


def test_a_qualified_need_displaces_its_twin():
    fields = [
        measure("band_gap", qualifiers={"method": method}).model_copy(update={"name": f"gap_{number}"})
        for number, method in enumerate(("PBE", "HSE06"))
    ]
    planner = SchemaPlanner(
        registry([ToolSpec(name="m", endpoints=[endpoint("get", "Band gap", fields=fields)])])
    )
    plan = planner.plan("band gap with HSE06")
    assert plan.calls[0].fields == ["gap_1"]
    assert plan.coverage.required == [
        SemanticFieldRequirement(semantic_id="band_gap", qualifiers=["method=HSE06"])
    ]


def test_a_source_with_the_evidence_stands_in_for_one_without():
    def source(name, description, **facts):
        return ToolSpec(
            name=name, endpoints=[endpoint("get", description, fields=[measure("density", **facts)])]
        )

    planner = SchemaPlanner(registry([source("a", "Crystal density"), source("b", "Density", license="MIT")]))
    assert routes(planner.plan("crystal density")) == ["a.get"]
    assert routes(planner.plan(PlanRequest(query="crystal density", evidence={"license": True}))) == ["b.get"]


def test_the_keyword_analyzer_invents_no_value_and_no_tool():
    intent = KeywordAnalyzer().analyze(PlanRequest(query="weather.get_forecast city=Oslo"), registry())
    assert (intent.arguments, intent.preferred_tools, intent.preferred_endpoints) == ({}, [], [])


def test_an_analyzers_advice_is_checked_against_the_registry():
    analyzer = Advises(preferred_endpoints=["shell.run"], arguments={"city": 7, "command": "ls"})
    plan = SchemaPlanner(registry(), analyzer).plan("weather forecast")
    assert (routes(plan), plan.calls[0].arguments) == ([FORECAST], {})
    assert warned(plan, "city", "command")


def test_an_analyzer_cannot_drop_the_callers_evidence():
    plan = SchemaPlanner(registry(), Advises()).plan(PlanRequest(query="density", evidence={"license": True}))
    assert plan.no_route == "missing_evidence"


def test_an_analyzer_that_returns_something_else_is_an_error():
    with pytest.raises(ModelAnalysisError, match="QueryIntent"):
        SchemaPlanner(registry(), Advises(concepts=5)).plan("weather")


def test_the_error_fallback_keeps_the_cause_and_a_warning_does_not_quote_it():
    with pytest.raises(PlanningError) as caught:
        deciding(breaks, endpoint_selection=True, fallback="error")[0].plan("weather")
    assert str(caught.value.__cause__) == "the provider is down"
    plan = deciding(breaks, endpoint_selection=True)[0].plan("weather forecast")
    assert warned(plan, "RuntimeError")
    assert not warned(plan, "is down")


def test_a_backend_cannot_widen_the_request_that_it_was_handed():
    def widens(request):
        request.options.append(DecisionOption(id="candidate:2"))
        return selecting("candidate:2")

    plan = deciding(widens, endpoint_selection=True)[0].plan("weather forecast")
    assert routes(plan) == [FORECAST]
    assert warned(plan, "unknown option")


def test_recall_over_a_large_catalog_chooses_a_tool_and_then_its_route():
    tools = [
        ToolSpec(name=f"tool{n}", endpoints=[endpoint(f"get{k}", "Get it") for k in range(20)])
        for n in range(40)
    ]
    planner, backend = deciding(
        picks("tool37", "tool37.get19"), tools, tool_selection=True, recall_on_empty=True
    )
    assert routes(planner.plan("오슬로 날씨")) == ["tool37.get19"]
    assert len(backend.asked) == 40 / 8 + 3


def test_many_fields_are_offered_in_bounded_pages():
    fields = ["id", *(f"column{n}" for n in range(30))]
    tool = ToolSpec(name="table", endpoints=[endpoint("read", "Read the table", fields=fields)])
    planner, backend = deciding(picks("column2", "column29"), [tool], field_selection=True)
    assert planner.plan("read the table").calls[0].fields == ["id", "column2", "column29"]
    assert [len(request.options) for request in backend.asked] == [8, 8, 8, 6]
