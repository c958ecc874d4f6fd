"""`routebus nats-config`, and the files that it keeps."""

import json
import shutil
import stat
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from routebus.base.errors import ConfigError
from routebus.bus.access.folder import AccessFolder
from routebus.bus.access.permissions import SERVICE_USERS
from routebus.bus.access.roster import Roster
from routebus.bus.access.server_config import server_config
from routebus.store.connection import servers, tls_context, user_of
from tests.support import needs
from tests.support.cli import routebus


@pytest.fixture
def access(tmp_path):
    ran = routebus("nats-config", tmp_path / "access", "--client", "alice", "--approver", "bob", "--tls")
    assert ran.code == 0, ran.err
    return AccessFolder(tmp_path / "access")


def secrets(access):
    return {name: user.secret for name, user in access.read().users.items()}


def contents(access):
    return {path: path.read_bytes() for path in access.path.rglob("*") if path.is_file()}


def test_each_user_has_its_own_secret_in_private_files_and_none_is_printed(access):
    ran = routebus("nats-config", access.path, "--admin", "ada", "--json")
    assert {line["user"] for line in ran.lines} == {*SERVICE_USERS, "alice", "bob", "ada"}
    assert len(set(secrets(access).values())) == len(ran.lines)
    printed = ran.out + ran.err + routebus("nats-config", access.path).out
    for name, secret in secrets(access).items():
        holders = {path.name for path, data in contents(access).items() if secret.encode() in data}
        assert holders == {"access.json", "nats.conf", f"{name}.url"}
        assert secret not in printed
        assert "PRIVATE KEY" not in access.user_file(name).read_text()
    for path in [access.path, *access.path.rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600), path


def test_running_again_changes_only_what_is_named(access):
    before, file = secrets(access), access.user_file("executor").read_text()
    changes = ["--client", "carol", "--remove", "bob", "--rotate", "planner", "--admin", "alice"]
    assert routebus("nats-config", access.path, *changes).code == 0
    after = secrets(access)
    assert {name for name in before | after if before.get(name) != after.get(name)} == {
        "carol",
        "bob",
        "planner",
    }
    assert access.read().users["alice"].role == "admin"
    assert not access.user_file("bob").exists()
    assert before["bob"] not in (access.server / "nats.conf").read_text()
    assert access.user_file("executor").read_text() == file and file.startswith("tls://")


def test_addresses_become_a_clusters_urls(access):
    routebus("nats-config", access.path, "--address", "one.example:4222", "--address", "[::1]:5", "--no-tls")
    user = f"nats://alice:{secrets(access)['alice']}"
    assert servers(access.login("alice")) == [f"{user}@one.example:4222", f"{user}@[::1]:5"]
    assert servers(access.login("alice", "a:1,b:2")) == [f"{user}@a:1", f"{user}@b:2"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--approver", "anonymous"], "may approve its own calls"),
        (["--client", "Anonymous"], "differ only in case"),
        (["--client", "Alice"], "differ only in case"),
        (["--admin", "planner"], "a service's user"),
        (["--remove", "executor"], "cannot be removed"),
        (["--remove", "nobody"], "there is no user 'nobody'"),
        (["--rotate", "nobody"], "there is no user 'nobody'"),
        (["--client", "carol", "--admin", "carol"], "one role"),
        (["--client", "alice", "--remove", "alice"], "both added and removed"),
        *((["--client", name], "1 to 64 letters") for name in ("../up", "a.b", "*", ">", 'a"b', "", "a\n")),
        *((["--address", text], "HOST:PORT") for text in ("host", "nats://host:1", "host:0", "a:b@host:1")),
    ],
)
def test_a_bad_request_says_why_and_changes_nothing(access, options, message):
    before = contents(access)
    ran = routebus("nats-config", access.path, "--client", "dora", *options)
    assert (ran.code, contents(access)) == (2, before)
    assert message in ran.err


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    ran = routebus("nats-config", tmp_path)
    assert ran.code == 2 and "new or empty folder" in ran.err
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
    assert routebus("nats-config", tmp_path / "notes.txt").code == 2


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("access.json", lambda text: text[:-20]),
        ("access.json", lambda text: text.replace('"format": 1', '"format": 2')),
        ("access.json", lambda text: text.replace('"secret": "', '"secret": "!')),
        ("authority.pem", lambda text: text[:-200]),
    ],
)
def test_a_damaged_file_is_named_and_never_replaced(access, name, damage):
    known, file = secrets(access), access.path / name
    file.write_text(damage(file.read_text()))
    before = contents(access)
    ran = routebus("nats-config", access.path)
    assert (ran.code, contents(access)) == (2, before)
    assert name in ran.err and not any(secret in ran.err for secret in known.values())


def test_the_first_format_is_still_read(tmp_path):
    shutil.copy(needs.ROOT / "tests/fixtures/access/access.json", tmp_path)
    assert routebus("nats-config", tmp_path).code == 0
    assert (tmp_path / "users/alice.url").read_text() == "nats://alice:not-a-real-secret-1@bus.example:4222\n"


@settings(max_examples=20)
@given(
    st.dictionaries(
        st.from_regex(r"[A-Za-z0-9_@-]{1,64}", fullmatch=True).map(str.lower),
        st.sampled_from(["client", "approver", "admin", "worker"]),
    )
)
def test_nats_accepts_any_users_and_no_client_shares_an_account(tmp_path_factory, roles):
    file = tmp_path_factory.mktemp("any") / "nats.conf"
    file.write_text(server_config(Roster(users=Roster().changed(roles, (), ()))))
    subprocess.run([needs.program("nats-server"), "-t", "-c", file], check=True, capture_output=True)
    for name, account in json.loads(file.read_text().partition("accounts:")[2]).items():
        if clients := [u["user"] for u in account["users"] if roles.get(u["user"]) in ("client", "approver")]:
            assert len(account["users"]) == 1, name
            imported = {each["service"]["subject"].rpartition(".")[2] for each in account["imports"]}
            assert imported == {*clients, "nowhere"}


@pytest.mark.parametrize(
    "save",
    [lambda text: "\ufeff" + text, lambda text: text.replace("\n", "\r\n"), lambda text: f"\n {text}\n\n"],
)
def test_a_users_file_survives_an_editor(access, save):
    login, file = access.login("alice"), access.user_file("alice")
    clean = servers(login), tls_context(login).get_ca_certs()
    file.write_bytes(save(file.read_text()).encode())
    assert (servers(login), tls_context(login).get_ca_certs()) == clean
    assert user_of(login) == "alice"


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"hunter2",
        b"nats://alice:hunter2",
        b"nats://alice:hunter2@host:port",
        b"nats://alice:hunter2,x@host:1",
        b"nats://alice:hunter2@host:1\nnats://bob:hunter2@host:1",
        "nats://alice:hunter2@host:1".encode("utf-16"),
        b"nats://alice:hunter2@host:1\n-----BEGIN CERTIFICATE-----\nhunter2",
        b"nats://alice:hunter2@host:1" + b" " * 70_000,
    ],
    ids=lambda content: ascii(content[:30]),
)
def test_a_bad_users_file_is_named_but_never_quoted(tmp_path, content):
    (file := tmp_path / "login").write_bytes(content)
    with pytest.raises(ConfigError, match="login") as raised:
        tls_context(f"file:{file}")
    assert "hunter2" not in str(raised.value).replace(str(tmp_path), "")
