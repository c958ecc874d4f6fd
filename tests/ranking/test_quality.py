"""Floors a little under the measured figures, so that a change that costs accuracy is noticed."""

from pathlib import Path

import pytest
from msgspec.structs import asdict

from routebus.review.evaluation.cases import read_cases
from routebus.review.evaluation.outcomes import Judged, score
from tests.ranking.household import ENGLISH, loaded, routed
from tests.support import needs
from tests.support.cli import routebus

CASES = Path(__file__).with_name("cases")


def below(figures, floors):
    return {name: figures[name] for name, floor in floors.items() if figures[name] < floor}


@pytest.mark.parametrize(
    ("suite", "retrieval", "floors"),
    [
        ("toole", "lexical", {"top1": 61, "recall5": 78, "rejection": 63, "overall": 56}),
        ("toole", "hybrid", {"top1": 70, "recall5": 87, "rejection": 75, "overall": 65}),
        ("restbench", "lexical", {"top1": 57, "recall5": 62}),
        ("bfcl-live", "lexical", {"top1": 79, "recall5": 94, "overall": 70}),
    ],
)
def test_a_public_suite_keeps_its_floor(suite, retrieval, floors):
    if retrieval == "hybrid":
        loaded(ENGLISH)
    ran = routebus("eval", needs.data("routing", suite), "--retrieval", retrieval, "--json")
    assert below(ran.json, floors) == {}


@pytest.mark.parametrize(
    ("name", "floors"),
    [
        ("devtools", {"top1": 89, "recall5": 95, "rejection": 83}),
        ("devtools-held-out", {"top1": 75, "recall5": 90, "rejection": 75}),
    ],
)
def test_real_apis_keep_their_floor(devtools, name, floors):
    outcomes = []
    for case in read_cases(CASES / f"{name}.jsonl"):
        plan = devtools.plan(case.query)
        outcomes.append(Judged(case, [each.route for each in plan.candidates], routed(plan), plan.confidence))
    assert below(asdict(score(name, outcomes)), floors) == {}
