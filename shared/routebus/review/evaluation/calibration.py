"""What each confidence threshold would do to labelled cases: the trade-off, the choice and its picture."""

from collections.abc import Sequence
from itertools import groupby

import msgspec

from routebus.base.errors import InputError
from routebus.review.evaluation.outcomes import Judged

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


def trade_off(outcomes: Sequence[Judged]) -> list[Point]:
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


_LEFT, _TOP, _WIDTH, _HEIGHT = 60, 50, 520, 300
_LINES = (
    ("supported", "routed rightly", "#1a7f37"),
    ("wrong_routes", "routed wrongly", "#9a6700"),
    ("false_routes", "no-route cases routed", "#cf222e"),
)


def draw(points: Sequence[Point], chosen: Point) -> str:
    parts = ['<rect width="100%" height="100%" fill="white"/>']
    for tick in (n / 5 for n in range(6)):
        parts += [
            f'<path d="M{_x(0)} {_y(tick)}H{_x(1)}M{_x(tick)} {_y(0)}V{_y(1)}" stroke="#ddd"/>',
            f'<text x="{_LEFT - 8}" y="{_y(tick) + 4}" text-anchor="end">{tick:.0%}</text>',
            f'<text x="{_x(tick)}" y="{_y(0) + 18}" text-anchor="middle">{tick:.1f}</text>',
        ]
    for number, (key, title, colour) in enumerate(_LINES):
        path = " ".join(f"{_x(point.threshold)},{_y(getattr(point, key))}" for point in points)
        value = getattr(chosen, key)
        parts += [
            f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>',
            f'<circle cx="{_x(chosen.threshold)}" cy="{_y(value)}" r="4" fill="{colour}"/>',
            f'<text x="{_LEFT + 165 * number}" y="28" fill="{colour}">{title} {value:.1%}</text>',
        ]
    parts += [
        f'<path d="M{_x(chosen.threshold)} {_y(0)}V{_y(1)}" stroke="#333" stroke-dasharray="4"/>',
        f'<text x="{_x(0.5)}" y="{_y(0) + 40}" text-anchor="middle">'
        f"confidence threshold (chosen: {chosen.threshold})</text>",
    ]
    size = f'viewBox="0 0 {_LEFT + _WIDTH + 30} {_TOP + _HEIGHT + 55}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([opening, *parts, "</svg>\n"])


def _x(share: float) -> float:
    return round(_LEFT + share * _WIDTH, 1)


def _y(share: float) -> float:
    return round(_TOP + (1 - share) * _HEIGHT, 1)
