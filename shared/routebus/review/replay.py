"""Computing recorded decisions again. The log answers planning's questions, so no model or tool is called."""

from collections.abc import Sequence
from contextlib import aclosing
from typing import Literal, NamedTuple, TypeVar

import msgspec

from routebus.base.errors import RoutebusError
from routebus.journal.filters import EVERYTHING, Filter
from routebus.planning.drivers import Answering, drive_now
from routebus.planning.version import RANKING_VERSION
from routebus.review.history import History, Inputs, MissingHistoryError
from routebus.review.wording import as_json, outcome_of
from routebus_contracts.base import Message
from routebus_contracts.callers import Caller
from routebus_contracts.events import Checked, Planned
from routebus_contracts.executions import Problem
from routebus_contracts.jsontext import from_json, to_json
from routebus_contracts.plans import ExecutionPlan
from routebus_contracts.questions import Answer, Compare, Decide, Exchange, Failed, Question

M = TypeVar("M", bound=Message)
Verdict = Literal["identical", "different", "other_version", "redacted", "unavailable"]
MAX_EXAMPLES = 10


class Mismatch(Message, kw_only=True):
    id: str
    verdict: Verdict
    subject: str
    detail: str


class Counts(Message, kw_only=True):
    total: int = 0
    identical: int = 0
    different: int = 0
    other_version: int = 0
    redacted: int = 0
    unavailable: int = 0


class Replay(Counts, kw_only=True):
    """Counts of plans, and in `rulings` of policy's decisions on calls.

    `other_version_changed` counts the plans of other ranking code for which this code makes other calls.
    """

    ranking_version: str
    other_version_changed: int = 0
    rulings: Counts = msgspec.field(default_factory=Counts)
    examples: list[Mismatch] = []

    @property
    def passed(self) -> bool:
        return not any(counts.different or counts.unavailable for counts in (self, self.rulings))


class Replanned(NamedTuple):
    """How one run of the pipeline ended."""

    plan: ExecutionPlan | None
    error: Problem | None

    @property
    def calls(self) -> list[tuple[str, object]]:
        return [(call.route, call.arguments) for call in self.plan.calls] if self.plan else []


def plan_again(event: Planned, inputs: Inputs, answer: Answering) -> Replanned:
    try:
        plan = drive_now(inputs.steps(event), answer)
    except RoutebusError as error:
        return Replanned(None, error.problem)
    plan.id = event.id
    return Replanned(plan, None)


class Recording:
    """Gives the recorded answers in turn. `faithful` holds while the questions are the recorded ones."""

    def __init__(self, exchanges: Sequence[Exchange]) -> None:
        self.unused = list(exchanges)
        self.faithful = True

    def __call__(self, question: Question) -> Answer:
        for place, exchange in enumerate(self.unused):
            if type(exchange.question) is type(question):
                del self.unused[place]
                self.faithful &= place == 0 and _same(exchange.question, question)
                if not isinstance(question, Decide) or _options(exchange.question) == _options(question):
                    return exchange.answer
                break
        self.faithful = False
        return Failed(kind="unavailable", message="the log has no answer to this question")


def _options(question: Question) -> list[tuple[str, str]]:
    return [(o.id, o.label) for o in question.request.options] if isinstance(question, Decide) else []


def _same(recorded: Question, asked: Question) -> bool:
    if isinstance(recorded, Compare) and isinstance(asked, Compare):
        return (recorded.routes, recorded.limit) == (asked.routes, asked.limit)
    return recorded == asked or recorded == _as_stored(asked)


def _as_stored(message: M) -> M:
    """JSON makes a list of a tuple, for one."""
    return from_json(to_json(message), type(message))


async def replay(history: History, where: Filter = EVERYTHING) -> Replay:
    report = Replay(ranking_version=RANKING_VERSION)
    async with aclosing(history.decisions(where)) as events:
        async for event in events:
            verdict: Verdict
            try:
                if isinstance(event, Planned):
                    verdict, detail = _replay_plan(event, await history.inputs(event))
                else:
                    verdict, detail = await _replay_ruling(event, history)
            except MissingHistoryError as error:
                verdict, detail = "unavailable", str(error)
            _count(report, event, verdict, detail)
    return report


def _count(report: Replay, event: Planned | Checked, verdict: Verdict, detail: str) -> None:
    counts = report if isinstance(event, Planned) else report.rulings
    counts.total += 1
    setattr(counts, verdict, getattr(counts, verdict) + 1)
    report.other_version_changed += verdict == "other_version" and bool(detail)
    if detail and sum(example.verdict == verdict for example in report.examples) < MAX_EXAMPLES:
        subject = event.request.query if isinstance(event, Planned) else event.route
        report.examples.append(Mismatch(id=event.id, verdict=verdict, subject=subject[:200], detail=detail))


def _replay_plan(event: Planned, inputs: Inputs) -> tuple[Verdict, str]:
    recording, then = Recording(event.exchanges), Replanned(event.plan, event.error)
    now = plan_again(event, inputs, recording)
    if event.ranking_version != RANKING_VERSION:
        return "other_version", "" if then.calls == now.calls or event.redacted else _difference(then, now)
    if now.plan and now.plan != then.plan:
        now = Replanned(_as_stored(now.plan), None)
    if now == then and recording.faithful and not recording.unused:
        return "identical", ""
    if event.redacted:
        return "redacted", f"{', '.join(event.redacted)} redacted; {_difference(then, now)}"
    return "different", _difference(then, now)


async def _replay_ruling(event: Checked, history: History) -> tuple[Verdict, str]:
    route = (await history.snapshot(event.registry_version)).route(event.route)
    if route is None or route.fingerprint != event.schema_fingerprint:
        return (
            "different",
            f"registry version {event.registry_version} does not hold the route that was called",
        )
    ruling = (await history.authority(event)).rule_on(
        route, Caller(event.caller, event.groups), event.arguments
    )
    if (ruling.effect, ruling.rule) == (event.effect, event.rule):
        return "identical", ""
    detail = f"policy said {event.effect} (rule {event.rule}), and now {ruling.effect} (rule {ruling.rule})"
    return "redacted" if event.redacted else "different", detail


def _difference(then: Replanned, now: Replanned) -> str:
    if outcome_of(then.plan) != outcome_of(now.plan):
        return f"was {outcome_of(then.plan)}, now {outcome_of(now.plan)}"
    if then.calls != now.calls:
        return _first_difference("calls", *([{"arguments": c[1]} for c in p.calls] for p in (then, now)))
    if then == now:
        return "the result is the same, but planning asked other questions"
    name = "plan" if then.plan else "error"
    return _first_difference(name, *(msgspec.to_builtins(p.plan or p.error) for p in (then, now)))


def _first_difference(path: str, then: object, now: object) -> str:
    if isinstance(then, dict) and isinstance(now, dict) and then.keys() == now.keys():
        key = next((key for key in then if then[key] != now[key]), None)
        if key is not None:
            return _first_difference(f"{path}.{key}", then[key], now[key])
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for place, pair in enumerate(zip(then, now, strict=True)):
            if pair[0] != pair[1]:
                return _first_difference(f"{path}[{place}]", *pair)
    return f"{path} was {as_json(then)[:200]}, now {as_json(now)[:200]}"
