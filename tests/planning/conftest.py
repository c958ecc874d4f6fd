import asyncio

import pytest

from routebus import load_tools
from tests.planning import catalog
from tests.planning.drivers import InProcess, over_the_bus
from tests.support import needs
from tests.support.nats import NatsServer

REAL = {
    "gitea": "gitea.json",
    "time": "mcp-time.tools.json",
    "git": "mcp-git.tools.json",
    "files": "mcp-filesystem.tools.json",
    "tmdb": "tmdb.json",
    "petstore": "petstore.yaml",
}


@pytest.fixture(scope="module")
def bus(tmp_path_factory):
    server = NatsServer(tmp_path_factory.mktemp("nats")).start()
    try:
        with over_the_bus(server.url) as driver:
            yield driver
    finally:
        server.close()


@pytest.fixture(scope="module", params=["sync", "async", "bus"])
def planner(request):
    """Builds a planner over the small catalog, on each of the three drivers."""
    if request.param == "bus":
        return request.getfixturevalue("bus").planner
    return InProcess(request.param == "async").planner


@pytest.fixture(scope="session")
def real_registry():
    imported = [
        asyncio.run(load_tools(needs.data("catalogs", file), name=name, trust_hints=True))
        for name, file in REAL.items()
    ]
    return catalog.registry([tool for each in imported for tool in each.tools])
