"""`[policy]`, with its rules and limits."""

from fnmatch import fnmatchcase
from typing import Literal, Self

from pydantic import Field, model_validator
from pydantic.dataclasses import dataclass

from routebus.config.groups import CallerPattern, groups_named, names
from routebus.config.rules import ExecutionPolicy
from routebus_contracts.callers import GROUP, Caller
from routebus_contracts.strict import StrictModel

MAX_LIMIT = 10_000


class Limit(StrictModel):
    """At most `calls` in any `seconds`, or `concurrency` at once, for each caller, group or tool matched."""

    per: Literal["caller", "group", "tool"]
    caller: CallerPattern = "*"
    tool: str = "*"
    calls: int | None = Field(default=None, ge=1, le=MAX_LIMIT)
    seconds: float = Field(default=60, gt=0, le=86_400)
    concurrency: int | None = Field(default=None, ge=1, le=MAX_LIMIT)

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if self.calls is None and self.concurrency is None:
            raise ValueError("give calls or concurrency")
        if self.per == "group" and not self.caller.startswith(GROUP):
            raise ValueError(f'say which groups, as in caller = "{GROUP}web" or "{GROUP}*"')
        return self

    def allowances(self, caller: Caller, tool: str) -> list[str]:
        """Whose allowances this call counts against."""
        if not (names(self.caller, caller) and fnmatchcase(tool, self.tool)):
            return []
        if self.per == "group":
            return groups_named(self.caller, caller)
        return [caller.name if self.per == "caller" else tool]


@dataclass(frozen=True, config={"extra": "forbid"})
class PolicyConfig(ExecutionPolicy):
    limits: tuple[Limit, ...] = ()
