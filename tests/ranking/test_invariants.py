import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from routebus import PlanRequest
from routebus.reading.worded import read
from routebus.review.evaluation.calibration import trade_off
from routebus.review.evaluation.cases import Case
from routebus.review.evaluation.outcomes import Judged
from routebus_contracts.plans import MAX_CALLS
from tests.ranking.household import planner, tool

WORDS = [
    *("list", "show", "delete", "create", "the", "my", "order", "orders", "invoice", "user", "photo"),
    *("photograph", "admin", "and then", "acme/site", "12", '"', "?", "Zürich", "天気", "who am I"),
]
texts = st.lists(st.sampled_from(WORDS), min_size=1, max_size=8).map(" ".join)
queries = texts | st.text(min_size=1, max_size=40).filter(str.strip)
names = st.sampled_from(["get_order", "list_orders", "delete_order", "create_user", "admin_photo"])
endpoints = st.dictionaries(names, texts, min_size=1)
keys = st.sampled_from("abcd")
catalogs = st.dictionaries(keys, endpoints, min_size=1).map(lambda c: [tool(k, **e) for k, e in c.items()])
TAUGHT = {"b.*": {"examples": ["my invoice"]}}


def ranking(live, query, top_k=20):
    plan = live.plan(PlanRequest(query=query, top_k=top_k))
    return plan.candidates, plan.confidence, [(call.route, call.explanation) for call in plan.calls]


@settings(max_examples=50)
@given(st.lists(st.tuples(keys, st.none() | endpoints, texts), min_size=1, max_size=6))
def test_an_updated_index_ranks_as_a_fresh_one_in_any_order_of_registration(changes):
    live = planner(routes=TAUGHT)
    for key, described, query in changes:
        if described:
            live.registry.register(tool(key, **described), replace=True)
        elif key in live.registry.keys():  # noqa: SIM118
            live.registry.unregister(key)
        assert ranking(live, query) == ranking(planner(live.registry.tools()[::-1], TAUGHT), query)


@settings(max_examples=80)
@given(catalogs, queries)
def test_candidates_are_distinct_and_ordered_and_their_number_changes_nothing_else(tools, query):
    live = planner(tools)
    candidates, confidence, calls = ranking(live, query)
    scores = [each.score for each in candidates]
    assert scores == sorted(scores, reverse=True)
    assert len({each.route for each in candidates}) == len(candidates)
    assert 0 <= confidence <= 1
    assert ranking(live, query, 1)[1:] == (confidence, calls)


@pytest.mark.parametrize("query", ["How many stars does acme/site have?", "restart kernel 3", "my emails"])
def test_the_explanation_adds_up_to_the_score(devtools, query):
    [call] = devtools.plan(query).calls
    parts = [part.value for part in call.explanation.score_components]
    assert sum(parts) == pytest.approx(call.score, abs=0.002)


@given(st.lists(texts | st.text(max_size=5), max_size=40).map(". ".join))
def test_clauses_are_stretches_of_the_request_in_order(query):
    reading = read(query)
    clauses = reading.clauses
    cuts = [cut for clause in clauses for cut in (clause.first, clause.last + 1)]
    assert 1 <= len(clauses) <= MAX_CALLS
    assert (cuts[0], cuts[-1], cuts) == (0, len(reading.tokens), sorted(cuts))


@given(st.lists(st.tuples(st.sampled_from(["", "right", "other"]), st.integers(0, 10_000))))
def test_each_point_of_the_curve_is_what_its_threshold_would_do(labelled):
    outcomes = [
        Judged(Case(query="q", expected=[label] if label else []), ["right"], None, level / 10_000)
        for label, level in [("", 5_000), ("right", 5_001), *labelled]
    ]
    off_topic = sum(not each.case.expected for each in outcomes)
    for point in trade_off(outcomes):
        routed = [each for each in outcomes if each.confidence >= point.threshold]
        assert point.false_routes == sum(not each.case.expected for each in routed) / off_topic
        assert point.supported == sum(each.first_is_right for each in routed) / (len(outcomes) - off_topic)
