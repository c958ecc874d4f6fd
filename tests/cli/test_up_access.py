"""Who can do what under a plain `routebus up`, on a data folder that the last open release wrote.

The fixture was written by nats-server 2.9.10, with no logins: the shop, one read, and two orders whose
idempotency keys name how they stood.
"""

import asyncio
import stat
import subprocess
import tarfile
from types import SimpleNamespace

import httpx2
import pytest
from mcp import Client as McpClient
from mcp import StdioServerParameters

from routebus import Client
from routebus.base.errors import ForbiddenError
from routebus.store.logins import own_login
from routebus_services.stack.data_folder import DataFolder
from tests.support import needs
from tests.support.cli import COMMAND, routebus, up
from tests.support.shop import Shop

pytestmark = pytest.mark.xdist_group("up_access")
CONFIG = """
[tools.shop]
base_url = "{url}"

[[policy.rules]]
effect = "require_approval"
operation = "shop.createOrder"
"""


def unpack(data):
    with tarfile.open(needs.ROOT / "tests/fixtures/up-1/data.tar.gz") as archive:
        archive.extractall(data)


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    needs.program("nats-server")
    folder = tmp_path_factory.mktemp("up")
    unpack(data := folder / ".routebus")
    with Shop(folder) as shop:
        (folder / "routebus.toml").write_text(CONFIG.format(url=shop.url))
        with up(folder, "--http-port", 0) as process:
            link = process.stdout.readline().split()[-1]
            yield SimpleNamespace(url=process.url, link=link, folder=folder, data=data, shop=shop)
    assert own_login(process.url) is None


def order(stack, item, *options):
    call = ["call", "shop.createOrder", "--arg", f"item={item}", "--idempotency-key", item, "--json"]
    return routebus(*call, "--server", stack.url, *options).json["results"][0]


def test_the_old_folder_is_whole_and_its_keys_still_guard_their_writes(stack):
    assert order(stack, "done")["data"] == {"ordered": "done"}
    parked = order(stack, "parked")
    assert routebus("approvals", "approve", parked["approval_id"], "--server", stack.url).code == 0
    assert [sent for sent in stack.shop.orders if sent["item"] in ("done", "parked")] == [{"item": "parked"}]
    assert routebus("audit", "verify", "--server", stack.url).code == 0


def test_a_kill_before_or_after_the_move_loses_nothing(tmp_path):
    unpack(tmp_path)
    streams = sorted(path.name for path in tmp_path.glob("nats/jetstream/$G/streams/*"))
    for _ in range(2):
        with DataFolder(tmp_path).claimed():
            assert sorted(path.name for path in tmp_path.glob("nats/jetstream/CORE/streams/*")) == streams
    (tmp_path / "access").mkdir()
    (tmp_path / "access/.draft-left").write_text("half")
    assert DataFolder(tmp_path).identities(1).read().users["owner"].role == "owner"


def test_only_the_owner_approves_its_own_call(stack):
    own = order(stack, "bell")
    assert "approve" not in own["error"]["message"]
    assert routebus("approvals", "approve", own["approval_id"], "--server", stack.url).code == 0
    theirs = order(stack, "horn", "--caller", "alice")["approval_id"]
    agent = f"file:{stack.data}/access/users/agent.url"
    for where in (["--server", stack.url, "--caller", "alice"], ["--server", agent]):
        assert routebus("approvals", "approve", theirs, *where).code == 4
    assert routebus("tools", "add", stack.shop.file, "--replace", "--server", agent).code == 4
    assert {"item": "horn"} not in stack.shop.orders


def test_with_no_login_it_only_plans(stack, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert routebus("plan", "get bike 7", "--server", stack.url).code == 0
    for command in (
        ["run", "get bike 7"],
        ["plan", "get bike 7", "--caller", "owner"],
        ["approvals", "list"],
        ["audit", "tail"],
        ["tools", "add", stack.shop.file, "--replace"],
    ):
        refused = routebus(*command, "--server", stack.url)
        assert refused.code == 4 and "without a login" in refused.err, (command, refused)


def test_the_gateway_needs_a_token(stack):
    console, _, linked = stack.link.partition("/#token=")

    def get(path, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx2.get(console + path, headers=headers, trust_env=False, timeout=60)

    assert {get(path).status_code for path in ("/v1/audit", "/v1/results/exec-1", "/v1/tools", "/mcp")} == {
        401
    }
    assert {get(path).status_code for path in ("/", "/healthz", "/openapi.json")} == {200}
    agent, owner = ((stack.data / "tokens" / name).read_text() for name in ("agent", "owner"))
    assert [get("/v1/me", token).json()["caller"] for token in (agent, owner, linked)] == [
        "agent",
        "owner",
        "owner",
    ]
    assert [get("/v1/approvals", token).status_code for token in (agent, owner)] == [403, 200]


async def test_mcp_has_a_clients_rights_whatever_its_caller(stack):
    command = [*COMMAND[1:], "mcp", "--server", stack.url, "--caller", "carol"]
    async with McpClient(StdioServerParameters(command=COMMAND[0], args=command)) as mcp:
        call = {"route": "shop.createOrder", "arguments": {"item": "lamp"}}
        report = (await mcp.call_tool("call_tool", call)).structured_content
    assert report["status"] == "pending_approval" and "approvals approve" not in str(report)
    async with Client(f"{stack.url}?as=mcp", caller="owner") as relay, Client(stack.url) as owner:
        with pytest.raises(ForbiddenError):
            await relay.approve(report["approval_id"])
        assert "carol" in [approval.caller for approval in await owner.approvals()]


async def test_a_plain_nats_client_runs_with_the_agents_login(stack):
    example = [COMMAND[0], needs.ROOT / "examples/run_with_nats.py", "get bike 7"]
    done = await asyncio.to_thread(subprocess.run, example, cwd=stack.folder, capture_output=True, text=True)
    assert done.stdout.startswith("shop.getBike ok"), done


def test_the_folder_is_closed_to_other_accounts_and_to_git(stack):
    for name in ("nats", "logs", "access", "tokens"):
        assert stat.S_IMODE((stack.data / name).stat().st_mode) == 0o700
    git = [needs.program("git"), "-C", stack.folder]
    subprocess.run([*git, "init", "-q"], check=True)
    assert ".routebus" not in subprocess.check_output([*git, "add", "-An"], text=True)
