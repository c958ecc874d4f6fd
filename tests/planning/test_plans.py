"""What a plan holds without a decision backend, on every driver."""

import pytest

from routebus import EvidenceRequirements, PlanRequest, SemanticFieldRequirement
from tests.planning.catalog import registry, routes, warned
from tests.planning.drivers import SCRIPT, InProcess, abstains

FORECAST = "weather.get_forecast"


def test_a_request_becomes_a_call_with_its_reasons(planner):
    plan = planner()(query := "Get the weather forecast for Oslo")
    [call] = plan.calls
    assert (call.route, call.arguments, plan.no_route) == (FORECAST, {"city": "Oslo"}, None)
    assert plan.executable
    assert plan.id
    assert plan.registry_version == registry().version
    assert call.schema_fingerprint
    assert call.explanation.candidate_selection == "deterministic"
    assert call.explanation.score_components
    source = call.explanation.argument_sources["city"]
    assert (source.origin, query[source.start : source.end]) == ("request", "Oslo")
    scores = [candidate.score for candidate in plan.candidates]
    assert (plan.candidates[0].route, scores) == (FORECAST, sorted(scores, reverse=True))


def test_a_search_ranks_as_a_plan_does_and_chooses_no_fields(planner):
    query = "temperature and wind speed forecast for Oslo"
    plan, search = (planner()(PlanRequest(query=query, search=flag)) for flag in (False, True))
    assert (search.candidates, search.confidence) == (plan.candidates, plan.confidence)
    assert [(call.arguments, call.fields) for call in search.calls] == [({"city": "Oslo"}, [])]


def test_every_driver_gives_the_same_plan(planner):
    remote, local = planner(), InProcess(False).planner()
    for query in ("humidity forecast for Oslo", "band gap and density", "movie reviews, then list my inbox"):
        request = PlanRequest(query=query, max_calls=3)
        assert remote(request).model_copy(update={"id": ""}) == local(request).model_copy(update={"id": ""})


def test_named_fields_and_identifiers_are_kept(planner):
    [call] = planner()("temperature and wind speed forecast for Oslo").calls
    assert call.fields == ["station_id", "temperature", "wind_speed"]


def test_all_fields_are_kept_when_none_is_named(planner):
    plan = planner()("weather forecast for Oslo")
    assert plan.calls[0].fields == ["station_id", "temperature", "humidity", "wind_speed"]
    assert plan.coverage is None


def test_a_concept_names_a_field(planner):
    [call] = planner()(PlanRequest(query="weather forecast for Oslo", concepts=["humidity"])).calls
    assert call.fields == ["station_id", "humidity"]


def test_an_off_topic_request_has_no_route(planner):
    plan = planner()("compose a sonnet")
    assert (plan.calls, plan.no_route, plan.executable) == ([], "no_candidates", False)


def test_the_callers_arguments_win_and_undeclared_ones_leave_a_read(planner):
    plan = planner()(PlanRequest(query="weather forecast for Oslo", arguments={"city": "Bergen", "zoom": 3}))
    [call] = plan.calls
    assert (call.arguments, call.explanation.ignored_arguments) == ({"city": "Bergen"}, ["zoom"])
    assert warned(plan, "zoom")


def test_a_write_never_loses_an_argument(planner):
    arguments = {"recipient": "ana@example.org", "dry_run": True}
    plan = planner()(PlanRequest(query="send an email", arguments=arguments))
    assert plan.calls[0].arguments == arguments
    assert warned(plan, "refused", "dry_run")


def test_a_missing_id_names_its_supplier(planner):
    plan = planner()("show the reviews of that movie")
    [call] = plan.calls
    assert (call.missing_required_arguments, plan.executable) == (["movie_id"], False)
    assert call.suppliers == {"movie_id": "films.search_movies"}
    assert "films.search_movies" in [candidate.route for candidate in plan.candidates]


def test_only_leaves_one_route_which_is_planned_whatever_its_score(planner):
    plan = planner()(PlanRequest(query="compose a sonnet", only=["mail.list_*"]))
    assert routes(plan) == [candidate.route for candidate in plan.candidates] == ["mail.list_inbox"]


def test_top_k_bounds_the_candidates_and_leaves_the_call_alone(planner):
    plan = planner()
    one, many = (plan(PlanRequest(query="weather forecast for Oslo", top_k=k)) for k in (1, 50))
    assert len(one.candidates) == 1 < len(many.candidates)
    assert one.calls == many.calls


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("get the forecast for Oslo and then list my inbox", [FORECAST, "mail.list_inbox"]),
        ("list my inbox and then get the forecast for Oslo", ["mail.list_inbox", FORECAST]),
    ],
)
def test_each_clause_gets_its_call_in_spoken_order(planner, query, expected):
    plan = planner()(PlanRequest(query=query, max_calls=3))
    assert routes(plan) == expected
    assert set(expected) <= {candidate.route for candidate in plan.candidates}


