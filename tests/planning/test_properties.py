"""What holds whatever a backend or a model answers, and whether or not the index is used."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from routebus import DecisionPolicy, ModelQueryAnalyzer, PlanningError, PlanRequest, SchemaPlanner
from tests.planning.catalog import registry, routes, tools
from tests.planning.drivers import Script, selecting
from tests.support import needs

REGISTRY = registry()
SPECS = {f"{tool.key}.{e.name}": (tool, e) for tool in tools() for e in tool.endpoints}
VISIBLE = [route for route in SPECS if not route.startswith("payroll")]
PHRASES = (
    *("weather forecast for Oslo", "humidity", "band gap", "density and melting point", "spin label", "날씨"),
    *("list my inbox", "send an email to ana@example.org", "reviews of movie 5", "annual bonus salary"),
)
NAMES = st.sampled_from([*SPECS, "city", "movie_id", "recipient", "paygrade", "humidity", "payroll", "x"])

anything = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 2) | st.floats() | NAMES,
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            NAMES | st.sampled_from(["selections", "option_id", "abstained"]), inner, max_size=2
        )
    ),
    max_leaves=4,
)
flags = dict.fromkeys(("provenance", "license", "units"), st.booleans())
requests = st.builds(
    PlanRequest,
    query=st.just("날씨") | st.lists(st.sampled_from(PHRASES), min_size=1, max_size=3).map(", then ".join),
    max_calls=st.integers(1, 3),
    evidence=st.just({}) | st.fixed_dictionaries({}, optional=flags),
)
SWITCHES = ("endpoint_selection", "field_selection", "evidence_sufficiency", "recall_on_empty")
policies = st.builds(
    DecisionPolicy,
    enabled=st.just(True),
    max_options=st.integers(1, 8),
    candidate_abstention=st.sampled_from(["inherit", "no_route"]),
    **dict.fromkeys(SWITCHES, st.sampled_from([True, True, False])),
)


def visible(tool, endpoint):
    return tool.name != "payroll"


def answers(request):
    """Valid answers, near misses and noise."""
    offered = st.sampled_from([option.id for option in request.options])
    ids = offered | NAMES | st.sampled_from(["candidate:9", "field:-1", "field:0", "evidence:sufficient"])
    selection = st.fixed_dictionaries({"option_id": ids}, optional={"score": st.floats() | anything})
    valid = st.lists(offered, unique=True, min_size=1, max_size=request.max_selections)
    return (
        valid.map(lambda chosen: selecting(*chosen))
        | st.fixed_dictionaries(
            {"selections": st.lists(selection, max_size=3)}, optional={"metadata": anything}
        )
        | anything
    )


def assert_within_the_catalog(plan, request):
    assert len(plan.calls) <= request.max_calls
    assert bool(plan.calls) == (plan.no_route is None)
    assert {*routes(plan), *(candidate.route for candidate in plan.candidates)} <= set(VISIBLE)
    for call in plan.calls:
        tool, endpoint = SPECS[call.route]
        declared = {field.name: field for field in endpoint.output_fields}
        assert (
            {name for name, field in declared.items() if field.identifier}
            <= set(call.fields)
            <= set(declared)
        )
        assert set(call.arguments) <= {parameter.name for parameter in endpoint.parameters}
        units = [declared[name].unit for name in call.fields if not declared[name].identifier]
        proven = {"provenance": tool.source_type, "license": tool.license, "units": units and all(units)}
        for flag, holds in proven.items():
            assert getattr(request.evidence, flag) <= getattr(call.evidence, flag) == bool(holds)


@settings(max_examples=300)
@given(requests, policies, st.data())
def test_no_decision_gains_a_route_a_field_an_argument_or_evidence(request, policy, data):
    backend = Script()
    backend.play(lambda asked: data.draw(answers(asked)))
    planner = SchemaPlanner(
        REGISTRY, decision_backend=backend, decision_policy=policy, availability_predicate=visible
    )
    plan = planner.plan(request)
    assert_within_the_catalog(plan, request)
    offered = {option.label for asked in backend.asked for option in asked.options}
    assert "payroll.get_salary" not in offered
    assert all(len(asked.options) <= max(policy.max_options, 2) for asked in backend.asked)
    for call in plan.calls:
        assert call.explanation.candidate_selection != "decision_backend" or call.route in offered
        assert all(str(value) in request.query for value in call.arguments.values())


proposals = st.fixed_dictionaries(
    {},
    optional={
        "arguments": st.dictionaries(NAMES, anything, max_size=3),
        "evidence": st.fixed_dictionaries({}, optional=flags),
        **dict.fromkeys(
            ("preferred_tools", "preferred_endpoints", "fields", "concepts"), st.lists(NAMES, max_size=3)
        ),
    },
)


@settings(max_examples=200)
@given(requests, proposals)
def test_no_proposal_gains_them_either(request, proposal):
    planner = SchemaPlanner(
        REGISTRY, ModelQueryAnalyzer(lambda brief: proposal), availability_predicate=visible
    )
    try:
        plan = planner.plan(request)
    except PlanningError as error:
        assert "finite" in str(error)
        return
    assert_within_the_catalog(plan, request)
    for call in plan.calls:
        assert all(type(v) is (int if name.endswith("_id") else str) for name, v in call.arguments.items())


def assert_the_index_changes_nothing(planners, request):
    indexed, scanned = (planner.plan(request).model_copy(update={"id": ""}) for planner in planners)
    assert indexed == scanned


BOTH = [SchemaPlanner(REGISTRY, candidate_index=on, availability_predicate=visible) for on in (True, False)]


@given(requests)
def test_plans_are_the_same_without_the_index(request):
    assert_the_index_changes_nothing(BOTH, request)


def test_plans_are_the_same_without_the_index_on_real_catalogs(real_registry):
    planners = [SchemaPlanner(real_registry, candidate_index=on) for on in (True, False)]
    lines = needs.data("routing", "restbench", "cases.jsonl").read_text("utf-8").splitlines()
    queries = [json.loads(line)["query"] for line in lines[:30]]
    for query in [
        *queries,
        "How many stars does acme/site have?",
        "show the git log, then list my repositories",
    ]:
        assert_the_index_changes_nothing(planners, PlanRequest(query=query, max_calls=3, top_k=20))
