"""Pages, look-ups and conditions on a real Gitea, whose pages hold 50 records at most."""

import pytest

from routebus import InMemoryRegistry, LocalClient
from routebus.sources.load import load_declared
from tests.support.bus import configured
from tests.support.gitea import Gitea

HERE = {"owner": Gitea.user, "repo": "atlas"}
REPO = f"/repos/{Gitea.user}/atlas"
SAME_REPO = {"owner": "owner", "repo": "repo"}


@pytest.fixture
async def scene(tmp_path):
    with Gitea() as gitea:
        gitea.api("POST", "/user/repos", {"name": "atlas"})
        for n in range(1, 56):
            gitea.api("POST", f"{REPO}/milestones", {"title": f"v1.{n}"})
        for title in ("Broken links in the footer", "Slow search"):
            gitea.api("POST", f"{REPO}/issues", {"title": title})
        (tmp_path / "token").write_text(f"token {gitea.token}")
        text = f"""[policy]
allow_mutations = true
[tools.gitea]
openapi = "{gitea.document_url}"
base_url = "{gitea.base_url}"
credentials = {{ AuthorizationHeaderToken = "file:token" }}"""
        config, registry = configured(tmp_path, text), InMemoryRegistry()
        registry.update_many((await load_declared("gitea", config.tools["gitea"])).tools)
        async with LocalClient(registry, config) as client:
            yield gitea, client


async def test_lists_are_whole_and_names_become_ids(scene):
    gitea, client = scene

    async def call(name, arguments=None, **options):
        return (await client.call(f"gitea.{name}", HERE | (arguments or {}), **options)).results[0]

    capped = await call("issueGetMilestonesList", {"page": 1, "limit": 100})
    assert (len(capped.data), capped.page.more, capped.page.total) == (50, True, 55)
    rest = await call("issueGetMilestonesList", cursor=capped.page.next)
    assert len({found["id"] for found in capped.data + rest.data}) == 55 and not rest.page.more
    assert (await call("issueGetMilestonesList", count=True)).data == {"count": 55}
    newest = await call("issueGetMilestonesList", order=["-title"], limit=1, fields=["title"])
    assert newest.data == [{"title": "v1.55"}]

    def lookup(route, test, field, argument):
        found = {"where": [test], "field": field, "argument": [argument]}
        return {"route": f"gitea.{route}", "inherits": SAME_REPO} | found

    lookups = [
        lookup(
            "issueListIssues", {"field": "title", "op": "contains", "value": "broken link"}, "number", "index"
        ),
        lookup("issueGetMilestonesList", {"field": "title", "value": "v1.9"}, "id", "milestone"),
    ]
    unplanned = {
        "route": "gitea.issueGetIssue",
        "inherits": SAME_REPO | {"index": "index"},
        "where": [{"field": "milestone.title", "op": "empty"}],
    }
    assert (await call("issueEditIssue", lookups=lookups, condition=unplanned)).status == "ok"
    assert gitea.api("GET", f"{REPO}/issues/1")["milestone"]["title"] == "v1.9"
    again = await call("issueEditIssue", {"state": "closed"}, lookups=lookups, condition=unplanned)
    assert (again.error.code, gitea.api("GET", f"{REPO}/issues/1")["state"]) == ("condition_not_met", "open")
