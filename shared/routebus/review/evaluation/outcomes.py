"""Planning each case, judging the plan against its label, and the figures for a set of cases."""

import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import msgspec

from routebus.review.evaluation.cases import Case
from routebus_contracts.plans import ExecutionPlan, PlanRequest

TOP_K = 5
RUN_CALLS = 3  # as many as `routebus run` allows
Plan = Callable[[PlanRequest], Awaitable[ExecutionPlan]]

_NUMERAL = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_IGNORED = re.compile(r"""[\s,./\-_*^'"]""")


@dataclass(frozen=True, slots=True)
class Judged:
    """`routed` is the first call's route. `arguments` were filled with the expected route given.

    `plan` is what running the request would send.
    """

    case: Case
    candidates: list[str]
    routed: str | None
    confidence: float
    arguments: dict[str, Any] | None = None
    plan: ExecutionPlan | None = None

    @property
    def first_is_right(self) -> bool:
        return any(route in self.case.expected for route in self.candidates[:1])

    @property
    def recall(self) -> float:
        expected = set(self.case.expected)
        found = len(expected.intersection(self.candidates[:TOP_K]))
        return found / len(expected) if "multi" in self.case.tags and expected else min(found, 1)

    @property
    def right(self) -> bool:
        return self.routed in self.case.expected if self.case.expected else self.routed is None

    @property
    def right_values(self) -> int:
        labels = self.case.arguments or {}
        return sum(
            any(_same(value, wanted) for wanted in labels.get(name, ()))
            for name, value in (self.arguments or {}).items()
        )

    @property
    def exact_arguments(self) -> bool:
        if self.arguments is None or self.case.arguments is None:
            return False
        needed = {name for name, values in self.case.arguments.items() if None not in values}
        return self.right_values == len(self.arguments) and needed <= self.arguments.keys()

    @property
    def runs_right(self) -> bool:
        """The plan is executable, and its calls are exactly the labelled ones."""
        if self.plan is None or not self.plan.executable:
            return False
        calls, expected = self.plan.calls, self.case.expected
        routes = [call.route for call in calls]
        if "multi" not in self.case.tags:
            same = len(routes) == 1 and routes[0] in expected
        else:
            same = routes == expected if "ordered" in self.case.tags else sorted(routes) == sorted(expected)
        if not same or self.case.arguments is None:
            return same
        labelled = [call for call in calls if len(calls) == 1 or call.route == expected[0]]
        # A value that is yet to be looked up cannot be shown to match.
        return any(
            not call.lookups and replace(self, arguments=call.arguments).exact_arguments for call in labelled
        )

    @property
    def runs_otherwise(self) -> bool:
        return self.plan is not None and self.plan.executable and not self.runs_right


async def run_case(plan: Plan, case: Case, *, arguments: bool = True) -> Judged:
    """The planner is told nothing of the label, except for the plan that only fills the arguments.

    Without `arguments`, routing alone is judged.
    """
    made = await plan(PlanRequest(query=case.query, top_k=TOP_K))
    whole = await plan(PlanRequest(query=case.query, max_calls=RUN_CALLS)) if arguments else None
    filled = None
    if arguments and case.arguments is not None and case.expected:
        given = await plan(PlanRequest(query=case.query, only=case.expected[:1]))
        filled = given.calls[0].arguments if given.calls else {}
    candidates = [candidate.route for candidate in made.candidates]
    routed = made.calls[0].route if made.calls else None
    return Judged(case, candidates, routed, made.confidence, filled, whole)


def _same(value: Any, wanted: Any) -> bool:
    match value, wanted:
        case str(), str():
            return _IGNORED.sub("", value).casefold() == _IGNORED.sub("", wanted).casefold()
        case int() | float(), str() if _NUMERAL.fullmatch(wanted):
            # A label of "88" for an integer parameter can only mean 88.
            return not isinstance(value, bool) and value == float(wanted)
        case list(), list():
            return len(value) == len(wanted) and all(map(_same, value, wanted))
        case dict(), dict():
            return value.keys() == wanted.keys() and all(_same(value[key], wanted[key]) for key in value)
    return isinstance(value, bool) == isinstance(wanted, bool) and bool(value == wanted)


ROUTING_TITLES = {
    "top1": "top-1",
    "recall5": "recall@5",
    "supported": "supported",
    "rejection": "rejection",
    "overall": "overall",
}
CALL_TITLES = {
    "exact_arguments": "exact args",
    "right_values": "values right",
    "would_run_right": "would run right",
    "would_run_otherwise": "would run otherwise",
}


class Scores(msgspec.Struct, kw_only=True):
    """Percentages. One is None when no case bears on it."""

    suite: str
    cases: int
    top1: float | None
    recall5: float | None
    supported: float | None
    rejection: float | None
    overall: float | None
    exact_arguments: float | None
    right_values: float | None
    would_run_right: float | None
    would_run_otherwise: float | None


def percent(values: Iterable[float]) -> float | None:
    return round(100 * fmean(found), 1) if (found := list(values)) else None


def score(suite: str, outcomes: Sequence[Judged]) -> Scores:
    routable = [each for each in outcomes if each.case.expected]
    filled = sum(len(each.arguments or ()) for each in outcomes)
    return Scores(
        suite=suite,
        cases=len(outcomes),
        top1=percent(each.first_is_right for each in routable),
        recall5=percent(each.recall for each in routable),
        supported=percent(each.right for each in routable),
        rejection=percent(each.right for each in outcomes if not each.case.expected),
        overall=percent(each.right for each in outcomes),
        exact_arguments=percent(each.exact_arguments for each in outcomes if each.arguments is not None),
        right_values=percent([sum(each.right_values for each in outcomes) / filled] if filled else []),
        would_run_right=percent(each.runs_right for each in routable if each.plan is not None),
        would_run_otherwise=percent(each.runs_otherwise for each in outcomes if each.plan is not None),
    )


def mean(name: str, suites: Sequence[Scores]) -> Scores:
    """Each suite counts once, whatever its size."""
    figures = {
        key: percent(value / 100 for suite in suites if (value := getattr(suite, key)) is not None)
        for key in ROUTING_TITLES | CALL_TITLES
    }
    return Scores(suite=name, cases=sum(suite.cases for suite in suites), **figures)
