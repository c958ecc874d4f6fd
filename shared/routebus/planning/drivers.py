"""Running planning steps: each question is answered by a call, awaited or not."""

import copy
import inspect
import time
from collections.abc import Awaitable, Callable, Coroutine, Generator, Sequence
from datetime import UTC, datetime
from typing import Any, Generic, Literal, Protocol, TypeVar

import msgspec

from routebus.base.errors import (
    DeadlineError,
    InvalidDecisionError,
    PlanningError,
    RoutebusError,
    UnavailableError,
)
from routebus.base.steps import Steps
from routebus.planning.answers import read_intent, read_result
from routebus.reading.analyzer import Encoder, KeywordAnalyzer
from routebus_contracts.base import Json
from routebus_contracts.decisions import DecisionRequest
from routebus_contracts.plans import PlanRequest
from routebus_contracts.questions import (
    Analyze,
    Analyzed,
    Answer,
    Compare,
    Compared,
    Decide,
    Decided,
    Exchange,
    Failed,
    Question,
)

T = TypeVar("T")
Answering = Callable[[Question], Answer | Awaitable[Answer]]
Analyzing = Callable[[PlanRequest, Sequence[Json]], object]
"""Reads a request, given the cards of its shortlist."""
Deciding = Callable[[DecisionRequest, float | None], object]
"""Puts a question to a decision backend, given the request's deadline."""

_KINDS: tuple[tuple[Any, Literal["unavailable", "timeout", "invalid"]], ...] = (
    ((DeadlineError, TimeoutError), "timeout"),
    ((UnavailableError, ConnectionError), "unavailable"),
    (InvalidDecisionError, "invalid"),
)


async def drive(steps: Steps[T], answer: Answering, exchanges: list[Exchange] | None = None) -> T:
    """Run `steps` to their end, appending each question and its answer to `exchanges`."""
    run = _Run(steps, exchanges)
    while (question := run.question) is not None:
        reply = answer(question)
        run.send(await reply if inspect.isawaitable(reply) else reply)
    return run.result


def drive_now(steps: Steps[T], answer: Answering, exchanges: list[Exchange] | None = None) -> T:
    """`drive` for answers that need no awaiting. One that does is a mistake that no fallback hides."""
    run = _Run(steps, exchanges)
    while (question := run.question) is not None:
        reply = answer(question)
        if inspect.isawaitable(reply):
            _discard(reply)
            who = "decision backend" if isinstance(question, Decide) else "analyzer"
            raise PlanningError(f"the {who} is asynchronous; use `await planner.aplan(...)`")
        run.send(reply)
    return run.result


class _Run(Generic[T]):
    result: T

    def __init__(self, steps: Steps[T], exchanges: list[Exchange] | None) -> None:
        self._steps, self._exchanges = steps, exchanges
        self.question: Question | None = None
        self._asked = 0.0
        self.send(None)

    def send(self, answer: Answer | None) -> None:
        if self._exchanges is not None and self.question is not None and answer is not None:
            seconds = time.perf_counter() - self._asked
            self._exchanges.append(Exchange(question=self.question, answer=answer, seconds=seconds))
        try:
            self.question = next(self._steps) if self.question is None else self._steps.send(answer)  # type: ignore[arg-type]
        except StopIteration as finished:
            self.question, self.result = None, finished.value
        self._asked = time.perf_counter()


class Comparing(Protocol):
    def compare(self, question: Compare) -> Compared: ...


class Answerer:
    """Answers questions by calls. `analyze` and `decide` get copies, and what they return is checked.

    Exceptions become `Failed`. Without `analyze`, a request is read by its words and by `encoder`.
    """

    def __init__(
        self,
        *,
        analyze: Analyzing | None = None,
        decide: Deciding | None = None,
        encoder: Encoder | None = None,
        dense: Comparing | None = None,
    ) -> None:
        self._analyze, self._decide, self._dense = analyze, decide, dense
        self._keywords = KeywordAnalyzer(encoder)

    def __call__(self, request: PlanRequest, question: Question) -> Answer | Awaitable[Answer]:
        try:
            value, read = self._ask(request, question)
            return _Pending(value, read) if inspect.isawaitable(value) else read(value)
        except Exception as error:
            return failure(error)

    def _ask(self, request: PlanRequest, question: Question) -> tuple[Any, Callable[[Any], Answer]]:
        match question:
            case Analyze(shortlist=cards) if self._analyze:
                return self._analyze(*copy.deepcopy((request, cards))), _analyzed
            case Analyze():
                return Analyzed(intent=self._keywords.analyze(request)), _unchanged
            case Compare() if self._dense:
                return self._dense.compare(question), _unchanged
            case Decide() if self._decide:
                return self._decide(_with_metadata(question), request.deadline), _decided
        what = "decision backend" if isinstance(question, Decide) else "encoder"
        raise UnavailableError(f"no {what} is configured")


def failure(error: Exception) -> Failed:
    """Only our own errors are quoted: a provider's text can hold a key, and this one is logged."""
    kind = next((kind for types, kind in _KINDS if isinstance(error, types)), None)
    message = str(error)[:500] if isinstance(error, RoutebusError) else type(error).__name__
    failed = Failed(kind=kind or "error", message=message)
    failed.cause = error
    return failed


class _Pending:
    """Not a coroutine, so that closing it unawaited also closes the one that it wraps."""

    def __init__(self, value: Awaitable[Any], read: Callable[[Any], Answer]) -> None:
        self._value, self._read = value, read

    def __await__(self) -> Generator[Any, None, Answer]:
        return self._answer().__await__()

    async def _answer(self) -> Answer:
        try:
            return self._read(await self._value)
        except Exception as error:
            return failure(error)

    def close(self) -> None:
        _discard(self._value)


def _discard(awaitable: object) -> None:
    if isinstance(awaitable, Coroutine | _Pending):
        awaitable.close()


def _with_metadata(question: Decide) -> DecisionRequest:
    request = question.request
    options = [
        msgspec.structs.replace(option, metadata=dict(question.local.get(option.id, {})))
        for option in request.options
    ]
    return msgspec.structs.replace(request, options=options, context=copy.deepcopy(request.context))


def _unchanged(value: Answer) -> Answer:
    return value


def _analyzed(value: object) -> Answer:
    intent = read_intent(value)
    intent.read_at = intent.read_at or datetime.now(UTC)
    return Analyzed(intent=intent)


def _decided(value: object) -> Answer:
    return Decided(result=read_result(value))
