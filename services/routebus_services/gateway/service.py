"""The gateway service: HTTP and MCP in front of the bus."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import structlog

from routebus.client import Client
from routebus.config.gateway import DEFAULT_PORT
from routebus.journal.open import open_stream_reader
from routebus.registry.jetstream import open_log
from routebus_services.gateway.app import build_app
from routebus_services.gateway.identity import Identities
from routebus_services.gateway.observed import Observed
from routebus_services.gateway.operations import Bus
from routebus_services.instance import Service
from routebus_services.listening import listen, serving, url_of

log = structlog.get_logger()

MAX_CONNECTIONS = 2_000
_DRAIN_SECONDS = 30


@asynccontextmanager
async def running(service: Service) -> AsyncIterator[None]:
    config, nc = service.config, service.nc
    identities = Identities(config)
    async with AsyncExitStack() as stack:
        client = await stack.enter_async_context(Client(config.server, timeout=config.gateway.timeout))
        registry = await stack.enter_async_context(open_log(nc, config))
        audit = open_stream_reader(nc)
        stack.push_async_callback(audit.store.aclose)
        app = build_app(Bus(client, nc, registry, audit), config.gateway, identities)
        host, port = config.gateway.host, config.gateway.port
        listener = listen("the gateway", host, DEFAULT_PORT if port is None else port, or_any=port is None)
        stack.enter_context(listener)
        await stack.enter_async_context(serving(Observed(app), listener, MAX_CONNECTIONS, _DRAIN_SECONDS))
        service.details["url"] = url_of(listener)
        log.info("gateway.listening", url=url_of(listener), tokens=len(config.gateway.tokens))
        yield
