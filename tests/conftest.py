import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support import needs
from tests.support.nats import NatsServer
from tests.support.ollama import OllamaServer
from tests.support.shop import Shop

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Torch's threads spin while they wait for each other, which takes minutes when other tests hold the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(autouse=True, scope="session")
def _private_environment(tmp_path_factory):
    """Keys and caches go to a scratch folder, and the project's programs are on PATH."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        patch.setenv("PATH", needs.SEARCH_PATH)
        patch.delenv("ROUTEBUS_SERVER", raising=False)
        yield


@pytest.fixture
def nats_server(tmp_path):
    server = NatsServer(tmp_path / "nats").start()
    yield server
    server.close()


@pytest.fixture(scope="session")
def ollama(tmp_path_factory):
    with OllamaServer(tmp_path_factory.mktemp("ollama")) as server:
        yield server


@pytest.fixture
def shop(tmp_path):
    with Shop(tmp_path) as server:
        yield server
