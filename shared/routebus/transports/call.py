"""One call in flight, and the rule that turns what is known about it into a truthful outcome."""

import re
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from routebus.catalog.routes import Route
from routebus.config.tools import ToolConfig
from routebus.transports.outcome import Outcome
from routebus_contracts.executions import Problem
from routebus_contracts.specs import ToolSpec

if TYPE_CHECKING:
    import mcp

MAX_RESPONSE_BYTES = 32 * 2**20

ReadDocument = Callable[[str, ToolConfig], Coroutine[Any, Any, list[ToolSpec]]]
"""Imports a declared tool's own document, to learn the address that it gives."""

Announcer = Callable[[], Awaitable["mcp.Client"]]
"""Gives the session on which an MCP server said that its lists have changed."""


class CallError(Exception):
    """A call went wrong.

    `answered`: the tool's answer shows that it had no effect. `unwell`: it counts towards the breaker.
    `retry_after`: a read may be tried again, no sooner than in so many seconds.
    `content`: the MCP blocks other than text that came with the error.
    """

    def __init__(
        self,
        code: str,
        message: str,
        *,
        status: int | None = None,
        body: Any = None,
        answered: bool = False,
        unwell: bool = False,
        retry_after: float | None = None,
        content: list[dict[str, Any]] | None = None,
    ) -> None:
        super().__init__(message)
        self.problem = Problem(code=code, message=message, status=status, body=body)
        self.answered, self.unwell, self.retry_after = answered, unwell, retry_after
        self.content = content or []


class ArgumentError(CallError):
    def __init__(self, name: str, reason: str) -> None:
        super().__init__("invalid_arguments", f"the argument {name[:100]} cannot be sent: {reason}")


class ResponseTooLargeError(CallError):
    def __init__(self) -> None:
        limit = f"the response is over the limit of {MAX_RESPONSE_BYTES // 2**20} MiB"
        super().__init__("response_too_large", f"{limit}; ask for less, or for one page")


class Onward(NamedTuple):
    """What a tool's link to its next page adds to a route's own URL: more path, and undeclared parameters."""

    path: str = ""
    query: tuple[tuple[str, str], ...] = ()


@dataclass(slots=True)
class Call:
    """A transport sets `sent` before the first byte can leave, and `succeeded` once the tool has said so."""

    route: Route
    arguments: dict[str, Any]
    caller: str
    read_only: bool
    sent: bool = False
    succeeded: bool = False
    onward: Onward | None = None

    def ended_by(self, error: CallError) -> Outcome:
        if not self.sent:
            return Outcome("not_sent", error=error.problem)
        if self.read_only:
            return Outcome("failed", error=error.problem, content=error.content)
        if self.succeeded:
            return Outcome("ok", warnings=[f"the call took effect, but its answer is lost: {error}"])
        if error.answered:
            return Outcome("failed", error=error.problem, content=error.content)
        message = f"{error}. The call may have taken effect; check with the tool before repeating it"
        problem = error.problem.model_copy(update={"message": message})
        return Outcome("unknown", error=problem, content=error.content)


class Transport(Protocol):
    async def send(self, call: Call) -> Outcome:
        """Make one attempt. Returns only success; anything else is a `CallError`."""

    async def aclose(self) -> None: ...


_NO_ANSWER = re.compile(
    r"timed out|timeout ?(?:error|exception|exceeded|after|of)|(?:read|request|gateway) ?time-?out"
    r"|deadline.?exceeded|connection ?(?:reset|aborted|closed|lost)|broken ?pipe|socket hang up"
    r"|E(?:TIMEDOUT|CONNRESET)|bad gateway|internal server error|service unavailable",
    re.IGNORECASE,
)


def tells_of_no_answer(error: str) -> bool:
    """Whether a tool's own error says that something behind it left it in doubt."""
    return bool(_NO_ANSWER.search(error[:2_000]))


def describe(error: BaseException) -> str:
    """An exception in one line, with groups flattened to their distinct causes."""
    if isinstance(error, BaseExceptionGroup):
        return "; ".join(dict.fromkeys(describe(cause) for cause in error.exceptions))
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
