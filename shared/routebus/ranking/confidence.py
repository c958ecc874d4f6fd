"""How likely it is that the best route is the right one, on the same scale for any catalog."""

import math

import numpy as np

from routebus.ranking.asks import Role
from routebus.ranking.index import FULL_RARITY
from routebus.ranking.matches import UNIT
from routebus.ranking.signals import Signals
from routebus.ranking.weights import CONFIDENCE
from routebus.text.actions import READS

_CLEAR_LEAD = 3.0
_TOPICAL = np.array([{Role.PLAIN: 1.0, Role.SHAPE: 0.25}.get(role, 0.0) for role in Role] + [0.0])
# An off-topic request shares its verbs and numbers with any catalog.
_SUBJECT = np.array([role not in (Role.VERB, Role.COMMON, Role.NUMBER) for role in Role] + [False])


def evidence(signals: Signals, row: int, column: int, lead: float) -> dict[str, float]:
    """What is known of one ask's best route. `lead` is its score less the runner-up's."""
    matches, ask = signals.matches, signals.matches.asks[row]
    known = signals.of(row, column)
    roles, held = matches.roles[row], signals.weights[:, column]
    rarity = matches.rarity * _TOPICAL[roles]
    total = float(rarity.sum()) + FULL_RARITY / 2
    explained = float(rarity @ (held > 0)) / total
    # That the catalog lacks the words of another language says nothing about the topic.
    unknown = 0.0 if ask.foreign else float(rarity @ (matches.counts == 0)) / total
    known["bias"] = 1.0
    known["strength"] = math.log(float((matches.strengths[row] * _SUBJECT[roles]) @ held) / UNIT + 0.1)
    known["mutual"] = explained * max(known["name"], known["summary"])
    known["unknown"] = unknown
    # The route does a known thing, and no verb says so. In English, a request with no verb asks for a read.
    done = matches.index.profiles[signals.slots[column]].action
    implied = done in READS and not (ask.actions or ask.foreign)
    known["unconfirmed"] = (1 - known["action"]) * bool(done and not implied)
    known["lead"] = min(lead, _CLEAR_LEAD)
    return known


def confidence(known: dict[str, float], mode: str, assurance: float = 0.0) -> float:
    logit = assurance + sum(weight * known[name] for name, weight in CONFIDENCE[mode].items())
    return round(0.5 + 0.5 * math.tanh(logit / 2), 4)
