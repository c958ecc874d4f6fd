"""Clauses, and the endpoints that supply an id."""

import pytest

from routebus import PlanRequest
from routebus.reading.worded import Worded


@pytest.mark.parametrize(
    "parts",
    [
        ["list the tags", ", then ", "create a release"],
        ["What time is it", "? ", "Show the log."],
        ["get the forecast", " and ", "send it to Ana"],
        ["天気を教えて", "。", "残高を確認して"],
        ["find and delete the file"],
        ["recipes with salt and pepper"],
        ['create an issue titled "Stop. Then list it, and delete it"'],
        ["email Dr. Lee about the U.S. visit"],
    ],
)
def test_a_request_is_cut_between_the_things_that_it_asks_for(parts):
    worded = Worded("".join(parts))
    assert [worded.text(clause) for clause in worded.clauses] == parts[::2]


ASKED = {
    "list the branches of acme/site": "gitea.repoListBranches",
    "tell me the current time in Lima": "time.get_current_time",
    "list the running kernels": "jupyter.get_api_kernels",
}


@pytest.mark.parametrize("clauses", [list(ASKED), list(reversed(ASKED))])
def test_calls_come_in_the_order_spoken(devtools, clauses):
    plan = devtools.plan(PlanRequest(query=", then ".join(clauses), max_calls=3))
    assert [call.route for call in plan.calls] == [ASKED[clause] for clause in clauses]


def test_one_call_still_lists_the_route_of_each_clause(devtools):
    plan = devtools.plan(", then ".join(ASKED))
    assert len(plan.calls) == 1
    assert set(ASKED.values()) <= {each.route for each in plan.candidates}


@pytest.mark.parametrize(
    ("query", "parameter", "supplier"),
    [
        ("restart the kernel", "kernel_id", "jupyter.get_api_kernels"),
        ("delete a release of acme/site", "id", "gitea.repoListReleases"),
        ("merge the pull request in acme/site", "index", "gitea.repoListPullRequests"),
    ],
)
def test_the_list_that_supplies_a_missing_id_is_named_and_a_candidate(devtools, query, parameter, supplier):
    plan = devtools.plan(query)
    assert plan.calls[0].suppliers == {parameter: supplier}
    assert supplier in [each.route for each in plan.candidates]


def test_an_id_in_the_request_needs_no_supplier(devtools):
    [call] = devtools.plan("delete release 7 of acme/site").calls
    assert (call.arguments["id"], call.suppliers) == (7, {})


def test_a_supplier_outside_only_is_not_named(devtools):
    plan = devtools.plan(PlanRequest(query="restart the kernel", only=["jupyter.post_*"]))
    assert (plan.calls[0].missing_required_arguments, plan.calls[0].suppliers) == (["kernel_id"], {})
