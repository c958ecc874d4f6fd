"""Turning on what is configured. What is not is never imported."""

import logging
import os
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, AsyncExitStack, asynccontextmanager, nullcontext
from typing import TYPE_CHECKING

from routebus.base import hooks
from routebus.base.logs import log
from routebus_services.monitoring.request_log import RequestLog

if TYPE_CHECKING:
    from routebus.config.services import MonitoringConfig
    from routebus_services.instance import Service


@asynccontextmanager
async def monitored(
    name: str, config: "MonitoringConfig", ready: Callable[[], "Service | None"]
) -> AsyncIterator[str | None]:
    """Gives the address of the health checks, if they are on."""
    async with AsyncExitStack() as stack:

        def observe(observer: hooks.Observer) -> None:
            hooks.observers.append(observer)
            stack.callback(hooks.observers.remove, observer)

        stack.enter_context(traced(name))
        if log.is_enabled_for(logging.INFO):
            observe(request_log := RequestLog(name))
            stack.callback(request_log.flush)
        url = None
        if config.port is not None:
            from routebus_services.monitoring.metrics import Metrics
            from routebus_services.monitoring.server import listening

            observe(metrics := Metrics(name))
            url = await stack.enter_async_context(listening(name, config, metrics, ready))
        yield url


def traced(name: str) -> AbstractContextManager[None]:
    """Export spans if the standard variables name a collector."""
    if not _otlp("ENDPOINT") or _variable("SDK_DISABLED") == "true" or _variable("TRACES_EXPORTER") == "none":
        return nullcontext()
    # These variables are often set for a whole host, so they must not keep a service from starting.
    if _otlp("PROTOCOL") not in ("", "http/protobuf"):
        log.warning("tracing.off", reason="only http/protobuf is sent; set OTEL_EXPORTER_OTLP_PROTOCOL to it")
        return nullcontext()
    try:
        from routebus_services.monitoring.traces import exporting
    except ImportError:
        log.warning("tracing.off", reason="it needs the otel extra: pip install 'routebus[otel]'")
        return nullcontext()
    return exporting(name)


def _variable(name: str) -> str:
    return os.environ.get(f"OTEL_{name}", "").strip().lower()


def _otlp(name: str) -> str:
    return _variable(f"EXPORTER_OTLP_TRACES_{name}") or _variable(f"EXPORTER_OTLP_{name}")
