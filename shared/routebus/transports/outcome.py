"""What became of a call."""

from dataclasses import dataclass, field
from typing import Any, Literal

from routebus_contracts.executions import Problem


@dataclass(frozen=True, slots=True)
class Outcome:
    """`size` is the response's length in bytes, after decompression."""

    status: Literal["ok", "failed", "not_sent", "unknown"]
    data: Any = None
    error: Problem | None = None
    warnings: list[str] = field(default_factory=list)
    size: int = 0
