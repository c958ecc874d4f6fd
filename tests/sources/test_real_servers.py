"""Gitea and Jupyter Server, each called through the document that it serves."""

import pytest

from routebus.config.tools import ToolConfig
from routebus.sources.load import load_declared
from tests.sources.documents import result
from tests.support.gitea import Gitea
from tests.support.jupyter import Jupyter

pytestmark = pytest.mark.xdist_group("real_servers")

REPO = {"owner": Gitea.user, "repo": "charts"}


@pytest.fixture(scope="module")
def gitea():
    with Gitea() as running:
        running.api("POST", "/user/repos", {"name": "charts", "auto_init": True})
        yield running


@pytest.fixture
def gitea_client(gitea, client_for, monkeypatch):
    async def connect(scheme="AuthorizationHeaderToken", secret=None):
        monkeypatch.setenv("GITEA_SECRET", secret or f"token {gitea.token}")
        config = ToolConfig(openapi=gitea.document_url, credentials={scheme: "env:GITEA_SECRET"})
        imported = await load_declared("gitea", config)
        assert imported.skipped == [] and len(imported.tools[0].endpoints) > 400
        return await client_for(imported.tools, gitea=config)

    return connect


async def test_gitea_reads_and_writes(gitea, gitea_client):
    client = await gitea_client()
    assert (await result(client, "gitea.userCurrentPutStar", REPO)).status == "ok"
    stars = await result(client, "gitea.repoGet", REPO, fields=["stars_count"])
    assert stars.data == {"stars_count": 1}
    found = await result(client, "gitea.repoSearch", {"q": "chart"}, fields=["full_name"])
    assert found.data == {"data": [{"full_name": "keeper/charts"}]}

    issue = await result(client, "gitea.issueCreateIssue", REPO | {"title": "Bóia à deriva"})
    chart = {"index": issue.data["number"], "attachment": "data:text/plain;name=bay.txt;base64,AP8="}
    assert (await result(client, "gitea.issueCreateIssueAttachment", REPO | chart)).status == "ok"
    (stored,) = gitea.api("GET", "/repos/keeper/charts/issues")
    assert (stored["title"], [(a["name"], a["size"]) for a in stored["assets"]]) == (
        "Bóia à deriva",
        [("bay.txt", 2)],
    )

    nested = REPO | {"filepath": "north sea/depths.txt"}
    assert (await result(client, "gitea.repoCreateFile", nested | {"content": "NDI="})).status == "ok"
    assert (await result(client, "gitea.repoGetRawFile", nested)).data == "42"

    missing = await result(client, "gitea.repoGet", REPO | {"repo": "absent"})
    assert (missing.status, missing.error.status) == ("failed", 404) and missing.error.body["message"]


@pytest.mark.parametrize("scheme", ["BasicAuth", "AccessToken"])
async def test_gitea_takes_each_kind_of_credential(gitea, gitea_client, scheme):
    secret = f"{gitea.user}:{gitea.password}" if scheme == "BasicAuth" else gitea.token
    me = await result(await gitea_client(scheme, secret), "gitea.userGetCurrent", fields=["login"])
    assert me.data == {"login": gitea.user}


async def test_jupyter_keeps_a_file(tmp_path, client_for, monkeypatch):
    with Jupyter(tmp_path) as jupyter:
        monkeypatch.setenv("JUPYTER_SECRET", jupyter.authorization)
        headers = {"Authorization": "env:JUPYTER_SECRET"}
        config = ToolConfig(openapi=jupyter.document_url, base_url=jupyter.url, headers=headers)
        client = await client_for((await load_declared("jupyter", config)).tools, jupyter=config)
        (jupyter.root / "ship log").mkdir()
        path, file = "ship log/day 1.txt", jupyter.root / "ship log/day 1.txt"

        saved = {"path__path": path, "type": "file", "format": "text", "content": "calm"}
        assert (await result(client, "jupyter.put_api_contents_path", saved)).status == "ok"
        assert file.read_text() == "calm"
        read = await result(client, "jupyter.get_api_contents_path", {"path": path}, fields=["content"])
        assert read.data == {"content": "calm"}
        root = await result(client, "jupyter.get_api_contents_path", {"path": ""})
        assert [entry["name"] for entry in root.data["content"]] == ["ship log"]
        (warning,) = root.warnings  # the document calls a folder's list of entries a string
        assert root.status == "ok" and warning.startswith("the response strays from its schema at content, ")
        assert (await result(client, "jupyter.delete_api_contents_path", {"path": path})).status == "ok"
        assert not file.exists()
