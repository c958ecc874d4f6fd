"""How likely it is that the best route is the right one, on the same scale for any catalog."""

import math

import numpy as np

from routebus.retrieval.asks import Role
from routebus.retrieval.index import FULL_RARITY
from routebus.retrieval.signals import Signals
from routebus.retrieval.weights import CONFIDENCE


def evidence(signals: Signals, row: int, column: int, lead: float) -> dict[str, float]:
    """What is known of one ask's best route. `lead` is its score less the runner-up's."""
    matches, values = signals.matches, signals.values
    content = matches.roles[row] == Role.PLAIN
    rarity = matches.rarity * content
    total = float(rarity.sum()) + FULL_RARITY / 2
    known = {name: float(value[row, column]) for name, value in values.items()}
    held = signals.weights[:, column] > 0
    title = signals.places[:, column] & 3 > 0
    known.update(
        bias=1.0,
        strength=math.log(known["terms"] + 0.1),
        explained=float(rarity @ held) / total,
        titled=float(rarity @ title) / total,
        unknown=float(rarity @ (matches.counts == 0)) / total,
        unheld=math.log1p(float(rarity @ ~held) / FULL_RARITY),
        lead=min(lead, 3.0),
        size=math.log(len(matches.index.ids)),
    )
    if "meaning" in values:
        m = np.sort(values["meaning"][row])[::-1]
        known.update(mtop=float(m[0]), mfar=float(m[min(len(m) - 1, 9)]))
    return known


def confidence(known: dict[str, float], mode: str) -> float:
    logit = sum(weight * known[name] for name, weight in CONFIDENCE[mode].items())
    return round(0.5 + 0.5 * math.tanh(logit / 2), 4)
