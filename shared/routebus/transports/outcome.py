"""What became of a call."""

from typing import Any, Literal

import msgspec

from routebus_contracts.executions import Problem


class Outcome(msgspec.Struct, frozen=True):
    """`size` is the response's length in bytes, after decompression.

    `headers` are an HTTP response's, by lower-case name. `url` is the request's, without its query.
    `content` has the MCP blocks that came beside `data`.
    """

    status: Literal["ok", "failed", "not_sent", "unknown"]
    data: Any = None
    error: Problem | None = None
    warnings: list[str] = []
    size: int = 0
    headers: dict[str, str] = {}
    url: str = ""
    content: list[dict[str, Any]] = []
