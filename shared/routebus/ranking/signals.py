"""The second stage: what speaks for and against each endpoint on the short list."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from routebus.ranking import documents, shapes
from routebus.ranking.asks import Ask, Role
from routebus.ranking.index import FULL_RARITY
from routebus.ranking.matches import UNIT, Floats, Matches
from routebus.ranking.postings import Integers
from routebus.text.actions import READS, VERBS, Action
from routebus.text.words import stem

# How far a key in each role, and then an absent one, counts as having said a word of a name.
_SAID = np.array(
    [{Role.SHAPE: 0.75, Role.VALUE: 0.5, Role.RELATED: 0.5}.get(role, 1.0) for role in Role] + [0.0]
)
# A field of two words is rarely named by chance.
_SPOKEN = np.array([{Role.PLAIN: 0.5, Role.PAIR: 1.5}.get(role, 0.0) for role in Role] + [0.0])
_SPECIAL = sum(
    (shapes.DATE, shapes.TIME, shapes.URL, shapes.EMAIL, shapes.PATH, shapes.REPOSITORY, shapes.PHONE)
)
_NUMERIC = shapes.NUMBER | shapes.ID
# numpy takes several times as long to compare with an enum's member.
_PLAIN, _NAME, _LIST, _READ = map(int, (Role.PLAIN, Role.NAME, Action.LIST, Action.READ))
_OTHER_VERBS = frozenset(stem(verb) for verb, action in VERBS.items() if action is Action.OTHER)
_ADMIN, _USER = stem("admin"), stem("user")


class Signals:
    """Each of `values` has a row for each ask and a column for each of `slots`."""

    def __init__(self, matches: Matches, slots: Integers) -> None:
        index, asks, roles = matches.index, matches.asks, matches.roles
        self.matches, self.slots = matches, slots
        self.weights, self.places = weights, places = matches.table(slots)
        marks = index.marks[slots]
        said = _SAID[roles] * matches.rarity
        totals = index.totals[:, slots]
        in_name = places & documents.IN_NAME > 0
        name = said @ in_name / totals[0]
        summary = said @ (places & documents.IN_SUMMARY > 0) / totals[1]
        for column in (marks & documents.TAUGHT).nonzero()[0]:
            phrases = index.profiles[slots[column]].phrases
            shares = [max(_share_said(phrase, ask) for phrase in phrases) for ask in asks]
            name[:, column] = np.maximum(name[:, column], shares)
            summary[:, column] = np.maximum(summary[:, column], shares)

        # A capitalised word that an endpoint does not know is a value for it to take.
        given = np.array([[ask.kinds] for ask in asks]) | shapes.TEXT * ((roles == _NAME) @ (weights == 0))
        takes, needs = index.takes[slots], index.needs[slots]
        has_text = given & shapes.TEXT
        done = index.actions[slots]
        # For a read, a name will do for an id, since it can be looked up.
        lacking = needs & ~(given | shapes.ID * has_text * (done <= _READ)) & (_SPECIAL | _NUMERIC)
        actions = np.array([_agreement(ask.actions) for ask in asks])[:, :, done]
        if Action.OTHER in asks[0].actions:
            # These verbs do not stand for each other: "stop" is not met by a route that restarts.
            verbs = (roles != matches.ABSENT) & [key in _OTHER_VERBS for key in matches.keys]
            unmet = verbs.any(axis=1, keepdims=True) & ~(verbs @ (weights > 0)) & (done == Action.OTHER)
            actions[:, 0][unmet], actions[:, 1][unmet] = 0, 0.5
        plain = roles == _PLAIN
        wanted = [[1 if key in ask.plurals else -0.5 for key in matches.keys] for ask in asks]
        several = np.sign((plain * wanted) @ in_name)
        # Any word that the catalog lacks may be a value.
        bare = (given == 0) & ~(plain @ (matches.counts == 0))[:, None]
        stance = np.array(
            [
                (ask.own or -(_USER in ask.roles), ask.question, _ADMIN not in ask.roles, not ask.yes_or_no)
                for ask in asks
            ]
        ).T[:, :, None]
        answered = (_SPOKEN[roles] * matches.rarity) @ (places & documents.ANSWERS > 0)
        self.given = given
        self.values: dict[str, Floats] = {
            "terms": matches.strengths @ weights / UNIT,
            "name": name,
            "summary": summary,
            "unsaid": (1 - name) * np.minimum(totals[0] / FULL_RARITY, 3),
            "field": stance[1] * np.minimum(answered / FULL_RARITY, 2),
            "action": actions[:, 0],
            "other_action": np.maximum(actions[:, 1], stance[3] * (marks & documents.YES_OR_NO > 0)),
            "unasked_write": actions[:, 2],
            "many": np.maximum(several, -0.5) * (done == _LIST),
            "values_fit": np.bitwise_count(given & takes & _SPECIAL)
            + ((given & _NUMERIC > 0) & (needs & _NUMERIC > 0)),
            "values_lacking": np.bitwise_count(lacking) + 0.5 * bare * (needs & shapes.TEXT),
            "values_unused": np.bitwise_count(given & ~takes & _SPECIAL)
            + has_text * ((needs == 0) + 1.0 * (takes & (shapes.TEXT | shapes.ID) == 0)),
            "search": has_text * (marks & documents.SEARCH > 0),
            "own": (marks & documents.OWN > 0) * stance[0],
            "variant": (marks & documents.DEPRECATED > 0) + stance[2] * (marks & documents.ADMIN > 0),
        }

    def of(self, row: int, column: int) -> dict[str, float]:
        return dict(zip(self.values, self.stacked[:, row, column].tolist(), strict=True))

    @cached_property
    def stacked(self) -> Floats:
        return np.array(list(self.values.values()), float)


def _share_said(phrase: Sequence[str], ask: Ask) -> float:
    role = ask.roles.get
    return float(sum(_SAID[role(term, -1)] for term in phrase)) / (len(phrase) + 0.25)


@lru_cache(maxsize=1 << len(Action))
def _agreement(asked: frozenset[Action]) -> Floats:
    """For each action that an endpoint may have: whether it is asked for, is at odds, or writes unasked."""
    table = np.zeros((3, len(Action)))
    for done in list(Action)[1:]:
        if done in asked:
            table[0, done] = 1
        elif not asked:
            table[2, done] = 2 if done is Action.DELETE else done not in READS
        elif done in READS and not asked.isdisjoint(READS):
            table[0, done] = 0.5
        else:
            # Verbs for writes overlap: one can "add" by updating, and "close" by a call of its own.
            near = done not in (*READS, Action.DELETE) and not asked.issubset((*READS, Action.DELETE))
            table[1, done] = 0.5 if near else 1
    return table
