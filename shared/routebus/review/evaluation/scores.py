"""The figures for a set of outcomes."""

from collections.abc import Iterable, Sequence
from statistics import fmean

import msgspec

from routebus.review.evaluation.outcomes import Outcome

TITLES = {
    "top1": "top-1",
    "recall5": "recall@5",
    "supported": "supported",
    "rejection": "rejection",
    "overall": "overall",
    "exact_arguments": "exact args",
    "right_values": "values right",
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


def percent(values: Iterable[float]) -> float | None:
    return round(100 * fmean(found), 1) if (found := list(values)) else None


def score(suite: str, outcomes: Sequence[Outcome]) -> Scores:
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
    )


def mean(name: str, suites: Sequence[Scores]) -> Scores:
    """Each suite counts once, whatever its size."""
    figures = {
        key: percent(value / 100 for suite in suites if (value := getattr(suite, key)) is not None)
        for key in TITLES
    }
    return Scores(suite=name, cases=sum(suite.cases for suite in suites), **figures)
