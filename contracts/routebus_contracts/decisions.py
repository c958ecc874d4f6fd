"""A finite choice put to a decision backend, and its answer."""

from typing import Any

from routebus_contracts import subjects
from routebus_contracts.base import FORMAT, Message
from routebus_contracts.executions import Id, Problem


class DecisionOption(Message, kw_only=True, omit_defaults=True):
    """`metadata` is for trusted local code: it never crosses the bus or reaches a model.

    `lift` is what a route's example requests added to its score, or took from it. The examples stay behind.
    """

    id: str
    label: str = ""
    description: str = ""
    lift: float = 0.0
    metadata: dict[str, Any] = {}

    def __post_init__(self) -> None:
        if not self.id:
            raise ValueError("an option's id is empty")


class DecisionRequest(Message, kw_only=True):
    query: str
    options: list[DecisionOption]
    max_selections: int = 1
    context: dict[str, Any] = {}

    def __post_init__(self) -> None:
        if len({option.id for option in self.options}) < len(self.options):
            raise ValueError("option ids must be unique")
        if not 1 <= self.max_selections <= len(self.options):
            raise ValueError("max_selections must be from 1 to the number of options")


class DecisionSelection(Message, kw_only=True):
    option_id: str
    score: float | None = None

    def __post_init__(self) -> None:
        if self.score is not None and not 0 <= self.score <= 1:
            raise ValueError("score must be finite and from 0 to 1")


class DecisionResult(Message, kw_only=True):
    """`metadata` is never authoritative. Workers put `worker`, `model` and `seconds` there for the audit."""

    selections: list[DecisionSelection] = []
    abstained: bool = False
    metadata: dict[str, Any] = {}

    def __post_init__(self) -> None:
        if self.abstained and self.selections:
            raise ValueError("an abstention cannot carry selections")


class DecisionJob(Message, kw_only=True):
    """Queued on `routebus.decide.<backend>`. `deadline` is in epoch seconds.

    It names two tokens and not a subject, so it cannot make a worker publish outside `routebus.decided`.
    """

    id: str
    inbox: str
    deadline: float
    request: DecisionRequest
    plan_id: Id | None = None
    format: int = FORMAT

    def __post_init__(self) -> None:
        subjects.token(self.id)
        subjects.token(self.inbox)

    @property
    def reply_subject(self) -> str:
        return f"{subjects.DECIDED}.{self.inbox}.{self.id}"


class DecisionReply(Message, kw_only=True, omit_defaults=True):
    """A worker's result, or why there is none."""

    result: DecisionResult | None = None
    error: Problem | None = None
    format: int = FORMAT
