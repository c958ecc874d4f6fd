"""Prometheus metrics. Every label's value comes from a fixed set in the code, never from a request.

Counting is plain arithmetic on the event loop, without the client library's locks and label look-ups.
"""

import asyncio
from bisect import bisect_left
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import get_args

import nats.errors
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.utils import floatToGoString

from routebus.base.hooks import Observer
from routebus.bus.work import CONSUMER
from routebus_contracts import subjects
from routebus_contracts.events import AnyEvent, ApprovalChanged, Checked, Finished, Planned
from routebus_contracts.executions import ApprovalState, PolicyEffect, Status
from routebus_contracts.plans import NoRouteReason
from routebus_contracts.questions import Analyze, Compare, Decide, Decided, Failed
from routebus_services.instance import VERSION, Service

BOUNDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_STAGES = {Analyze: "analyze", Compare: "compare", Decide: "decide"}
_FAILURES = ("unavailable", "timeout", "invalid", "error")
_DENIALS = ("policy_denied", "approval_rejected", "approval_expired")


class Counters(defaultdict[tuple[str, ...], int]):
    def __init__(self, name: str, text: str, *labels: str) -> None:
        super().__init__(int)
        self._name, self._text, self._labels = f"routebus_{name}", text, labels

    def expect(self, values: Sequence[str], *first: str) -> None:
        """Start these series at zero, or `increase()` would miss each one's first event."""
        self.update({(*first, value): 0 for value in values})

    def family(self) -> Metric:
        family = CounterMetricFamily(self._name, self._text, labels=self._labels)
        for values, count in self.items():
            family.add_metric(values, count)
        return family


class Timings:
    def __init__(self, name: str, text: str, label: str) -> None:
        self._name, self._text, self._label = f"routebus_{name}", text, label
        # A count for each bound and for the rest, then the sum.
        self._rows: defaultdict[str, list[float]] = defaultdict(lambda: [0] * (len(BOUNDS) + 2))

    def add(self, value: str, seconds: float) -> None:
        row = self._rows[value]
        row[bisect_left(BOUNDS, seconds)] += 1
        row[-1] += seconds

    def family(self) -> Metric:
        family = HistogramMetricFamily(self._name, self._text, labels=[self._label])
        bounds = [*map(floatToGoString, BOUNDS), "+Inf"]  # type: ignore[arg-type,unused-ignore]
        for value, (*counts, total) in self._rows.items():
            family.add_metric([value], list(zip(bounds, accumulate(counts), strict=True)), total)
        return family


class Metrics(Observer):
    def __init__(self, service: str) -> None:
        self.requests = Counters("requests", "Requests answered.", "operation", "outcome")
        self.request_seconds = Timings("request_seconds", "Time to answer a request.", "operation")
        self.stage_seconds = Timings("stage_seconds", "Time in one stage of a plan or a call.", "stage")
        self.plans = Counters("plans", "Plans made.", "result")
        self.no_route = Counters("no_route", "Plans without a route.", "reason")
        self.fallbacks = Counters("fallbacks", "Steps that a plan went on without.", "stage", "reason")
        self.rulings = Counters("rulings", "What policy said to valid calls.", "effect")
        self.approvals = Counters("approvals", "Approvals that entered a state.", "state")
        self.denials = Counters("denials", "Calls that ended denied.", "reason")
        self.calls = Counters("calls", "Calls that ended.", "status")
        self.http = Counters("http_responses", "The gateway's HTTP responses.", "route", "status")
        if service == "planner":
            self.plans.expect(("routed", "missing_arguments", "unplaced", "no_route", "error"))
            self.no_route.expect(get_args(NoRouteReason))
            self.fallbacks.expect(_FAILURES, "analyze")
            self.fallbacks.expect((*_FAILURES, "abstained"), "decide")
        if service == "executor":
            self.rulings.expect(get_args(PolicyEffect))
            self.approvals.expect(get_args(ApprovalState))
            self.denials.expect(_DENIALS)
            self.calls.expect(get_args(Status))
            del self.calls["pending_approval",]

    def collect(self) -> Iterator[Metric]:
        return (family for metric in vars(self).values() if (family := metric.family()).samples)

    def answered(self, operation: str, caller: str, outcome: str, id: str, seconds: float) -> None:
        self.requests[operation, outcome] += 1
        self.request_seconds.add(operation, seconds)

    def responded(self, route: str | None, status: int) -> None:
        self.http[route or "", str(status)] += 1

    def dequeued(self, seconds: float) -> None:
        self.stage_seconds.add("queue", seconds)

    def recorded(self, events: Sequence[AnyEvent], seconds: float) -> None:
        self.stage_seconds.add("audit", seconds)
        for event in events:
            if type(event) is Planned:
                self._planned(event)
            elif type(event) is Checked:
                self.rulings[event.effect,] += 1
            elif type(event) is ApprovalChanged:
                self.approvals[event.state,] += 1
            elif type(event) is Finished and not (event.late or event.settled_by):
                self.calls[event.status,] += 1
                if event.status not in ("denied", "not_sent"):
                    self.stage_seconds.add("call", event.seconds)
                if event.status == "denied" and event.error:
                    self.denials[event.error.code,] += 1

    def _planned(self, event: Planned) -> None:
        plan, own = event.plan, event.seconds
        went_on = plan is not None and plan.no_route not in ("abstained", "decision_failed")
        for exchange in event.exchanges:
            stage, answer = _STAGES[type(exchange.question)], exchange.answer
            self.stage_seconds.add(stage, exchange.seconds)
            own -= exchange.seconds
            if went_on and type(answer) is Failed:
                self.fallbacks[stage, answer.kind] += 1
            elif went_on and type(answer) is Decided and answer.result.abstained:
                self.fallbacks[stage, "abstained"] += 1
        self.stage_seconds.add("match", own)
        if plan is None:
            self.plans["error",] += 1
        elif plan.no_route:
            self.plans["no_route",] += 1
            self.no_route[plan.no_route,] += 1
        else:
            unserved = "unplaced" if plan.unplaced else "missing_arguments"
            self.plans["routed" if plan.executable else unserved,] += 1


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
