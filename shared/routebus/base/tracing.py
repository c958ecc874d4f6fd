"""Spans, and W3C trace context in headers. OpenTelemetry's API records nothing until its SDK is set up.

A span never gets an exception's text, which may quote a request.
"""

import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer, TracerProvider
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

Kind = Literal["internal", "client", "server", "consumer"]

_HEADERS = ("traceparent", "tracestate")
_MAX_HEADER = 512
"""Headers must fit in the room that is left beside a payload."""
_NO_SPAN = nullcontext()

_provider: "TracerProvider | None" = None


def use(provider: "TracerProvider | None") -> None:
    """Send spans to a service's own provider, or with None to the program's global one."""
    global _provider
    _provider = provider
    _tracer.cache_clear()


@cache
def _tracer() -> "Tracer":
    from opentelemetry import trace

    return trace.get_tracer("routebus", tracer_provider=_provider)


@cache
def _w3c() -> "TraceContextTextMapPropagator":
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    return TraceContextTextMapPropagator()


def _may_record() -> bool:
    """A program that has not loaded OpenTelemetry has no provider, and need not pay for loading it."""
    api = sys.modules.get("opentelemetry.trace")
    return bool(api and (_provider or not isinstance(api.get_tracer_provider(), api.ProxyTracerProvider)))


def span(
    name: str, kind: Kind = "internal", received: Mapping[str, str] | None = None, age: float = 0
) -> AbstractContextManager[None]:
    """A server or consumer continues the trace in the `received` headers. It began `age` seconds ago."""
    headers = _trace_headers(received) if received else {}
    return _span(name, kind, headers, age) if headers or _may_record() or trace_id() else _NO_SPAN


@contextmanager
def _span(name: str, kind: Kind, received: Mapping[str, str], age: float) -> Iterator[None]:
    from opentelemetry import context, trace

    current = _tracer().start_span(
        f"routebus.{name}",
        context=_w3c().extract(received) if kind in ("server", "consumer") else None,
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
    if not trace_id():
        return {}
    headers: dict[str, str] = {}
    _w3c().inject(headers)
    return _trace_headers(headers)


def trace_id() -> str:
    """Empty outside a trace."""
    if not (api := sys.modules.get("opentelemetry.trace")):
        return ""
    current = api.get_current_span().get_span_context()
    return api.format_trace_id(current.trace_id) if current.is_valid else ""


def _trace_headers(headers: Mapping[str, str]) -> dict[str, str]:
    return {k.lower(): v for k, v in headers.items() if k.lower() in _HEADERS and len(v) <= _MAX_HEADER}
