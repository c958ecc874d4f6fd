"""`routebus serve decision-worker --backend NAME`."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from routebus.base.errors import ConfigError
from routebus.config.backends import BackendConfig
from routebus.models.backends.build import build_backend
from routebus_services.decision_worker.worker import Worker
from routebus_services.instance import Service

HOSTED_CONCURRENCY = 8
ENCODER_BATCH = 32


@asynccontextmanager
async def running(service: Service) -> AsyncIterator[None]:
    decision = service.config.decision
    name = service.backend or decision.backend
    if name is None or name not in decision.backends:
        known = ", ".join(sorted(decision.backends)) or "none"
        raise ConfigError(
            f"--backend must name a [decision.backends.NAME] section of the configuration (it has: {known})"
        )
    config = decision.backends[name]
    worker = Worker(
        service.nc,
        name,
        await asyncio.to_thread(build_backend, config),
        service.id,
        model=config.model or config.function or config.kind,
        concurrency=config.concurrency or (HOSTED_CONCURRENCY if config.kind == "jev" else 1),
        batch_size=config.batch_size or _batch_size(config),
        replicas=service.config.bus.replicas,
    )
    service.details.update(backend=name, kind=config.kind, model=worker.model, decisions=worker.counts)
    async with worker.serving():
        yield


def _batch_size(config: BackendConfig) -> int:
    """Only a ready encoder is known to gain: another embedder may treat its first text as the one query."""
    return ENCODER_BATCH if config.kind == "embedding" and not config.function else 1
