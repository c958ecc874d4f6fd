"""Exporting spans over OTLP/HTTP, with ids and outcomes on them and none of a request's text."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from routebus.base import hooks, tracing
from routebus_contracts.events import AnyEvent, Checked, Finished, Planned
from routebus_services.instance import VERSION

_FLUSH_SECONDS = 3


class _Attributes(hooks.Observer):
    def answered(self, operation: str, caller: str, outcome: str, id: str, seconds: float) -> None:
        _note(request_id=id, caller=caller, outcome=outcome)
        if outcome != "ok":
            trace.get_current_span().set_status(trace.StatusCode.ERROR)

    def responded(self, route: str | None, status: int) -> None:
        span = trace.get_current_span()
        span.set_attributes({"http.route": route or "", "http.response.status_code": status})
        if status >= 500:
            span.set_status(trace.StatusCode.ERROR)

    def recorded(self, events: Sequence[AnyEvent], seconds: float) -> None:
        for event in events:
            match event:
                case Planned(plan=plan) if plan:
                    _note(no_route=plan.no_route, route=plan.calls[0].route if plan.calls else None)
                case Checked():  # unlike an outcome's, its route is known to be a registered one
                    _note(route=event.route, effect=event.effect)
                case Finished():
                    _note(request_id=event.id, plan_id=event.plan_id, status=event.status)
                    if event.status in ("failed", "not_sent", "unknown"):
                        trace.get_current_span().set_status(trace.StatusCode.ERROR)


def _note(**facts: str | None) -> None:
    trace.get_current_span().set_attributes({f"routebus.{k}": v for k, v in facts.items() if v})


@contextmanager
def exporting(name: str) -> Iterator[None]:
    defaults = Resource({"service.name": f"routebus-{name}", "service.version": VERSION})
    resource = Resource.create()
    if str(resource.attributes["service.name"]).startswith("unknown_service"):
        resource = resource.merge(defaults)
    # Not made the global provider: other libraries would put their errors' text into spans.
    provider = TracerProvider(resource=defaults.merge(resource), shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    tracing.use(provider)
    hooks.observers.append(attributes := _Attributes())
    try:
        yield
    finally:
        hooks.observers.remove(attributes)
        tracing.use(None)
        # A collector that is down would hold the exit for as long as the exporter retries.
        flushing = threading.Thread(target=provider.shutdown, daemon=True)
        flushing.start()
        flushing.join(_FLUSH_SECONDS)
