"""Spans, and W3C trace context in headers. OpenTelemetry's API records nothing until its SDK is set up.

A span never gets an exception's text, which may quote a request.
"""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Literal

from opentelemetry import context, trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

Kind = Literal["internal", "client", "server", "consumer"]

_HEADERS = ("traceparent", "tracestate")
_MAX_HEADER = 512
"""Headers must fit in the room that is left beside a payload."""
_W3C = TraceContextTextMapPropagator()

_tracer = trace.get_tracer("routebus")


def use(provider: trace.TracerProvider | None) -> None:
    """Send spans to a service's own provider, or with None to the program's global one."""
    global _tracer
    _tracer = trace.get_tracer("routebus", tracer_provider=provider)


@contextmanager
def span(
    name: str, kind: Kind = "internal", received: Mapping[str, str] | None = None, age: float = 0
) -> Iterator[None]:
    """A server or consumer continues the trace in the `received` headers. It began `age` seconds ago."""
    remote = kind in ("server", "consumer")
    current = _tracer.start_span(
        f"routebus.{name}",
        context=_W3C.extract(_trace_headers(received or {})) if remote else None,
        kind=trace.SpanKind[kind.upper()],
        start_time=time.time_ns() - int(age * 1e9),
    )
    token = context.attach(trace.set_span_in_context(current))
    try:
        yield
    except Exception as error:
        current.set_attribute("error.type", type(error).__name__)
        current.set_status(trace.StatusCode.ERROR)
        raise
    finally:
        context.detach(token)
        current.end()


def outgoing_headers() -> dict[str, str]:
    headers: dict[str, str] = {}
    _W3C.inject(headers)
    return _trace_headers(headers)


def trace_id() -> str:
    """Empty outside a trace."""
    current = trace.get_current_span().get_span_context()
    return trace.format_trace_id(current.trace_id) if current.is_valid else ""


def _trace_headers(headers: Mapping[str, str]) -> dict[str, str]:
    return {k.lower(): v for k, v in headers.items() if k.lower() in _HEADERS and len(v) <= _MAX_HEADER}
