"""What became of a call."""

from dataclasses import dataclass, field
from typing import Any, Literal

from routebus_contracts.executions import Problem


@dataclass(frozen=True, slots=True)
class Outcome:
    """`size` is the response's length in bytes, after decompression.

    `headers` are an HTTP response's, by lower-case name. `url` is the request's, without its query.
    `content` has the MCP blocks that came beside `data`.
    """

    status: Literal["ok", "failed", "not_sent", "unknown"]
    data: Any = None
    error: Problem | None = None
    warnings: list[str] = field(default_factory=list)
    size: int = 0
    headers: dict[str, str] = field(default_factory=dict)
    url: str = ""
    content: list[dict[str, Any]] = field(default_factory=list)
