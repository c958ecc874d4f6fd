"""What a request wants done, on Gitea beside the MCP servers and Jupyter."""

from functools import cache

import pytest

from routebus import EndpointSpec, PlanRequest, ToolSpec
from tests.ranking.household import planner, routed

THINGS = [
    *("repositories", "issues", "branches", "tags", "releases", "labels", "milestones", "webhooks", "teams"),
    *("users", "organizations", "deploy keys", "comments", "wiki pages", "kernels", "sessions", "terminals"),
]


@cache
def endpoints(registry):
    return {f"{tool.key}.{spec.name}": spec for tool in registry.tools() for spec in tool.endpoints}


def offered(devtools, query):
    plan = devtools.plan(PlanRequest(query=query, top_k=100))
    assert plan.candidates
    return [endpoints(devtools.registry)[each.route] for each in plan.candidates]


@pytest.mark.parametrize(
    ("query", "route"),
    [
        ("What time is it in Tokyo?", "time.get_current_time"),
        ("How many stars does acme/site have?", "gitea.repoGet"),
        ("my repositories", "gitea.userCurrentListRepos"),
        ("list my repositories", "gitea.userCurrentListRepos"),
        ("list the open issues in acme/site", "gitea.issueListIssues"),
        ('create an issue in acme/site titled "Login fails"', "gitea.issueCreateIssue"),
        ("delete the repository acme/site", "gitea.repoDelete"),
        ("merge pull request 4 in acme/site", "gitea.repoMergePullRequest"),
        ("show the git status of /srv/app", "git.git_status"),
        ("list the files in the directory /srv/app", "files.list_directory"),
        ("list the running kernels", "jupyter.get_api_kernels"),
    ],
)
def test_a_request_in_a_users_words_finds_its_route(devtools, query, route):
    assert routed(devtools.plan(query)) == route


@pytest.mark.parametrize("opening", ["list the", "Could you please list all newly created"])
def test_a_list_is_never_offered_a_create_or_a_delete(devtools, opening):
    for thing in THINGS:
        for spec in offered(devtools, f"{opening} {thing} of acme/site"):
            assert spec.method != "DELETE", (thing, spec.name)
            assert spec.method == "GET" or "create" not in spec.name.lower(), (thing, spec.name)


@pytest.mark.parametrize("opening", ["show the", "show me the deleted", "which are the removed", "get the"])
def test_a_read_is_never_offered_a_delete(devtools, opening):
    for thing in THINGS:
        methods = {spec.method for spec in offered(devtools, f"{opening} {thing} of acme/site")}
        assert "DELETE" not in methods, thing


def test_a_preferred_tool_does_not_bring_its_delete_to_a_read():
    plan = planner().plan(PlanRequest(query="show the recipe to delete", preferred_tools=["kitchen"]))
    assert [each.route for each in plan.candidates] == ["kitchen.list_recipes"]


def test_one_specific_verb_does_not_stand_for_another(devtools):
    assert routed(devtools.plan("restart the kernel 4f2a")).endswith("_restart")
    assert "restart" not in (routed(devtools.plan("stop the kernel 4f2a")) or "")


def test_a_verb_in_a_title_is_not_the_action(devtools):
    plan = devtools.plan('open an issue in acme/site titled "Delete the release branch"')
    assert routed(plan) == "gitea.issueCreateIssue"


@pytest.mark.parametrize(
    ("query", "plain", "variant"),
    [
        ("create an organization called acme", "gitea.orgCreate", "gitea.adminCreateOrg"),
        ("list all organizations", "gitea.orgGetAll", "gitea.adminGetAllOrgs"),
        ("create a repository called site", "gitea.createCurrentUserRepo", "gitea.adminCreateRepo"),
        (
            "create a repository called site in the organization acme",
            "gitea.createOrgRepo",
            "gitea.createOrgRepoDeprecated",
        ),
        ("delete comment 9 in acme/site", "gitea.issueDeleteComment", "gitea.issueDeleteCommentDeprecated"),
        ("read the file notes.txt", "files.read_text_file", "files.read_file"),
    ],
)
def test_the_plain_endpoint_beats_its_admin_and_deprecated_variants(devtools, query, plain, variant):
    plan = devtools.plan(PlanRequest(query=query, top_k=100))
    assert routed(plan) == plain
    assert variant in [each.route for each in plan.candidates]


def test_an_admin_endpoint_is_found_when_it_is_asked_for(devtools):
    assert routed(devtools.plan("as admin, list all organizations")) == "gitea.adminGetAllOrgs"


def test_a_very_long_description_does_not_win_other_tools_requests(devtools):
    everything = " ".join(spec.description for spec in devtools.registry.get("gitea").endpoints)
    hog = ToolSpec(name="hog", endpoints=[EndpointSpec(name="anything", description=everything)])
    beside = planner([devtools.registry.get("gitea"), hog])
    for query in ("list all organizations", "delete a user", "list cron tasks"):
        assert routed(beside.plan(query)).startswith("gitea.")
