"""Floors on the labelled suites, and requests in a user's words on real catalogs."""

import pytest

from routebus.arguments.extract import extract
from routebus.arguments.weights import WEIGHTS
from routebus.reading.tokens import tokenise
from scripts.fit_arguments import FITTED_ON, example, fit
from tests.arguments.suites import NOW, figures, real_route, suite
from tests.support.needs import data


@pytest.mark.parametrize(
    ("name", "exact", "right"),
    [
        ("bfcl-expert", 64, 92),
        ("bfcl-live", 51, 85),
        ("seal", 81, 92),
        ("requests", 95, 99),
        ("unseen", 78, 95),
    ],
)
def test_quality_stays_above_its_floor(name, exact, right):
    found = figures([case.run() for case in suite(data(), name)])
    assert found[0] >= exact
    assert found[1] >= right


def test_no_write_on_a_real_catalog_gets_a_wrong_value():
    outcomes = [case.run() for case in suite(data(), "requests") if case.writes]
    assert len(outcomes) > 100
    assert [(o.case.query, o.arguments) for o in outcomes if o.right_values < len(o.arguments)] == []


@pytest.mark.parametrize(
    ("route_id", "query", "expected"),
    [
        ("time.get_current_time", "What time is it in Tokyo?", {"timezone": ("Asia/Tokyo", "Tokyo")}),
        (
            "gitea.repoGet",
            "How many stars does acme/site have?",
            {"owner": ("acme", "acme"), "repo": ("site", "site")},
        ),
        (
            "gitea.issueCreateIssue",
            'create an issue in acme/site titled "Crash on start"',
            {"owner": ("acme", "acme"), "repo": ("site", "site"), "title": ("Crash on start",) * 2},
        ),
    ],
)
def test_each_value_comes_with_the_words_that_gave_it(route_id, query, expected):
    route = real_route(data(), route_id)
    found = extract(query, tokenise(query), route, now=NOW, writes=not route.endpoint.read_only)
    assert {name: (own.value, query[own.start : own.end]) for name, own in found.items()} == expected


def test_weights_fitted_without_a_suite_carry_over_to_it():
    fitted = fit([example(case) for name in FITTED_ON if name != "seal" for case in suite(data(), name)])
    assert fitted.keys() == WEIGHTS.keys()
    exact, right = figures([case.run(fitted) for case in suite(data(), "seal")])
    assert exact >= 80
    assert right >= 91
