"""How likely it is that the best route is the right one, on the same scale for any catalog."""

import math

import numpy as np

from routebus.ranking.index import FULL_RARITY
from routebus.ranking.signals import TOPICAL, Signals
from routebus.ranking.weights import CONFIDENCE
from routebus.text.actions import READS

_CLEAR_LEAD = 3.0
_TOPICAL = np.array(TOPICAL)


def evidence(signals: Signals, row: int, column: int, lead: float) -> dict[str, float]:
    """What is known of one ask's best route. `lead` is its score less the runner-up's."""
    matches, ask = signals.matches, signals.matches.asks[row]
    known, (subject, topic) = signals.of(row, column), signals.held(row, column)
    rarity = _TOPICAL.take(matches.roles[row]) * matches.rarity
    total = sum(rarity.tolist()) + FULL_RARITY / 2
    explained = topic / total
    # That the catalog lacks the words of another language says nothing about the topic.
    lacking = 0.0 if ask.foreign else sum([TOPICAL[ask.roles.get(key, -1)] for key in matches.unknown])
    known["bias"] = 1.0
    known["strength"] = math.log(subject + 0.1)
    known["mutual"] = explained * max(known["name"], known["summary"])
    known["unknown"] = lacking * matches.index.rarity.item(0) / total
    # The route does a known thing, and no verb says so. In English, a request with no verb asks for a read.
    done = matches.index.profiles[signals.slots.item(column)].action
    implied = done in READS and not (ask.actions or ask.foreign)
    known["unconfirmed"] = (1 - known["action"]) * bool(done and not implied)
    known["lead"] = min(lead, _CLEAR_LEAD)
    return known


def confidence(known: dict[str, float], mode: str, assurance: float = 0.0) -> float:
    logit = assurance + sum([weight * known[name] for name, weight in CONFIDENCE[mode].items()])
    return round(0.5 + 0.5 * math.tanh(logit / 2), 4)
