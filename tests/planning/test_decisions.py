"""The decision policy, statement by statement, on every driver."""

import re

import pytest

from routebus import EvidenceRequirements, PlanningError, PlanRequest
from tests.planning.catalog import routes, tools, warned
from tests.planning.drivers import SCRIPT, abstains, breaks, picks, selecting

FORECAST, ALERTS = "weather.get_forecast", "weather.get_alerts"
WEATHER = "weather forecast for Oslo"
KOREAN = "오슬로 날씨"
EVERY_FIELD = ["station_id", "temperature", "humidity", "wind_speed"]
PROVEN = EvidenceRequirements(provenance=True, license=True, units=True, source_type="calculated")
BAND_GAP = PlanRequest(query="band gap", evidence=PROVEN)
SURFACES = dict.fromkeys(("endpoint_selection", "field_selection", "evidence_sufficiency"), True)


def first(request):
    return request.options[0].id


FAULTS = {
    "exception": breaks,
    "unknown id": lambda request: selecting("payroll.get_salary"),
    "repeated id": lambda request: selecting(first(request), first(request)),
    "surplus": lambda request: selecting(*(option.id for option in request.options)),
    "not a number": lambda request: {"selections": [{"option_id": first(request), "score": float("nan")}]},
    "unbounded score": lambda request: {"selections": [{"option_id": first(request), "score": 7}]},
    "a call": lambda request: selecting(first(request)) | {"calls": [{"tool": "payroll"}]},
    "both": lambda request: selecting(first(request)) | {"abstained": True},
    "prose": lambda request: "the first one",
}
faults = pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)


@pytest.mark.parametrize("policy", [{}, {"enabled": False, **SURFACES}, {"enabled": True}])
def test_nothing_is_asked_without_the_master_switch_and_a_surface(planner, policy):
    assert routes(planner(breaks, **policy)(BAND_GAP)) == ["materials.get_electronic"]
    assert SCRIPT.asked == []


@pytest.mark.parametrize(
    ("surface", "prefix"),
    [
        ("tool_selection", "candidate"),
        ("endpoint_selection", "candidate"),
        ("field_selection", "field"),
        ("evidence_sufficiency", "evidence"),
    ],
)
def test_each_surface_has_its_own_switch(planner, surface, prefix):
    plan = planner(lambda request: selecting(first(request)), **{surface: True})(BAND_GAP)
    assert [first(request).partition(":")[0] for request in SCRIPT.asked] == [prefix]
    assert plan.calls


def test_the_backend_chooses_among_opaque_ids_and_the_planner_builds_the_call(planner):
    [call] = planner(picks(ALERTS), endpoint_selection=True)(WEATHER).calls
    assert (call.route, call.arguments) == (ALERTS, {"city": "Oslo"})
    assert call.explanation.candidate_selection == "decision_backend"
    [asked] = SCRIPT.asked
    assert (asked.query, asked.max_selections) == (WEATHER, 1)
    assert [(o.id, o.label) for o in asked.options] == [("candidate:0", FORECAST), ("candidate:1", ALERTS)]


def test_the_backend_may_choose_several(planner):
    plan = planner(picks(ALERTS, FORECAST), endpoint_selection=True)(PlanRequest(query=WEATHER, max_calls=2))
    assert routes(plan) == [ALERTS, FORECAST]


def test_a_backends_order_does_not_reorder_the_clauses(planner):
    request = PlanRequest(query="list my inbox and then get the forecast for Oslo", max_calls=2)
    plan = planner(picks(FORECAST, "mail.list_inbox"), endpoint_selection=True)(request)
    assert routes(plan) == ["mail.list_inbox", FORECAST]


def test_a_backend_cannot_add_a_write_to_a_read(planner):
    plan = planner(picks("mail.list_inbox", "mail.send_email"), endpoint_selection=True)
    assert routes(plan(PlanRequest(query="emails in my inbox", max_calls=2))) == ["mail.list_inbox"]


def test_an_answers_metadata_has_no_authority(planner):
    claims = {"tool": "payroll", "arguments": {"city": "Lima"}, "fields": ["paygrade"], "license": True}
    plan = planner(lambda request: picks(FORECAST)(request) | {"metadata": claims}, endpoint_selection=True)
    [call] = plan(WEATHER).calls
    assert (call.route, call.arguments, call.fields) == (FORECAST, {"city": "Oslo"}, EVERY_FIELD)
    assert not call.evidence.license


@faults
def test_a_fault_falls_back_to_the_ranking_with_a_warning(planner, fault):
    plan = planner(fault, endpoint_selection=True)(WEATHER)
    assert routes(plan) == [FORECAST]
    assert plan.calls[0].explanation.candidate_selection == "deterministic"
    assert warned(plan, "failed", "fallback")
    assert not warned(plan, "abstain")


@faults
def test_a_fault_stops_planning_under_the_error_fallback(planner, fault):
    with pytest.raises(PlanningError, match="failed in the candidate decision"):
        planner(fault, endpoint_selection=True, fallback="error")(WEATHER)


@pytest.mark.parametrize("fault", [breaks, FAULTS["prose"]])
def test_no_route_mode_does_not_turn_an_outage_into_no_route(planner, fault):
    assert routes(planner(fault, endpoint_selection=True, candidate_abstention="no_route")(WEATHER)) == [
        FORECAST
    ]


