"""`tools import`: an MCP client's configuration becomes sections of `routebus.toml`."""

import json
import random
import string
import sys
import tomllib
from pathlib import Path

import pytest

from routebus.config.load import load_config
from routebus.transports.secrecy import Secrets
from tests.support.cli import routebus
from tests.transports import counter_server

TOML = Path("routebus.toml")
PLAIN = {"command": "npx", "args": ["-y", "@acme/notes@1.2.3"]}


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def imported(content, file="client.json", *options):
    (path := Path(file)).parent.mkdir(exist_ok=True)
    path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return routebus("tools", "import", path, *options)


def one(entry, file="client.json"):
    ran = imported({"mcpServers": {"s": entry}}, file)
    assert ran.code == 0, ran
    return ran, tomllib.loads(TOML.read_text())["tools"]["s"]


def as_run():
    """The server's settings with their references filled in."""
    tool, secrets = load_config(TOML).tools["s"], Secrets()
    tables = {name: secrets.value_of(value) for name, value in (tool.env | tool.headers).items()}
    return secrets.fill(tool.mcp) if isinstance(tool.mcp, str) else list(map(secrets.fill, tool.mcp)), tables


@pytest.mark.parametrize(
    "content",
    [
        {"mcpServers": {"notes": PLAIN}, "theme": "dark"},
        {"servers": {"notes": PLAIN | {"type": "stdio"}}, "inputs": []},
        {"mcp": {"servers": {"notes": PLAIN}}},
        {"projects": {"/": {"mcpServers": {"notes": PLAIN}}}},
        {"context_servers": {"notes": {"command": {"path": "npx", "args": PLAIN["args"]}}}},
        {"mcp": {"notes": {"type": "local", "command": ["npx", *PLAIN["args"]]}}},
        {"mcpServers": {"notes": {"command": "npx -y @acme/notes@1.2.3"}}},
        {"mcpServers": {"notes": {"command": " npx -y ", "args": ["@acme/notes@1.2.3"]}}},
        '\ufeff// mine\r\n{"mcpServers": { /* "old": {} */ "notes": '
        + json.dumps(PLAIN)
        + ", // last\r\n},}",
    ],
)
def test_each_clients_way_of_saving(content):
    assert imported(content).code == 0
    assert {key: tool.mcp for key, tool in load_config(TOML).tools.items()} == {
        "notes": ["npx", *PLAIN["args"]]
    }


@pytest.mark.parametrize(
    ("args", "env"),
    [
        (["--api-key", "{}", "--token={}"], {"NOTES_PASSWORD": "{}", "apiKey": "{}"}),
        (["postgres://ada:{}@db/shop", "-e", "PGPASSWORD={}"], {"DATABASE_URL": "mysql://ada:{}@db"}),
        (["postgres://ada:a/{}@db/shop"], {"PASSWORD": "a${b}{}"}),
        (["--header", "Authorization: Bearer {}"], {"HEADERS": '{"X-Api-Key": "{}"}'}),
        (["--config", '{"secret": "{}"}', "https://h/sse?key={}"], {"GITHUB_PAT": "{}"}),
    ],
)
def test_a_secret_goes_to_a_private_file_and_the_server_gets_it_back(args, env):
    entry = json.loads(json.dumps({"command": "run", "args": args, "env": env}).replace("{}", "opensesame"))
    ran, _ = one(entry)
    assert "opensesame" not in TOML.read_text() + ran.out + ran.err
    assert as_run() == (["run", *entry["args"]], entry["env"])
    folder = Path("secrets/mcp")
    assert {path.stat().st_mode & 0o077 for path in (folder, *folder.glob("s.*"))} == {0}
    assert (folder / ".gitignore").read_text() == "*\n"


def test_a_random_value_is_a_secret_under_any_name():
    draw = random.Random(7)
    alphabets = [string.ascii_letters + string.digits, "0123456789abcdef"] * 100
    keys = ["".join(draw.choices(alphabet, k=32)) for alphabet in alphabets]
    one({"command": "run", "env": {f"V{n}": key for n, key in enumerate(keys)}})
    assert [key for key in keys if key in TOML.read_text()] == []


def test_plain_values_stay_plain():
    env = {"ROOT": "/srv/notes", "REGION": "eu-west-1", "MAX_TOKENS": "4096", "AUTH": "true", "EMPTY": ""}
    env |= {
        "API_URL": "https://notes.example.com/v2",
        "KEY_FILE": "/etc/k.pem",
        "NOTE": 'a "b" \\ {caller} é',
    }
    args = [
        "-e",
        "NOTES_TOKEN",
        "--port",
        "80",
        "--local-timezone=Europe/Oslo",
        "@modelcontextprotocol/server-x",
    ]
    args += ["--no-auth", "/srv/notes", "${1%x}"]
    _, section = one({"command": "run", "args": args, "env": env | {"N": 3, "ON": False}})
    assert section == {"mcp": ["run", *args], "env": env | {"N": "3", "ON": "false"}}
    assert not Path("secrets").exists()


