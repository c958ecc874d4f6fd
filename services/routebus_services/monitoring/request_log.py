"""A log line for each request. Lines are written in batches: one at a time they would slow the plan path."""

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
    operation: str
    outcome: str
    seconds: float
    caller: str = ""
    request_id: str = ""
    trace_id: str = ""


class RequestLog(Observer):
    def __init__(self, service: str) -> None:
        self._service, self._readable = service, sys.stderr.isatty()
        self._lines: list[_Line] = []

    def answered(self, operation: str, caller: str, outcome: str, id: str, seconds: float) -> None:
        if not self._lines:
            asyncio.get_running_loop().call_later(_BATCH_SECONDS, self.flush)
        now, seconds = datetime.now(UTC), int(seconds * 1e6) / 1e6
        self._lines.append(
            _Line("request.answered", "info", self._service, now, operation, outcome, seconds, caller, id)
        )
        self._lines[-1].trace_id = tracing.trace_id()

    def flush(self) -> None:
        lines, self._lines = self._lines, []
        with suppress(OSError):
            if self._readable:
                for line in lines:
                    log.info(**{"request_id": ""} | msgspec.to_builtins(line))
            else:
                sys.stderr.write(msgspec.json.Encoder().encode_lines(lines).decode())
