"""What is read at the moment of a scrape: readiness, the queues and the room in the audit log."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

import nats.errors
from prometheus_client.core import GaugeMetricFamily, Metric

from routebus.bus.work import CONSUMER
from routebus_contracts import subjects
from routebus_services.instance import VERSION, Service

_ASK_SECONDS = 2


def _gauge(name: str, text: str, value: float | None, **labels: str) -> Metric:
    family = GaugeMetricFamily(f"routebus_{name}", text, labels=list(labels))
    family.add_metric(list(labels.values()), value or 0)
    return family


async def read_gauges(name: str, service: Service | None) -> list[Metric]:
    """`service` is given when it is ready. A figure that NATS does not give is left out, never zero."""
    gauges = [
        _gauge("info", "The service and its release.", 1, service=name, version=VERSION),
        _gauge("ready", "Whether the service is started and connected.", service is not None),
    ]
    if service:
        with suppress(nats.errors.Error, TimeoutError):
            async with asyncio.timeout(_ASK_SECONDS):
                async for gauge in _of_service(service):
                    gauges.append(gauge)
    return gauges


async def _of_service(service: Service) -> AsyncIterator[Metric]:
    js, details = service.nc.jetstream(), service.details
    if service.name == "planner":
        yield _gauge("registry_version", "The registry version in use.", details["registry_version"])
        yield _gauge("routes", "Routes in the index.", details["routes"])
    if service.name == "executor":
        refused = bool(details.get("policy_error"))
        yield _gauge("policy_error", "Whether the last change to the policy was refused.", refused)
        dead = await js.stream_info(subjects.DEAD_STREAM)
        yield _gauge("dead_letters", "Queue messages that no executor could handle.", dead.state.messages)
    if service.name in ("planner", "executor"):
        audit = await js.stream_info(subjects.AUDIT_STREAM)
        yield _gauge("audit_bytes", "The size of the audit log.", audit.state.bytes)
        if (limit := audit.config.max_bytes or 0) > 0:
            yield _gauge("audit_limit_bytes", "The most that the audit log may hold.", limit)
    if service.name == "executor":
        queue, info = "work", await js.consumer_info(subjects.WORK_STREAM, CONSUMER)
    elif backend := details.get("backend"):
        queue, info = f"decide.{backend}", await js.consumer_info(subjects.DECIDE_STREAM, backend)
    else:
        return
    # A call that waits for its tool's slot has been delivered, so the undelivered alone would hide a backlog.
    depth = (info.num_pending or 0) + (info.num_ack_pending or 0)
    yield _gauge("queue_depth", "Messages that are waiting or being worked on.", depth, queue=queue)
