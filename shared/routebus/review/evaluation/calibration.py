"""What each confidence threshold would do to a set of outcomes, and the one that meets a false-route rate."""

from collections.abc import Sequence
from itertools import groupby

import msgspec

from routebus.base.errors import InputError
from routebus.review.evaluation.outcomes import Outcome

_DIGITS = 5


class Point(msgspec.Struct, kw_only=True):
    """Shares from 0 to 1.

    `false_routes` is of the no-route cases; `supported` and `wrong_routes`, of those that have a route.
    """

    threshold: float
    false_routes: float
    supported: float
    wrong_routes: float
    overall: float


def trade_off(outcomes: Sequence[Outcome]) -> list[Point]:
    """A point for each threshold that gives another result, lowest first."""
    routable = sum(bool(each.case.expected) for each in outcomes)
    off_topic = len(outcomes) - routable
    if not (routable and off_topic):
        raise InputError(
            'calibration needs cases with a route and cases with none; give the second kind `"expected": []`'
        )
    ranked = sorted((each for each in outcomes if each.candidates), key=lambda each: each.confidence)
    false = sum(not each.case.expected for each in ranked)
    right = sum(each.first_is_right for each in ranked)
    wrong = len(ranked) - false - right

    def point(threshold: float) -> Point:
        return Point(
            threshold=round(threshold, _DIGITS),
            false_routes=false / off_topic,
            supported=right / routable,
            wrong_routes=wrong / routable,
            overall=(right + off_topic - false) / len(outcomes),
        )

    levels = [(level, list(group)) for level, group in groupby(ranked, lambda each: each.confidence)]
    points = [point(levels[0][0] / 2 if levels else 0.0)]
    for at, (level, group) in enumerate(levels):
        false -= sum(not each.case.expected for each in group)
        right -= sum(each.first_is_right for each in group)
        wrong -= sum(bool(each.case.expected) and not each.first_is_right for each in group)
        # Midway to the next case, so that a request much like a labelled one falls on the same side.
        above = levels[at + 1][0] if at + 1 < len(levels) else 1.0
        if above > level:
            points.append(point((level + above) / 2))
    return points


def choose(points: Sequence[Point], false_routes: float) -> Point:
    """Of the thresholds within the rate, one that routes the most cases rightly; then the fewest falsely."""
    within = [point for point in points if point.false_routes <= false_routes]
    if not within:
        raise InputError(
            f"no threshold brings false routes below {points[-1].false_routes:.1%}; "
            "check the no-route cases with `routebus eval --misses`"
        )
    return min(within, key=lambda point: (-point.supported, point.false_routes, point.threshold))
