"""The second stage: what speaks for and against each endpoint on the short list.

The arrays are small, so time goes by the number of numpy's operations and not by their size.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from routebus.ranking import documents, shapes
from routebus.ranking.asks import Ask, Role
from routebus.ranking.index import FULL_RARITY
from routebus.ranking.matches import UNIT, Floats, Matches
from routebus.ranking.postings import Integers
from routebus.text.actions import VERBS, Action
from routebus.text.words import stem

LEXICAL = (
    *("terms", "name", "summary", "unsaid", "field", "action", "other_action", "unasked_write", "many"),
    *("values_fit", "values_lacking", "values_unused", "search", "own", "variant"),
)
HYBRID = (*LEXICAL, "meaning", "nearness")
_NAME, _UNSAID, _FIELD, _ACTION, _MANY, _VALUES, _OWN = map(
    LEXICAL.index, ("name", "unsaid", "field", "action", "many", "values_fit", "own")
)


def _by_role(weights: Mapping[Role, float], otherwise: float = 0.0) -> list[float]:
    """For a key in each role, and then for an absent one."""
    return [weights.get(role, otherwise) for role in Role] + [0.0]


# How far a key counts as having said a word of a name.
_SAID = _by_role({Role.SHAPE: 0.75, Role.VALUE: 0.5, Role.RELATED: 0.5}, 1.0)
TOPICAL = _by_role({Role.PLAIN: 1.0, Role.SHAPE: 0.25})
# Sums over the keys that an endpoint holds: what a key counts by its role, and where it must stand.
_SUMS = {
    "terms": (_by_role({}, 1.0), 0),
    # An off-topic request shares its verbs and numbers with any catalog.
    "subject": (_by_role(dict.fromkeys((Role.VERB, Role.COMMON, Role.NUMBER), 0.0), 1.0), 0),
    "name": (_SAID, documents.IN_NAME),
    "summary": (_SAID, documents.IN_SUMMARY),
    # A field of two words is rarely named by chance.
    "answered": (_by_role({Role.PLAIN: 0.5, Role.PAIR: 1.5}), documents.ANSWERS),
    "topical": (TOPICAL, 0),
    "plurals": (_by_role({Role.PLAIN: -0.5}), documents.IN_NAME),
    "names": (_by_role({Role.NAME: 1.0}), 0),
    "verbs": (_by_role({}), 0),
}
_TERMS, _SUBJECT, _IN_NAME, _IN_SUMMARY, _ANSWERED, _TOPICAL, _PLURALS, _NAMES, _VERBS = range(len(_SUMS))
_WEIGHED, _RARE = slice(_TERMS, _IN_NAME), slice(_IN_NAME, _PLURALS)
_BY_ROLE = np.array([weights for weights, _ in _SUMS.values()])
_BY_PLACES = np.array([[at & place == place for at in range(8)] for _, place in _SUMS.values()], float)

_OTHER_VERBS = frozenset(stem(verb) for verb, action in VERBS.items() if action is Action.OTHER)
_ADMIN, _USER = stem("admin"), stem("user")
_FAR = 0.1


class Signals:
    """`stacked` has a plane for each of `names`, with a row for each ask and a column for each of `slots`."""

    def __init__(self, matches: Matches, slots: Integers) -> None:
        index, asks = matches.index, matches.asks
        self.matches, self.slots = matches, slots
        self.names: tuple[str, ...] = LEXICAL
        self._keys, self._columns, self._weights, places = matches.hits(slots)
        verbs = [self._verbs(ask) for ask in asks] if Action.OTHER in asks[0].actions else []
        self._sums = sums = self._summed(places, verbs)
        self.stacked: Floats = np.zeros((len(LEXICAL), len(asks), len(slots)))
        stacked, totals = self.stacked, index.totals.take(slots, axis=1)
        np.divide(sums[_TERMS], UNIT, out=stacked[0])
        np.divide(sums[_IN_NAME:_ANSWERED], totals[:2, None], out=stacked[_NAME:_UNSAID])
        if index.has_aliases:
            self._credit_aliases()
        np.multiply(1 - stacked[_NAME], totals[2], out=stacked[_UNSAID])
        kinds = index.traits.kinds.take(slots)
        for row, ask in enumerate(asks):
            self._by_kind(row, ask, kinds)
            if ask.question:
                stacked[_FIELD, row] = np.minimum(sums[_ANSWERED, row] / FULL_RARITY, 2)
            if verbs and verbs[row]:
                self._doubt_other_verbs(row, ask)
        stacked[_MANY] *= np.maximum(np.sign(sums[_PLURALS]), -0.5)

    def _verbs(self, ask: Ask) -> list[int]:
        return [self.matches.keys.index(key) for key in _OTHER_VERBS.intersection(ask.roles)]

    def _summed(self, places: NDArray[np.uint8], verbs: list[list[int]]) -> Floats:
        """Each term is a whole number of quarters, so the order of adding changes nothing."""
        matches, size = self.matches, len(self.slots)
        by_key = _BY_ROLE.take(matches.roles, axis=1)
        by_key[_WEIGHED] *= matches.strengths
        by_key[_RARE] *= matches.rarity
        for row, ask in enumerate(matches.asks):
            for key in ask.plurals:
                if ask.roles.get(key) == Role.PLAIN:
                    by_key[_PLURALS, row, matches.keys.index(key)] = 1
            for at in verbs[row] if verbs else ():
                by_key[_VERBS, row, at] = 1
        by_hit = _BY_PLACES.take(places, axis=1)
        by_hit[_WEIGHED] *= self._weights
        terms = by_key.take(self._keys, axis=2)
        terms *= by_hit[:, None]
        lines = len(_SUMS) * len(matches.asks)
        cells = np.arange(lines)[:, None] * size + self._columns
        sums = np.bincount(cells.ravel(), terms.ravel(), lines * size).astype(float, copy=False)
        return sums.reshape(len(_SUMS), len(matches.asks), size)

    def _credit_aliases(self) -> None:
        index = self.matches.index
        for column in (index.marks[self.slots] & documents.TAUGHT).nonzero()[0]:
            phrases = index.profiles[self.slots[column]].phrases
            shares = [max(_share_said(phrase, ask) for phrase in phrases) for ask in self.matches.asks]
            own = self.stacked[_NAME:_UNSAID, :, column]
            np.maximum(own, shares, out=own)

    def _by_kind(self, row: int, ask: Ask, kinds: Integers) -> None:
        traits, own, roles = self.matches.index.traits, self.stacked[:, row], ask.roles
        table = traits.of_stance(ask.actions, ask.own or -(_USER in roles), ask.yes_or_no, _ADMIN in roles)
        stance = table.take(kinds, axis=1)
        own[_ACTION:_VALUES], own[_OWN:] = stance[:4], stance[4:]
        if names := [*roles.values()].count(Role.NAME):
            kinds = kinds + traits.count * (self._sums[_NAMES, row] < names)
        all_known = Role.PLAIN not in map(roles.get, self.matches.unknown)
        own[_VALUES:_OWN] = traits.of_values(ask.kinds, all_known).take(kinds, axis=1)

    def _doubt_other_verbs(self, row: int, ask: Ask) -> None:
        """These verbs do not stand for each other: "stop" is not met by a route that restarts."""
        index = self.matches.index
        unmet = (index.actions[self.slots] == int(Action.OTHER)) & (self._sums[_VERBS, row] == 0)
        for column in unmet.nonzero()[0].tolist():
            checks = index.profiles[self.slots[column]].marks & documents.YES_OR_NO and not ask.yes_or_no
            self.stacked[_ACTION : _ACTION + 2, row, column] = 0, 1 if checks else 0.5

    def add_meaning(self, meaning: Floats) -> None:
        nearness = meaning / meaning.max(axis=1, keepdims=True, initial=_FAR)
        self.names, self.stacked = HYBRID, np.concatenate([self.stacked, [meaning, nearness]])

    def plane(self, name: str) -> Floats:
        found: Floats = self.stacked[self.names.index(name)]
        return found

    def of(self, row: int, column: int) -> dict[str, float]:
        return dict(zip(self.names, self.stacked[:, row, column].tolist(), strict=True))

    def held(self, row: int, column: int) -> tuple[float, float]:
        """How much of the ask's subject the endpoint holds, as in `terms`; and of its topic, in rarity."""
        return self._sums.item(_SUBJECT, row, column) / UNIT, self._sums.item(_TOPICAL, row, column)

    def weights(self, column: int) -> list[tuple[int, int]]:
        """The keys that an endpoint holds, by their place in the request's, each with its weight there."""
        own = self._columns == column
        return list(zip(self._keys[own].tolist(), self._weights[own].tolist(), strict=True))

    def has_text(self) -> bool:
        """Whether the request holds text, or a name that some contender does not know."""
        whole = self.matches.asks[0]
        names = [*whole.roles.values()].count(Role.NAME)
        return bool(whole.kinds & shapes.TEXT or (names and self._sums[_NAMES, 0].min() < names))


def _share_said(phrase: Sequence[str], ask: Ask) -> float:
    role = ask.roles.get
    return sum(_SAID[role(term, -1)] for term in phrase) / (len(phrase) + 0.25)
