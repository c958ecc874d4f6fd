"""One `routebus up` for the folder: five processes, with metrics on and a collector on loopback."""

from contextlib import ExitStack

import httpx2
import pytest

from tests.monitoring.watched import Collector, Watched
from tests.support import needs
from tests.support.access import SHOP
from tests.support.cli import up
from tests.support.shop import Shop

CONFIG = f"""{SHOP}
[monitoring]
port = 0

[executor]
concurrency = 2

[decision]
enabled = true
endpoint_selection = true
timeout = 60
backend = "moody"

[decision.backends.moody]
kind = "callable"
function = "tests.monitoring.watched:moody"
concurrency = 1
"""


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("monitoring")
    (folder / "routebus.toml").write_text(CONFIG)
    with ExitStack() as leaving:
        shop, collector = leaving.enter_context(Shop(folder)), leaving.enter_context(Collector())
        env = {
            "PYTHONPATH": str(needs.ROOT),
            "GATE": str(folder / "gate"),
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
            "OTEL_BSP_SCHEDULE_DELAY": "50",
        }
        process = leaving.enter_context(up(folder, "--http-port", 0, env=env))
        printed = [line.split() for line in process.printed]
        monitoring = {words[1]: words[2] for words in printed if words[:1] == ["monitoring"]}
        (console,) = [words[1] for words in printed if words[:1] == ["console"]]
        owner = {"Authorization": f"Bearer {(folder / '.routebus/tokens/owner').read_text()}"}
        http = leaving.enter_context(
            httpx2.Client(base_url=console, headers=owner, timeout=60, trust_env=False)
        )
        yield Watched(folder, process.url, monitoring, http, shop, collector)
