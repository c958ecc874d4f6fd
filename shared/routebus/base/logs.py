"""The library's logger, and what names the work in hand: its request, and the account that runs it.

The logger ends in `logging`, so a program that embeds Routebus decides what is shown.
"""

import getpass
import logging
from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from structlog.typing import FilteringBoundLogger

NAME = "routebus"

request_id: ContextVar[str] = ContextVar("request_id", default="")
"""The plan or execution that this task is working on. A service puts it on every line of its log."""

before_next_line: list[Callable[[], None]] = []
"""Set-up that can wait. Most commands log nothing, and structlog is slow to load."""


_QUIET = {"debug": logging.DEBUG, "info": logging.INFO}


class _OnFirstUse:
    _logger: Any = None

    def __getattr__(self, name: str) -> Any:
        if name in _QUIET and not logging.getLogger(NAME).isEnabledFor(_QUIET[name]):
            return lambda *_, **__: None
        while before_next_line:
            before_next_line.pop(0)()
        if self._logger is None:
            import structlog

            self._logger = structlog.wrap_logger(logging.getLogger(NAME))
        return getattr(self._logger, name)


log = cast("FilteringBoundLogger", _OnFirstUse())


def local_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "unknown"
