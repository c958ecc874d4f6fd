"""`routebus up --access`, used as a person would."""

import json
import subprocess

import psutil

from routebus.bus.access.folder import AccessFolder
from tests.bus.access.secured import new_folder
from tests.support import needs
from tests.support.access import DECISIONS, QUERY, SHOP, USERS, SecuredServer
from tests.support.cli import routebus, up
from tests.support.shop import Shop

ENVIRONMENT = {"PYTHONPATH": str(needs.ROOT)}


def test_the_stack_runs_with_identities_over_tls(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    access = AccessFolder(tmp_path / "access")
    secrets = [user.secret for user in access.update(USERS, tls=True).users.values()]
    (tmp_path / "routebus.toml").write_text(SHOP + DECISIONS)
    with (
        Shop(tmp_path) as shop,
        up(tmp_path, "--access", "access", "--http-port", 0, env=ENVIRONMENT) as stack,
    ):
        scheme, address = stack.url.split("://")
        assert scheme == "tls" and f"?address={address}" in (tmp_path / "up.err").read_text()

        def run(user, *arguments):
            return routebus(*arguments, "--server", access.login(user, address))

        assert run("alice", "run", QUERY).code == 0
        assert len(run("alice", "tools", "list", "--json").lines) == 5
        order = ["call", "shop.createOrder", "--args", json.dumps({"item": "tea"}), "--json"]
        approval = run("alice", *order).json["results"][0]["approval_id"]
        add = ["tools", "add", shop.file, "--name", "second"]
        for command in (["approvals", "approve", approval], add, ["audit", "verify"], ["dead-letters"]):
            refused = run("alice", *command)
            assert refused.code == 4 and "user alice may not" in refused.err, command
        assert run("bob", "approvals", "approve", approval).code == 0
        assert shop.orders == [{"item": "tea"}]
        for command in (add, ["tools", "history"], ["doctor"], ["dead-letters"], ["audit", "verify"]):
            ran = run("ada", *command)
            assert ran.code == 0, ran

        children = psutil.Process(stack.pid).children(recursive=True)
        listening = {
            c.laddr.ip for child in children for c in child.net_connections() if c.status == "LISTEN"
        }
        assert listening == {"127.0.0.1"}
        exposed = [str((child.cmdline(), child.environ())) for child in children]
    exposed += [path.read_text() for path in [tmp_path / "up.err", *tmp_path.glob(".routebus/logs/*")]]
    assert not [secret for secret in secrets if secret in "".join(exposed)]

    forgotten = routebus("up", "--port", 0)
    assert forgotten.code == 2 and "was used with --access" in forgotten.err


def test_data_from_before_identities_is_kept_by_the_command_that_the_error_gives(nats_server, tmp_path):
    with Shop(tmp_path) as shop:
        assert routebus("tools", "add", shop.file, "--name", "shop", "--server", nats_server.url).code == 0
    nats_server.kill()
    access = new_folder(tmp_path)
    refused = routebus("up", "--port", 0, "--data", tmp_path, "--access", access.path)
    assert refused.code == 2
    subprocess.run(refused.err.split("`")[1], shell=True, check=True)
    with SecuredServer(access, nats_server.folder):
        assert routebus("tools", "show", "shop", "--server", access.login("ada")).code == 0
        assert routebus("audit", "verify", "--server", access.login("ada")).code == 0
