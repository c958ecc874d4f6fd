import asyncio

import pytest

from routebus import SchemaPlanner, load_tools
from tests.planning.catalog import registry
from tests.support import needs

DEVTOOLS = {
    "gitea": "gitea.json",
    "time": "mcp-time.tools.json",
    "git": "mcp-git.tools.json",
    "files": "mcp-filesystem.tools.json",
    "jupyter": "jupyter-server.yaml",
}


@pytest.fixture(autouse=True)
def _own_vector_cache(monkeypatch, tmp_path):
    """Downloaded models stay where they are."""
    monkeypatch.setattr("routebus.models.encoders.dense.default_folder", lambda: tmp_path / "vectors")


@pytest.fixture(scope="session")
def devtools():
    """Gitea beside three MCP servers and Jupyter."""
    imported = (load_tools(needs.data("catalogs", file), name=name) for name, file in DEVTOOLS.items())
    return SchemaPlanner(registry([tool for each in imported for tool in asyncio.run(each).tools]))
