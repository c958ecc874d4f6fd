"""`[policy]`, with its rules and limits."""

from fnmatch import fnmatchcase
from typing import Literal, Self

from pydantic import Field, model_validator
from pydantic.dataclasses import dataclass

from routebus.config.rules import ExecutionPolicy
from routebus_contracts.base import StrictModel

MAX_LIMIT = 10_000


class Limit(StrictModel):
    """At most `calls` in any `seconds`, or `concurrency` at once, for each caller or each tool matched."""

    per: Literal["caller", "tool"]
    caller: str = "*"
    tool: str = "*"
    calls: int | None = Field(default=None, ge=1, le=MAX_LIMIT)
    seconds: float = Field(default=60, gt=0, le=86_400)
    concurrency: int | None = Field(default=None, ge=1, le=MAX_LIMIT)

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if self.calls is None and self.concurrency is None:
            raise ValueError("give calls or concurrency")
        return self

    def covers(self, caller: str, tool: str) -> bool:
        return fnmatchcase(caller, self.caller) and fnmatchcase(tool, self.tool)


@dataclass(frozen=True, config={"extra": "forbid"})
class PolicyConfig(ExecutionPolicy):
    limits: tuple[Limit, ...] = ()
