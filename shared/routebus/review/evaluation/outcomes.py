"""Planning each case, and judging the plan against its label."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from routebus.review.evaluation.cases import Case
from routebus_contracts.plans import ExecutionPlan, PlanRequest

TOP_K = 5
Plan = Callable[[PlanRequest], Awaitable[ExecutionPlan]]

_NUMERAL = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_IGNORED = re.compile(r"""[\s,./\-_*^'"]""")


@dataclass(frozen=True, slots=True)
class Outcome:
    """`routed` is the first call's route. `arguments` were filled with the expected route given."""

    case: Case
    candidates: list[str]
    routed: str | None
    confidence: float
    arguments: dict[str, Any] | None = None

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


async def run_case(plan: Plan, case: Case, *, arguments: bool = True) -> Outcome:
    """The planner is told nothing of the label, except for the second plan that fills the arguments."""
    made = await plan(PlanRequest(query=case.query, top_k=TOP_K))
    filled = None
    if arguments and case.arguments is not None and case.expected:
        given = await plan(PlanRequest(query=case.query, only=case.expected[:1]))
        filled = given.calls[0].arguments if given.calls else {}
    candidates = [candidate.route for candidate in made.candidates]
    return Outcome(case, candidates, made.calls[0].route if made.calls else None, made.confidence, filled)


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
