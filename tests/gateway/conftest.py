"""One bus for the whole folder: real NATS, every service, two gateways and a shop's API on loopback."""

import json
from contextlib import AsyncExitStack
from dataclasses import dataclass

import httpx2
import pytest
import pytest_asyncio

from routebus.registry.sync import sync_tools
from tests.gateway.shop import CONFIG, DOCUMENT, TOKENS, serve_shop
from tests.support.bus import Bus, configured
from tests.support.http import HttpServer
from tests.support.nats import NatsServer


@dataclass
class Site:
    bus: Bus
    shop: HttpServer
    url: str
    replica: str
    http: httpx2.AsyncClient

    async def send(self, caller, method, path, **options):
        headers = {"Authorization": f"Bearer {TOKENS[caller]}"} | options.pop("headers", {})
        return await self.http.request(method, self.url + path, headers=headers, **options)

    async def get(self, caller, path, /, **query):
        response = await self.send(caller, "GET", path, params=query)
        assert response.status_code == 200, response.text
        return response.json()

    async def post(self, caller, path, **body):
        response = await self.send(caller, "POST", path, json=body)
        assert response.status_code == 200, response.text
        return response.json()


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def running_site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gateway")
    (folder / "shop.json").write_text(json.dumps(DOCUMENT))
    for caller, token in TOKENS.items():
        (folder / f"{caller}.token").write_text(f"{token}\n")
    async with AsyncExitStack() as stack:
        shop = serve_shop(stack.enter_context(HttpServer()))
        nats = NatsServer(folder / "nats").start()
        stack.callback(nats.close)
        config = configured(folder, CONFIG.replace("SHOP_URL", shop.url))
        bus = await stack.enter_async_context(Bus(nats.url, config))
        await sync_tools(bus.registry, config)
        await bus.start("analyzer", "executor", "planner")
        urls = [(await bus.start("gateway")).details["url"] for _ in range(2)]
        http = await stack.enter_async_context(httpx2.AsyncClient(timeout=60, trust_env=False))
        yield Site(bus, shop, *urls, http)


@pytest.fixture
def site(running_site):
    running_site.shop.requests.clear()
    return running_site
