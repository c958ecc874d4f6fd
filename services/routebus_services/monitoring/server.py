"""`/healthz`, `/readyz` and `/metrics`. They are served by the event loop, so a stuck one fails them."""

import hmac
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from prometheus_client import PROCESS_COLLECTOR, generate_latest
from prometheus_client.core import Metric
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from routebus.base.logs import log
from routebus.config.gateway import is_loopback
from routebus.config.secrets import reveal
from routebus.config.services import MonitoringConfig
from routebus_services.instance import Service
from routebus_services.listening import host_name, listen, serving, url_of
from routebus_services.monitoring.metrics import Metrics, read_gauges

MAX_CONNECTIONS = 100
_NEEDS_TOKEN = "beyond loopback, /metrics needs monitoring.token"


@dataclass
class _Scrape:
    metrics: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


@asynccontextmanager
async def listening(
    name: str, config: MonitoringConfig, metrics: Metrics, ready: Callable[[], Service | None]
) -> AsyncIterator[str]:
    """Gives the address. `ready` gives the service while it can take requests."""
    token = config.token and reveal(config.token)

    async def alive(_: Request) -> Response:
        return JSONResponse({"alive": True})

    async def readiness(_: Request) -> Response:
        return JSONResponse({"ready": True}) if ready() else JSONResponse({"ready": False}, 503)

    async def scrape(request: Request) -> Response:
        if refusal := _refusal(request, config.host, token):
            return refusal
        found = [*await read_gauges(name, ready()), *metrics.collect(), *PROCESS_COLLECTOR.collect()]
        return Response(generate_latest(_Scrape(found)), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    app = Starlette(routes=[Route("/healthz", alive), Route("/readyz", readiness), Route("/metrics", scrape)])
    with listen("monitoring", config.host, config.port or 0) as listener:
        async with serving(app, listener, MAX_CONNECTIONS, drain_seconds=1):
            log.info("monitoring.listening", url=url_of(listener))
            if not (token or is_loopback(config.host)):
                log.warning("monitoring.metrics_closed", reason=_NEEDS_TOKEN)
            yield url_of(listener)


def _refusal(request: Request, host: str, token: str | None) -> Response | None:
    if token:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and hmac.compare_digest(
            given.strip().encode("latin-1"), token.encode()
        ):
            return None
        return PlainTextResponse("send `Authorization: Bearer TOKEN`\n", 401, {"WWW-Authenticate": "Bearer"})
    # A page that has pointed its own DNS name at this address still sends that name.
    if is_loopback(host) and is_loopback(host_name(request)):
        return None
    return PlainTextResponse(f"{_NEEDS_TOKEN}\n", 403)
