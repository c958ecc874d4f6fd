"""Requests in a user's words, on Gitea beside the MCP servers and two other APIs."""

import pytest

from routebus import PlanRequest, SchemaPlanner
from tests.planning.catalog import routes, warned

SITE = {"owner": "acme", "repo": "site"}


@pytest.fixture(scope="module")
def real(real_registry):
    return SchemaPlanner(real_registry)


def test_a_star_count_is_the_count_and_the_identifiers(real):
    [call] = real.plan("How many stars does acme/site have?").calls
    assert (call.route, call.arguments, call.fields) == ("gitea.repoGet", SITE, ["id", "stars_count"])


def answer_fields(registry, call, kept):
    declared = registry.endpoint(call.tool, call.endpoint).output_fields
    return {field.name for field in declared if not field.identifier and (field.name in call.fields) == kept}


@pytest.mark.parametrize(
    ("route", "query", "expected"),
    [
        ("gitea.repoGet", "what is the default branch of acme/site", {"default_branch"}),
        ("gitea.repoGet", "how many open issues does acme/site have", {"open_issues_count"}),
        ("gitea.repoGet", "the stars and watchers of acme/site", {"stars_count", "watchers_count"}),
        ("gitea.repoGet", "when was acme/site created", {"created_at"}),
        ("gitea.issueGetIssue", "what is the state of issue 5 in acme/site", {"state"}),
        ("gitea.issueListIssues", "list the titles of open issues in acme/site", set()),
        ("gitea.userCurrentListRepos", "list my repositories with their stars", {"stars_count"}),
        ("time.get_current_time", "what day of the week is it in Tokyo", {"day_of_week"}),
        ("tmdb.GET_movie-movie_id", "what is the budget of movie 550", {"budget"}),
    ],
)
def test_named_fields_narrow_the_answer(real, real_registry, route, query, expected):
    [call] = real.plan(PlanRequest(query=query, only=[route])).calls
    assert answer_fields(real_registry, call, kept=True) == expected


@pytest.mark.parametrize(
    ("route", "query"),
    [
        ("gitea.repoGet", "show the repository acme/site"),
        ("gitea.repoGet", "all details of acme/site, such as its stars"),
        ("gitea.repoEdit", "make acme/site private"),
        ("gitea.repoSearch", "search repositories about language models"),
        ("gitea.repoGetPullRequestFiles", "which files changed in pull request 15 of acme/site?"),
        ("gitea.userSearch", "search users named ana"),
        ("gitea.userCurrentListRepos", "list my private repositories"),
        ("gitea.userCurrentListRepos", "list my repositories sorted by stars"),
        ("gitea.issueListIssues", "issues closed last week in acme/site"),
        ("gitea.issueGetIssue", "show issue 5 in acme/site including comments"),
        ("gitea.issueEditIssue", "close issue 5 in acme/site"),
        ("time.get_current_time", "What time is it in Tokyo?"),
    ],
)
def test_a_word_that_only_resembles_a_field_drops_nothing(real, real_registry, route, query):
    [call] = real.plan(PlanRequest(query=query, only=[route])).calls
    assert answer_fields(real_registry, call, kept=False) == set()


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (
            "What time is it in Tokyo? Then list the pull requests of acme/site.",
            [("time.get_current_time", {"timezone": "Asia/Tokyo"}), ("gitea.repoListPullRequests", SITE)],
        ),
        (
            "show the git status of /srv/app, then show the git log",
            [("git.git_status", {"repo_path": "/srv/app"}), ("git.git_log", {"repo_path": "/srv/app"})],
        ),
        (
            'list the issues of acme/site and create an issue titled "Fix it and list all" there',
            [
                ("gitea.issueListIssues", SITE | {"type": "issues"}),
                ("gitea.issueCreateIssue", SITE | {"title": "Fix it and list all"}),
            ],
        ),
        (
            "list the branches and tags of acme/site",
            [("gitea.repoListBranches", SITE), ("gitea.repoListTags", SITE)],
        ),
        (
            "show the issues and pull requests of acme/site",
            [("gitea.issueListIssues", SITE | {"type": "issues"}), ("gitea.repoListPullRequests", SITE)],
        ),
        (
            "list the tags of acme/site and acme/docs",
            [("gitea.repoListTags", SITE), ("gitea.repoListTags", SITE | {"repo": "docs"})],
        ),
    ],
)
def test_a_compound_request_gets_a_call_for_each_clause(real, query, expected):
    plan = real.plan(PlanRequest(query=query, max_calls=4))
    assert [(call.route, call.arguments) for call in plan.calls] == expected


