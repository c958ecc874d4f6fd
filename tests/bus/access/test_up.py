"""`routebus up --access`, used as a person would."""

import json

import psutil

from routebus.bus.access.folder import AccessFolder
from tests.support import needs
from tests.support.access import DECISIONS, QUERY, SHOP, USERS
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
