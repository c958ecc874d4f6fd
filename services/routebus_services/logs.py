"""Service logs: JSON lines on standard error, or a readable form on a terminal."""

import logging
import os
import sys
from collections.abc import MutableMapping
from functools import partial
from typing import Any

from routebus.base.logs import NAME, before_next_line, request_id


def _add_request_id(_: object, __: str, line: MutableMapping[str, Any]) -> MutableMapping[str, Any]:
    if id := request_id.get():
        line.setdefault("request_id", id)
    return line


def configure(default_level: str = "info") -> None:
    """`ROUTEBUS_LOG` sets the level."""
    name = os.environ.get("ROUTEBUS_LOG", default_level).upper()
    level = logging.getLevelNamesMapping().get(name, logging.INFO)
    library = logging.getLogger(NAME)
    library.setLevel(level)
    library.handlers, library.propagate = [logging.StreamHandler()], False
    before_next_line[:] = [partial(_render, level)]


def _render(level: int) -> None:
    import structlog

    # The plain formatter, since the rich one prints local variables and those may be secrets.
    readable = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
    rendering: list[structlog.typing.Processor] = (
        [readable]
        if sys.stderr.isatty()
        else [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    )
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            _add_request_id,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            *rendering,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: structlog.WriteLogger(sys.stderr),
    )
