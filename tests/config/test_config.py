import pytest

from routebus.base.errors import ConfigError
from routebus.config.load import load_config
from tests.support.bus import configured

TEXT = """\
[tools.crm]
openapi = "specs/crm.json"
credentials = { Token = "file:crm.token" }

[[policy.rules]]
effect = "allow"
operation = "crm.caf\u00e9*"
"""


def test_paths_are_relative_to_the_file(tmp_path):
    tool = configured(tmp_path, TEXT).tools["crm"]
    assert (tool.openapi, tool.credentials) == (
        f"{tmp_path}/specs/crm.json",
        {"Token": f"file:{tmp_path}/crm.token"},
    )


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "windows.toml").write_text(TEXT.replace("\n", "\r\n"), "utf-8-sig", newline="")
    assert load_config(tmp_path / "windows.toml").model_dump() == configured(tmp_path, TEXT).model_dump()


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named(tmp_path, encoding):
    (tmp_path / "other.toml").write_text(TEXT, encoding)
    with pytest.raises(ConfigError, match="save it as UTF-8"):
        load_config(tmp_path / "other.toml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[polcy]", "unknown key polcy"),
        ("[policy]\nallow_mutation = true", "unknown key policy.allow_mutation"),
        ('[[policy.rules]]\neffect = "deny"\noperaton = "x"', r"unknown key policy.rules\[1\].operaton"),
        ('[[policy.limits]]\nper = "tool"', "give calls or concurrency"),
        ('[tools.a]\nmcp = "mcp-server-time"', "a command as a list"),
        ("[executor]\napproval_seconds = 1e6", "at least twice"),
        ("[policy", "not valid TOML"),
        ("a = " + "[" * 5_000, "not valid TOML"),
    ],
    ids=range(8),
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(ConfigError, match=message):
        configured(tmp_path, text)


def test_a_pasted_secret_is_refused_and_not_repeated(tmp_path):
    with pytest.raises(ConfigError, match="must be a reference") as refusal:
        configured(tmp_path, TEXT.replace("file:crm.token", "hunter2"))
    assert "hunter2" not in str(refusal.value)


def test_the_environment_overrides_the_file(tmp_path, monkeypatch):
    monkeypatch.setenv("ROUTEBUS_POLICY__ALLOW_MUTATIONS", "true")
    monkeypatch.setenv("ROUTEBUS_ALLOWED_HOSTS", '["crm.internal"]')
    config = configured(tmp_path, "[policy]\nallow_mutations = false")
    assert (config.policy.allow_mutations, config.allowed_hosts) == (True, ["crm.internal"])
    monkeypatch.setenv("ROUTEBUS_POLICY__ALLOW", "true")
    with pytest.raises(ConfigError, match=r"unknown key policy\.allow"):
        load_config()
