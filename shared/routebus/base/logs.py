"""The library's logger, and what names the work in hand: its request, and the account that runs it.

The logger ends in `logging`, so a program that embeds Routebus decides what is shown.
"""

import getpass
import logging
from contextvars import ContextVar

import structlog

NAME = "routebus"

request_id: ContextVar[str] = ContextVar("request_id", default="")
"""The plan or execution that this task is working on. A service puts it on every line of its log."""

log: structlog.typing.FilteringBoundLogger = structlog.wrap_logger(logging.getLogger(NAME))


def local_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "unknown"
