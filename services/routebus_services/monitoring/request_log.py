"""A log line for each request and each call. Written one at a time, they would slow every request."""

import asyncio
import sys
from contextlib import suppress
from datetime import UTC, datetime

import msgspec

from routebus.base import tracing
from routebus.base.hooks import Observer
from routebus.base.logs import log

_BATCH_SECONDS = 0.05


class _Line(msgspec.Struct, omit_defaults=True, gc=False):
    event: str
    level: str
    service: str
    timestamp: datetime
    request_id: str = ""


class _Answered(_Line, kw_only=True):
    operation: str
    outcome: str
    seconds: float
    caller: str = ""
    trace_id: str = ""


class _Ended(_Line, kw_only=True):
    route: str
    status: str


class RequestLog(Observer):
    def __init__(self, service: str) -> None:
        self._service, self._readable = service, sys.stderr.isatty()
        self._lines: list[_Line] = []

    def answered(self, operation: str, caller: str, outcome: str, id: str, seconds: float) -> None:
        line = _Answered(
            *self._head("request.answered", id),
            operation=operation,
            outcome=outcome,
            seconds=int(seconds * 1e6) / 1e6,
            caller=caller,
            trace_id=tracing.trace_id(),
        )
        self._add(line)

    def ended(self, id: str, route: str, status: str) -> None:
        self._add(_Ended(*self._head("call.ended", id), route=route, status=status))

    def _head(self, event: str, id: str) -> tuple[str, str, str, datetime, str]:
        return event, "info", self._service, datetime.now(UTC), id

    def _add(self, line: _Line) -> None:
        if not self._lines:
            asyncio.get_running_loop().call_later(_BATCH_SECONDS, self.flush)
        self._lines.append(line)

    def flush(self) -> None:
        lines, self._lines = self._lines, []
        with suppress(OSError):
            if self._readable:
                for line in lines:
                    log.info(**{"request_id": ""} | msgspec.to_builtins(line))
            else:
                sys.stderr.write(msgspec.json.Encoder().encode_lines(lines).decode())
