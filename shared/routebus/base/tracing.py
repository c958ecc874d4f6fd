"""Spans, and W3C trace context in headers. Nothing happens until a program has loaded OpenTelemetry's SDK.

A span never gets an exception's text, which may quote a request.
"""

import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from opentelemetry.trace import Span, TracerProvider

Kind = Literal["internal", "client", "server", "consumer"]

_SDK = "opentelemetry.sdk.trace"
_HEADERS = ("traceparent", "tracestate")
_MAX_HEADER = 512
"""Headers must fit in the room that is left beside a payload."""
_NO_SPAN = nullcontext()

provider: "TracerProvider | None" = None
"""A service's own. Without one, spans go to the program's global provider."""


def span(
    name: str, kind: Kind = "internal", received: Mapping[str, str] | None = None, age: float = 0
) -> "AbstractContextManager[Span | None]":
    """A server or consumer continues the trace in the `received` headers. It began `age` seconds ago."""
    return _span(name, kind, received or {}, age) if _SDK in sys.modules else _NO_SPAN


def outgoing_headers() -> dict[str, str]:
    if _SDK not in sys.modules:
        return {}
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    headers: dict[str, str] = {}
    TraceContextTextMapPropagator().inject(headers)
    return _trace_headers(headers)


def trace_id() -> str:
    from opentelemetry import trace

    context = trace.get_current_span().get_span_context()
    return trace.format_trace_id(context.trace_id) if context.is_valid else ""


def _trace_headers(headers: Mapping[str, str]) -> dict[str, str]:
    return {k.lower(): v for k, v in headers.items() if k.lower() in _HEADERS and len(v) <= _MAX_HEADER}


@contextmanager
def _span(name: str, kind: Kind, received: Mapping[str, str], age: float) -> Iterator["Span"]:
    from opentelemetry import trace
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    remote = kind in ("server", "consumer")
    with trace.get_tracer("routebus", tracer_provider=provider).start_as_current_span(
        f"routebus.{name}",
        context=TraceContextTextMapPropagator().extract(_trace_headers(received)) if remote else None,
        kind=trace.SpanKind[kind.upper()],
        start_time=time.time_ns() - int(age * 1e9),
        record_exception=False,
        set_status_on_exception=False,
    ) as current:
        try:
            yield current
        except Exception as error:
            current.set_attribute("error.type", type(error).__name__)
            current.set_status(trace.StatusCode.ERROR)
            raise
