"""The file's own commands, environment, mounts and health checks make a working stack."""

import json
import time
from contextlib import ExitStack

import httpx2

from routebus.bus.access.folder import AccessFolder
from tests.deployment.containers import Container, published_ports
from tests.support import needs
from tests.support.access import FIRST_OPTION, QUERY, SHOP
from tests.support.cli import routebus
from tests.support.shop import Shop


def edit(file, *changes):
    text = file.read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    file.write_text(text)


def await_health(container):
    give_up = time.monotonic() + 180
    while not container.healthy():
        assert container.process.poll() is None and time.monotonic() < give_up, container.log
        time.sleep(0.5)


def test_the_default_services_with_two_workers(checkout, tmp_path):
    needs.program("wget")
    ports, deploy = published_ports(), checkout.folder / "deploy"
    checkout.prepare("--client", "alice", "--tls", "--address", f"127.0.0.1:{ports['4222']}")
    access = AccessFolder(deploy / "access")
    edit(
        deploy / "config/routebus.toml",
        ("[[gateway.tokens]]", f"{SHOP}\n[[gateway.tokens]]"),
        ("enabled = false", "enabled = true\ntimeout = 60"),
        ('kind = "embedding"\nmin_similarity = 0.2', FIRST_OPTION),  # so that no model is downloaded
    )
    project = checkout.project()
    names = [name for name, service in project["services"].items() if "profiles" not in service]

    with Shop(deploy / "config") as shop, ExitStack() as stack:

        def start(name, copy=""):
            container = Container(tmp_path / f"{name}{copy}", project, name, ports).start()
            stack.callback(container.process.wait)
            stack.callback(container.process.kill)
            return container

        await_health(start("nats"))
        services = [start(name) for name in names if name != "nats"] + [start("decision-worker", "-2")]
        registry = start("registry")
        assert registry.process.wait() == 0, registry.log
        for container in services:
            await_health(container)

        alice = ["--json", "--server", access.login("alice")]
        (call,) = routebus("plan", QUERY, *alice).json["calls"]
        assert call["explanation"]["candidate_selection"] == "decision_backend"
        parked = routebus("call", "shop.createOrder", "--args", json.dumps({"item": "tea"}), *alice).json

        token = (deploy / "gateway.env").read_text().strip().partition("=")[2]
        with httpx2.Client(
            base_url=f"http://127.0.0.1:{ports['4280']}/v1", timeout=60, trust_env=False
        ) as http:
            approve = f"/approvals/{parked['results'][0]['approval_id']}/approve"
            assert http.post(approve, json={}).status_code == 401
            http.headers["Authorization"] = f"Bearer {token}"
            assert http.post(approve, json={}).status_code == 200
            up = http.get("/services").raise_for_status().json()["services"]
            for container in services:  # its gauges ask NATS, which must permit that
                http.get(f"http://127.0.0.1:{container.monitoring_port}/metrics").raise_for_status()
        assert [status["service"] for status in up].count("decision-worker") == 2
        assert shop.orders == [{"item": "tea"}]

        for container in services:
            container.process.terminate()
        assert [container.process.wait() for container in services] == [0] * len(services)
        assert not any(container.healthy() for container in services)
        assert "Violation" not in (tmp_path / "nats/log").read_text()