def test_one_route_is_called_once_for_each_clause_with_its_own_values(planner):
    plan = planner()(
        PlanRequest(query="get the forecast for Oslo and get the forecast for Lima", max_calls=2)
    )
    assert [call.arguments for call in plan.calls] == [{"city": "Oslo"}, {"city": "Lima"}]


def test_a_later_clause_takes_the_value_that_it_refers_to(planner):
    plan = planner()(PlanRequest(query="get the forecast for Oslo and show its weather alerts", max_calls=2))
    assert routes(plan) == [FORECAST, "weather.get_alerts"]
    assert [call.arguments for call in plan.calls] == [{"city": "Oslo"}] * 2


@pytest.mark.parametrize("max_calls", [1, 2])
def test_clauses_past_max_calls_are_unplaced(planner, max_calls):
    query = "list my inbox, then get the forecast for Oslo, then get the band gap of the material"
    plan = planner()(PlanRequest(query=query, max_calls=max_calls))
    assert len(plan.calls) == max_calls
    assert warned(plan, "more than max_calls")
    assert len(plan.unplaced) == 3 - max_calls
    assert not plan.executable


def test_a_clause_without_a_route_is_reported(planner):
    plan = planner()(PlanRequest(query="list my inbox, then compose a sonnet", max_calls=2))
    assert routes(plan) == ["mail.list_inbox"]
    assert [plan.query[each.start : each.end] for each in plan.unplaced] == ["compose a sonnet"]
    assert not plan.executable


def test_coverage_reports_what_one_call_leaves_out_and_a_second_call_completes_it(planner):
    plan = planner()
    one, two = (plan(PlanRequest(query="material band gap and density", max_calls=n)) for n in (1, 2))
    wanted = [SemanticFieldRequirement(semantic_id=name) for name in ("band_gap", "density")]
    assert sorted(one.coverage.required, key=lambda need: need.semantic_id) == wanted
    assert (len(one.coverage.covered), len(one.coverage.uncovered), one.coverage.complete) == (1, 1, False)
    assert warned(one, "coverage", one.coverage.uncovered[0].semantic_id)
    assert sorted(call.fields for call in two.calls) == [["entry_id", "density"], ["material_id", "band_gap"]]
    assert (two.coverage.complete, two.coverage.uncovered) == (True, [])


def test_evidence_that_local_metadata_proves_is_on_the_call(planner):
    wanted = EvidenceRequirements(provenance=True, license=True, units=True, source_type="calculated")
    [call] = planner()(PlanRequest(query="band gap", evidence=wanted)).calls
    assert call.evidence == call.required_evidence == wanted


@pytest.mark.parametrize(
    ("query", "wanted", "gap"),
    [
        ("melting point", {"provenance": True}, "provenance"),
        ("melting point", {"license": True}, "license"),
        ("density", {"units": True}, "units"),
        ("band gap and spin label", {"units": True}, "units"),
        ("band gap", {"source_type": "measured"}, "source_type=measured"),
    ],
)
def test_evidence_is_checked_with_no_backend(planner, query, wanted, gap):
    plan = planner()(PlanRequest(query=query, evidence=wanted))
    assert (plan.calls, plan.no_route) == ([], "missing_evidence")
    assert warned(plan, "lacks", gap)
    assert plan.candidates


def test_field_evidence_binds_its_own_field_alone(planner):
    plan, query = planner(), "density and melting point"
    assert plan(PlanRequest(query=query, field_evidence={"melting_point": {"units": True}})).calls
    assert plan(PlanRequest(query=query, field_evidence={"density": {"units": True}})).calls == []


SECRETS = ("payroll", "get_salary", "annual_bonus", "paygrade", "Confidential")


@pytest.mark.parametrize(
    "asked",
    [
        {"query": "get an employee's salary"},
        {"query": "the forecast for Oslo and the annual bonus", "max_calls": 3},
        {"query": "list my inbox, then get the salary of employee 7", "max_calls": 3, "top_k": 100},
        {"query": "salary", "preferred_tools": ["payroll"], "evidence": {"license": True}},
        {"query": "salary", "only": ["pay*"]},
        {"query": "급여 조회"},
    ],
)
def test_a_hidden_route_is_neither_offered_nor_revealed(planner, asked):
    plan = planner(abstains, hidden=["payroll.*"], endpoint_selection=True, recall_on_empty=True)
    told = plan(PlanRequest(**asked)).model_dump_json() + "".join(r.model_dump_json() for r in SCRIPT.asked)
    assert [secret for secret in SECRETS if secret in told] == []


def test_a_hidden_route_looks_like_one_that_does_not_exist(planner):
    plan = planner(hidden=["payroll.*", "films.search_movies"])
    hidden, absent = (
        plan(PlanRequest(query="salary", only=[name])) for name in ("payroll.get_salary", "a.b")
    )
    assert (hidden.no_route, hidden.warnings, hidden.candidates) == (absent.no_route, absent.warnings, [])
    assert "search_movies" not in plan("show the reviews of that movie").model_dump_json()


def test_the_same_route_is_planned_when_it_is_not_hidden(planner):
    assert routes(planner()("get an employee's salary")) == ["payroll.get_salary"]
