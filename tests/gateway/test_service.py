import asyncio
import socket
import subprocess
import sys
import threading
from contextlib import AsyncExitStack

import httpx2
import pytest

from routebus.base.errors import ConfigError
from routebus.config.load import Config
from routebus_services.gateway import service
from routebus_services.gateway.identity import Identities
from routebus_services.gateway.provider import UnauthorizedError
from routebus_services.instance import Service
from tests.bus.access.secured import Secured
from tests.gateway.shop import BIKE, TOKENS
from tests.support.access import QUERY
from tests.support.bus import Bus, configured, eventually
from tests.support.http import Reply

TOKEN = '[[gateway.tokens]]\ncaller = "{}"\nsecret = "{}"\n'
ADMIN = {"roles": ["admin"]}
BEARER = {"Authorization": f"Bearer {TOKENS['agent']}"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[gateway]\nhost = "0.0.0.0"', "needs \\[\\[gateway.tokens"),
        ('[gateway]\nnames = ["proxy.example.test"]', "needs \\[\\[gateway.tokens"),
        (TOKEN.format("agent", "0123456789abcdef"), "not the secret itself"),
        (TOKEN.format("anonymous", "env:LONG"), "must not be anonymous"),
        (TOKEN.format("two.tokens", "env:LONG"), "letters, digits"),
        (TOKEN.format("agent", "env:SHORT"), "16 to"),
        (TOKEN.format("agent", "env:ROUTEBUS_ABSENT"), "unset or empty"),
        (TOKEN.format("agent", "env:LONG") + TOKEN.format("other", "env:LONG"), "same as another"),
    ],
)
def test_unsafe_settings_are_refused_without_showing_a_secret(tmp_path, monkeypatch, text, cause):
    monkeypatch.setenv("SHORT", "0123456789")
    monkeypatch.setenv("LONG", "0123456789abcdef")
    with pytest.raises(ConfigError, match=cause) as raised:
        Identities(configured(tmp_path, text))
    assert "0123456789" not in str(raised.value)


def test_the_command_refuses_to_listen_beyond_loopback_without_tokens(tmp_path, nats_server):
    command = [sys.executable, "-m", "routebus_services", "serve", "gateway", "--server", nats_server.url]
    run = subprocess.run([*command, "--host", "192.0.2.1"], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 2 and "[[gateway.tokens]]" in run.stderr


async def test_without_tokens_it_admits_nobody():
    with pytest.raises(UnauthorizedError, match="no token"):
        await Identities(Config()).of("")


@pytest.fixture
def one_token(monkeypatch):
    monkeypatch.setenv("AGENT", TOKENS["agent"])
    return Config(gateway={"port": 0, "tokens": [{"caller": "agent", "secret": "env:AGENT"} | ADMIN]})


async def test_only_the_default_port_gives_way(nats_server, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setattr(service, "DEFAULT_PORT", port)
        async with Bus(nats_server.url) as bus:
            assert httpx2.URL((await bus.start("gateway")).details["url"]).port != port
            bus.config.gateway.port = port
            with pytest.raises(ConfigError, match=f"port {port}: Address already in use"):
                await bus.start("gateway")


async def test_readiness_follows_the_services_and_nats(nats_server, one_token):
    async with Bus(nats_server.url, one_token) as bus:
        url = (await bus.start("gateway")).details["url"]
        async with httpx2.AsyncClient(base_url=url, headers=BEARER, timeout=60) as http:

            async def until_missing(*names):
                async def probe():
                    response = await http.get("/readyz")
                    return response.json()["missing"] == list(names) and response.status_code

                return await eventually(probe)

            assert await until_missing("planner", "executor") == 503
            refused = await http.post("/v1/plan", json={"query": "anything"})
            assert refused.status_code == 503 and "no planner" in refused.text
            await bus.start("executor", "planner")
            assert await until_missing() == 200
            nats_server.kill()
            assert await until_missing("nats") == 503
            assert (await http.get("/healthz")).status_code == 200
            for path in ("/v1/tools", "/v1/audit", "/v1/versions", "/v1/services"):
                assert (await http.get(path)).status_code == 503, path
            nats_server.start()
            assert await until_missing() == 200


@pytest.mark.asyncio(loop_scope="session")
async def test_stopping_answers_the_requests_in_flight(site, one_token):
    release = threading.Event()
    site.shop.reply(Reply(json=BIKE, delay=release), path="/bikes/9")
    async with Bus(site.bus.url, one_token) as bus:
        url = (await bus.start("gateway")).details["url"]
        call = {"route": "shop.getBike", "arguments": {"bike_id": 9}}
        calling = asyncio.create_task(site.http.post(f"{url}/v1/call", json=call, headers=BEARER))
        await eventually(lambda: site.shop.requests)
        stopping = asyncio.create_task(bus.stop())

        def refuses_connections():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", httpx2.URL(url).port)) != 0

        await eventually(refuses_connections)
        release.set()
        assert (await calling).json()["results"][0]["data"] == BIKE
        await stopping


async def test_it_needs_no_more_than_its_own_user_on_a_bus_with_accounts(tmp_path, monkeypatch):
    monkeypatch.setenv("CAROL", token := "0123456789abcdef")
    async with AsyncExitStack() as stack:
        await (bus := Secured(stack, tmp_path)).start()
        tokens = [{"caller": "carol", "secret": "env:CAROL", "roles": ["admin"]}]
        config = Config(server=bus.access.login("gateway"), gateway={"port": 0, "tokens": tokens})
        gateway = Service("gateway", await bus.connect("gateway"), config)
        await stack.enter_async_context(service.running(gateway))
        headers = {"Authorization": f"Bearer {token}"}
        async with httpx2.AsyncClient(base_url=gateway.details["url"], headers=headers, timeout=60) as http:
            run = (await http.post("/v1/run", json={"query": QUERY})).json()
            assert run["execution"]["results"][0]["status"] == "ok"
            story = (await http.get(f"/v1/audit/{run['plan']['id']}")).json()
            assert {step["event"]["caller"] for step in story["steps"]} == {"carol"}
            for path in ("tools", "approvals", "audit", "stats?since=2020-01-01T00:00:00Z", "versions/1"):
                assert (await http.get(f"/v1/{path}")).status_code == 200, path

            async def ready():
                return (await http.get("/readyz")).is_success

            await eventually(ready)