def test_a_secret_beside_a_variable_is_kept_apart_too(monkeypatch):
    monkeypatch.setenv("MINE", "mine")
    _, section = one(
        {"url": "http://h/mcp", "headers": {"Cookie": "a=opensesame; b=${MINE}", "Auth": "Bearer ${MINE}"}}
    )
    assert "opensesame" not in TOML.read_text() and section["headers"]["Auth"] == "Bearer ${env:MINE}"
    assert as_run()[1] == {"Cookie": "a=opensesame; b=mine", "Auth": "Bearer mine"}


def test_a_value_that_looks_like_a_reference_is_passed_as_it_is():
    one({"command": "run", "env": {"DB": "file:./dev.db"}})
    assert as_run()[1] == {"DB": "file:./dev.db"}


@pytest.mark.parametrize("key", ["url", "serverUrl", "httpUrl"])
def test_a_remote_server(key):
    rest = "h.example/s/k7Qm2Xv9Lp4Rt8Wz/mcp?api_key=open%20sesame&team=web"
    _, section = one({key: f"https://ada:pw@{rest}", "headers": {"X-Token": "opensesame", "X-Team": "web"}})
    assert as_run() == (f"https://{rest}", {"Authorization": "Basic YWRhOnB3", "X-Token": "opensesame"})
    assert section["plain_headers"] == {"X-Team": "web"} and section["mcp"].endswith("&team=web")
    assert not any(secret in TOML.read_text() for secret in ("sesame", "k7Qm", "YWRh"))


def test_an_editors_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("MINE", "opensesame")
    Path(".env").write_text("export NOTES_TOKEN='from file'\r\nMODE=fast\n")
    entry = {
        "command": "./bin/notes",
        "args": ["${workspaceFolder}/docs", "${UNSET_HERE:-7}", "Authorization:${A}", "--key=${input:pin}"],
        "env": {"A": "Bearer ${env:MINE}", "B": "${MINE}", "C": "${input:pin}"},
        "envFile": "${workspaceFolder}/.env",
    }
    ran, section = one(entry, ".vscode/mcp.json")
    assert "put it in secrets/mcp/s.pin" in ran.err and section["cwd"] == str(tmp_path)
    Path("secrets/mcp/s.pin").write_text("4711\n")
    assert as_run() == (
        [f"{tmp_path}/bin/notes", f"{tmp_path}/docs", "7", "Authorization:${A}", "--key=4711"],
        {
            "NOTES_TOKEN": "from file",
            "MODE": "fast",
            "A": "Bearer opensesame",
            "B": "opensesame",
            "C": "4711",
        },
    )


def test_the_file_keeps_what_it_had_and_what_is_left_out_is_named():
    TOML.write_bytes(before := b'\xef\xbb\xbf# mine\r\n[tools.old]\r\nmcp = ["old"]')
    servers = {
        "old": PLAIN,
        "my notes.v2": PLAIN | {"autoApprove": ["read"], "disabledTools": ["wipe/all"]},
        "off": PLAIN | {"disabled": True},
        "self": {"command": "/opt/bin/routebus", "args": ["mcp"]},
        "socket": {"url": "ws://h", "headers": {"X-Token": "opensesame"}},
        "odd": {"command": "run", "args": "a"},
        "none": 7,
        "where": {"url": "${BASE}/mcp"},
    }
    lines = imported({"mcpServers": servers}, "client.json", "--json").lines
    assert [line["state"] for line in lines] == ["present", "added", *["skipped"] * 6]
    assert all(line["notes"] for line in lines[1:]) and not Path("secrets").exists()
    config, after = load_config(TOML), TOML.read_bytes()
    assert after.startswith(before) and list(config.tools) == ["old", "my_notes_v2"]
    assert [(rule.operation, rule.hide) for rule in config.policy.rules] == [("my_notes_v2.wipe_all", True)]
    assert imported({"mcpServers": servers}).code == 0 and TOML.read_bytes() == after


def test_an_earlier_secret_is_not_overwritten():
    for secret in ("first", "second"):
        TOML.unlink(missing_ok=True)
        one({"command": "run", "env": {"TOKEN": secret}})
    assert as_run()[1] == {"TOKEN": "second"} and Path("secrets/mcp/s.token").read_text() == "first"


@pytest.mark.parametrize(
    ("content", "toml", "says"),
    [
        ('/*\n*/\n{"mcpServers": {]', "", "line 3"),
        ({"openapi": "3.0.0", "servers": [{"url": "/"}]}, "", "tools add"),
        ({"mcpServers": {"s": PLAIN}}, 'tools = { a = { mcp = ["a"] } }', "write its tables as sections"),
        ({"mcpServers": {"s": PLAIN}}, "oops", "not valid TOML"),
    ],
)
def test_bad_input_changes_nothing(content, toml, says):
    TOML.write_text(toml)
    ran = imported(content)
    assert (ran.code, TOML.read_text()) == (2, toml) and says in ran.err


def test_nothing_runs_until_the_sync(tmp_path):
    script = f"pwd > ran; exec {sys.executable} -I -S {counter_server.__file__}"
    one({"command": "sh", "args": ["-c", script], "env": {"KEY": "opensesame"}, "cwd": str(tmp_path)})
    assert not Path("ran").exists()
    assert routebus("tools", "sync", "--db", "r.db").code == 0 and Path("ran").exists()
    assert routebus("call", "s.bump", "--db", "r.db").code == 4