@pytest.mark.parametrize(
    ("places", "zones"),
    [
        ("Tokyo and Paris", ["Asia/Tokyo", "Europe/Paris"]),
        ("Tokyo, Paris and New York", ["Asia/Tokyo", "Europe/Paris", "America/New_York"]),
        ("Tokyo, Japan", ["Asia/Tokyo"]),
        ("Trinidad and Tobago", ["America/Port_of_Spain"]),
    ],
)
def test_a_series_of_values_gets_a_read_for_each(real, places, zones):
    query = f"What time is it in {places}?"
    plan = real.plan(PlanRequest(query=query, max_calls=4))
    assert [call.arguments["timezone"] for call in plan.calls] == zones
    assert warned(real.plan(query), "more than max_calls") == (len(zones) > 1)


@pytest.mark.parametrize("query", ["delete pets 3 to 9", "search for the movie Romeo and Juliet"])
def test_a_range_or_a_search_is_not_multiplied(real, query):
    assert len(real.plan(PlanRequest(query=query, max_calls=4)).calls) <= 1


def test_a_name_is_looked_up_by_the_search_for_its_kind(real):
    plan = real.plan("show the reviews of the movie Titanic")
    assert routes(plan) == ["tmdb.GET_movie-movie_id-reviews"]
    [lookup] = plan.calls[0].lookups
    assert (lookup.route, lookup.arguments) == ("tmdb.GET_search-movie", {"query": "Titanic"})
    assert (lookup.argument, lookup.field, lookup.where[0].value) == (["movie_id"], "id", "Titanic")


@pytest.mark.parametrize(
    "query",
    [
        "request changes on pull request 40 in acme/site",
        'request changes on PR 40 in acme/site saying "needs tests"',
        "test PR 40 in acme/site",
        "return PR 40 in acme/site to draft",
        "check off issue 4 in acme/site",
        "bring back issue 4 in acme/site",
        "complete milestone 4 in acme/site",
        "back up acme/site",
        "clone acme/site",
        "configure acme/site",
        "configure notifications",
        "pull issues from acme/site",
        "list his PRs in acme/site",
    ],
)
def test_a_request_that_only_shares_a_word_with_a_route_runs_nothing(real, query):
    plan = real.plan(query)
    assert not plan.executable
    assert not {"gitea.repoEditPullRequest", "gitea.repoMergePullRequest"}.intersection(routes(plan))


def test_things_are_not_the_notifications_about_them(real):
    only = ["gitea.notifyGetList", "gitea.repoGet"]
    assert not real.plan(PlanRequest(query="my PRs", only=only)).executable
    assert real.plan(PlanRequest(query="my notifications about PRs", only=only)).executable


@pytest.mark.parametrize(
    "query",
    ["label issue 4 in acme/site", "review PR 40 in acme/site", "request a review on PR 8 in acme/site"],
)
def test_an_addition_with_nothing_to_add_is_refused(real, query):
    plan = real.plan(query)
    assert (plan.calls, warned(plan, "would add nothing")) == ([], True)


@pytest.mark.parametrize(
    ("query", "route", "arguments"),
    [
        ("pull up the issues in acme/site", "gitea.issueListIssues", {"type": "issues"}),
        ("pull up issue 4 in acme/site", "gitea.issueGetIssue", {"index": 4}),
        ("return pull request #7 from acme/site", "gitea.repoGetPullRequest", {"index": 7}),
        ("return the repo acme/site", "gitea.repoGet", {}),
        ("confirm pull request 5 in acme/site merged", "gitea.repoGetPullRequest", {"index": 5}),
        (
            "create an issue in acme/site titled Install and configure nginx",
            "gitea.issueCreateIssue",
            {"title": "Install and configure nginx"},
        ),
        ("clone url acme/site", "gitea.repoGet", {}),
        ("clone url of acme/site", "gitea.repoGet", {}),
        ("fork acme/site", "gitea.createFork", {}),
    ],
)
def test_the_likes_of_those_refusals_still_run(real, query, route, arguments):
    plan = real.plan(query)
    assert ([(c.route, c.arguments) for c in plan.calls], plan.executable) == (
        [(route, SITE | arguments)],
        True,
    )


def test_to_email_someone_is_not_to_add_an_address(real):
    only = ["gitea.userAddEmail", "gitea.repoGet"]
    assert not real.plan(PlanRequest(query="email bob@example.com", only=only)).executable
    assert real.plan(PlanRequest(query="add the email bob@example.com", only=only)).executable
