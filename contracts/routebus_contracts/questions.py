"""What planning asks of the outside world, and the answers. The audit log keeps both for replay."""

from functools import cached_property
from typing import Any, Literal

from routebus_contracts.analysis import QueryIntent
from routebus_contracts.base import Message
from routebus_contracts.decisions import DecisionRequest, DecisionResult


class Analyze(Message, kw_only=True, tag="analyze", omit_defaults=True):
    """Read the request. A language model is shown `shortlist` and nothing else of the catalog."""

    shortlist: list[dict[str, Any]] = []


class Compare(Message, kw_only=True, tag="compare", omit_defaults=True):
    """For each query vector: the `limit` nearest routes, and the similarity of each of `routes`.

    `examples` names the routes' example requests, if they have any, to be compared as well.
    """

    vectors: list[bytes] = []
    routes: list[str] = []
    limit: int = 0
    examples: str = ""


class Decide(Message, kw_only=True, tag="decide", dict=True):
    surface: Literal["candidate", "field", "evidence"]
    request: DecisionRequest

    @cached_property
    def local(self) -> dict[str, dict[str, Any]]:
        """Option metadata by id. It is no field, so it is never encoded, compared or recorded."""
        return {}


class Analyzed(Message, kw_only=True, tag="analyzed"):
    intent: QueryIntent


class Compared(Message, kw_only=True, tag="compared", omit_defaults=True):
    """Route to cosine similarity, for each query vector.

    `familiar` is the same for the mean of each route's examples, once those are embedded.
    """

    similarities: list[dict[str, float]]
    familiar: list[dict[str, float]] = []


class Decided(Message, kw_only=True, tag="decided"):
    result: DecisionResult


class Failed(Message, kw_only=True, tag="failed", dict=True):
    """Nobody answered, or not validly. This is never an abstention."""

    kind: Literal["unavailable", "timeout", "invalid", "error"]
    message: str

    @cached_property
    def cause(self) -> BaseException | None:
        """The exception, in the process that caught it. It is no field either."""
        return None


Question = Analyze | Compare | Decide
Answer = Analyzed | Compared | Decided | Failed


class Exchange(Message, kw_only=True):
    question: Question
    answer: Answer
    seconds: float = 0.0
