"""The trade-off curve as an SVG picture."""

from collections.abc import Sequence

from routebus.review.evaluation.calibration import Point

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
