import pytest

from tests.support.cli import routebus


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def db(shop):
    """Runs a command against a SQLite registry that holds the shop."""
    assert routebus("tools", "add", shop.file, "--db", "r.db").code == 0
    return lambda *arguments: routebus(*arguments, "--db", "r.db")