@pytest.mark.parametrize(
    ("mode", "fallback", "outcome"),
    [
        ("inherit", "deterministic", "ranking"),
        ("inherit", "error", "error"),
        ("deterministic", "error", "ranking"),
        ("no_route", "deterministic", "no route"),
        ("no_route", "error", "no route"),
        ("error", "deterministic", "error"),
    ],
)
def test_abstention_follows_its_mode(planner, mode, fallback, outcome):
    plan = planner(abstains, endpoint_selection=True, candidate_abstention=mode, fallback=fallback)
    if outcome == "error":
        with pytest.raises(PlanningError, match="abstained"):
            plan(WEATHER)
        return
    made = plan(WEATHER)
    assert (routes(made), made.no_route) == (
        ([FORECAST], None) if outcome == "ranking" else ([], "abstained")
    )
    assert warned(made, "abstained")
    assert made.candidates[0].route == FORECAST


@pytest.mark.parametrize("policy", [{"endpoint_selection": True}, {"recall_on_empty": True}])
def test_the_catalog_is_offered_only_with_recall_and_selection_both_on(planner, policy):
    assert planner(picks(FORECAST), **policy)(KOREAN).no_route == "no_candidates"
    assert SCRIPT.asked == []


def test_recall_offers_every_route_in_bounded_rounds(planner):
    plan = planner(picks(FORECAST), tool_selection=True, recall_on_empty=True, max_options=4)(KOREAN)
    assert routes(plan) == [FORECAST]
    assert max(len(request.options) for request in SCRIPT.asked) == 4
    offered = {option.label for request in SCRIPT.asked for option in request.options}
    assert offered == {f"{tool.key}.{endpoint.name}" for tool in tools() for endpoint in tool.endpoints}


@pytest.mark.parametrize(
    ("answer", "reason"),
    [(abstains, "abstained"), (breaks, "decision_failed"), (FAULTS["unknown id"], "decision_failed")],
)
def test_after_recall_there_is_nothing_to_fall_back_to(planner, answer, reason):
    plan = planner(answer, endpoint_selection=True, recall_on_empty=True)(KOREAN)
    assert (plan.calls, plan.no_route) == ([], reason)


def test_only_declared_answer_fields_are_offered_and_identifiers_stay(planner):
    [call] = planner(picks("humidity"), field_selection=True)(WEATHER).calls
    assert call.fields == ["station_id", "humidity"]
    [asked] = SCRIPT.asked
    assert [option.label for option in asked.options] == EVERY_FIELD[1:]
    assert all(re.fullmatch(r"field:\d+", option.id) for option in asked.options)
    assert asked.max_selections == 3


def test_the_backend_may_choose_no_more_fields_than_the_projection_kept(planner):
    [call] = planner(picks("wind_speed"), field_selection=True)("humidity forecast for Oslo").calls
    assert (SCRIPT.asked[0].max_selections, call.fields) == (1, ["station_id", "wind_speed"])


def test_an_endpoint_without_answer_fields_asks_nothing(planner):
    assert routes(planner(breaks, field_selection=True)("send an email")) == ["mail.send_email"]
    assert SCRIPT.asked == []


@pytest.mark.parametrize("answer", [*FAULTS.values(), abstains], ids=[*FAULTS, "abstention"])
def test_a_failed_field_decision_keeps_the_projection(planner, answer):
    plan = planner(answer, field_selection=True)("humidity forecast for Oslo")
    assert plan.calls[0].fields == ["station_id", "humidity"]
    assert warned(plan, "field decision", "fallback")


@pytest.mark.parametrize("surface", ["field_selection", "evidence_sufficiency"])
@pytest.mark.parametrize("answer", [breaks, abstains, FAULTS["unknown id"]])
def test_the_error_fallback_holds_on_the_field_and_evidence_surfaces(planner, surface, answer):
    with pytest.raises(PlanningError, match=f"{surface.partition('_')[0]} decision"):
        planner(answer, fallback="error", **{surface: True})(BAND_GAP)


def test_evidence_is_recomputed_from_the_final_fields(planner):
    request = PlanRequest(query="band gap and spin label", evidence={"units": True})
    [call] = planner(picks("band_gap"), field_selection=True)(request).calls
    assert (call.fields, call.evidence.units) == (["material_id", "band_gap"], True)
    assert planner(picks("spin_label"), field_selection=True)(BAND_GAP).no_route == "missing_evidence"


def test_the_gate_offers_exactly_two_verdicts_and_sufficient_changes_nothing(planner):
    plan = planner(picks("sufficient"), evidence_sufficiency=True)(BAND_GAP)
    [asked] = SCRIPT.asked
    assert [option.id for option in asked.options] == ["evidence:sufficient", "evidence:insufficient"]
    assert plan.calls == planner()(BAND_GAP).calls


def test_insufficient_is_a_veto(planner):
    plan = planner(picks("insufficient"), evidence_sufficiency=True)(BAND_GAP)
    assert (plan.calls, plan.no_route) == ([], "missing_evidence")
    assert warned(plan, "insufficient")


@pytest.mark.parametrize("answer", [breaks, abstains, FAULTS["surplus"]])
def test_a_failed_gate_falls_back_to_the_local_assessment(planner, answer):
    plan = planner(answer, evidence_sufficiency=True)(BAND_GAP)
    assert routes(plan) == ["materials.get_electronic"]
    assert warned(plan, "evidence decision", "fallback")


def test_the_gate_is_not_asked_when_no_evidence_is(planner):
    assert planner(picks("insufficient"), evidence_sufficiency=True)("band gap").calls
    assert SCRIPT.asked == []


def test_missing_evidence_is_rejected_without_asking(planner):
    plan = planner(picks("sufficient"), **SURFACES)(PlanRequest(query="density", evidence={"license": True}))
    assert (plan.calls, plan.no_route, SCRIPT.asked) == ([], "missing_evidence", [])
