"""One service's health checks, and who may read its metrics."""

import json
import os
import subprocess
from contextlib import contextmanager

import httpx2
import pytest

from routebus.base.errors import ConfigError
from routebus.config.services import MonitoringConfig
from routebus_services.monitoring.setup import monitored
from tests.monitoring.watched import samples, soon
from tests.support import needs
from tests.support.cli import COMMAND
from tests.support.nats import NatsServer

TOKEN = "a-token-for-prometheus"


@contextmanager
def planner(folder, server, **env):
    port = needs.free_port()
    env = os.environ | env | {"ROUTEBUS_MONITORING__PORT": str(port)}
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            [*COMMAND, "serve", "planner", "--server", server], cwd=folder, env=env, stderr=log
        )
    try:
        needs.wait_for_port(port, process)
        with httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as http:
            yield process, http
    finally:
        process.kill()
        process.wait()


def test_readiness_follows_nats_while_the_process_stays_alive(tmp_path):
    nats = NatsServer(tmp_path / "nats")
    no_collector = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{needs.free_port()}"}
    with planner(tmp_path, nats.url, **no_collector) as (process, http):
        try:
            for status, change in ((503, nats.start), (200, nats.kill), (503, nats.start), (200, None)):
                soon(lambda wanted=status: http.get("/readyz").status_code == wanted)
                assert http.get("/healthz").status_code == 200
                metrics = samples(http.get("/metrics").text)
                assert metrics["ready",] == (status == 200)
                if status == 503:
                    assert ("audit_bytes",) not in metrics
                if change:
                    change()
            assert subprocess.run([*COMMAND, "tools", "list", "--server", nats.url]).returncode == 0
            process.terminate()
            assert process.wait(60) == 0  # although its span has nowhere to go
        finally:
            nats.close()
    lines = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    assert {"bus.error", "service.ready", "service.drained"} <= {line["event"] for line in lines}
    assert {line["service"] for line in lines} == {"planner"}


async def statuses(config, *headers):
    async with (
        monitored("analyzer", config, lambda: None) as url,
        httpx2.AsyncClient(trust_env=False) as http,
    ):
        assert (await http.get(f"{url}/healthz")).status_code == 200
        return [(await http.get(f"{url}/metrics", headers=each)).status_code for each in headers]


async def test_without_a_token_metrics_are_for_loopback_names():
    hosts = [{"Host": host} for host in ("localhost:9464", "[::1]:9464", "rebound.example", "[")]
    assert await statuses(MonitoringConfig(port=0), {}, *hosts) == [200, 200, 200, 403, 403]


async def test_with_a_token_metrics_are_for_its_holder(monkeypatch):
    monkeypatch.setenv("SCRAPE_TOKEN", TOKEN)
    tried = [{"Authorization": text} for text in (f"Bearer {TOKEN}", "Bearer wrong", TOKEN, b"Bearer \xe9")]
    config = MonitoringConfig(port=0, token="env:SCRAPE_TOKEN")
    assert await statuses(config, {}, *tried) == [401, 200, 401, 401, 401]


async def test_a_port_that_is_taken_is_named():
    async with monitored("analyzer", MonitoringConfig(port=0), lambda: None) as url:
        port = int(url.rpartition(":")[2])
        with pytest.raises(ConfigError, match=f"monitoring cannot listen on 127.0.0.1, port {port}"):
            await statuses(MonitoringConfig(port=port))
