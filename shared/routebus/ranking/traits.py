"""The signals that depend on what kind of endpoint it is, and not on its words.

Endpoints are of a few hundred kinds and requests of a few dozen, so each is worked out once, for all kinds.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from routebus.ranking import documents, shapes
from routebus.ranking.postings import Integers
from routebus.text.actions import READS, Action

Table = NDArray[np.float32]

_SPECIAL = sum(
    (shapes.DATE, shapes.TIME, shapes.URL, shapes.EMAIL, shapes.PATH, shapes.REPOSITORY, shapes.PHONE)
)
_NUMERIC = shapes.NUMBER | shapes.ID
_BITS = 12
_TABLES_KEPT = 128


class Traits:
    """`kinds` gives each slot's column in the tables. `rows` are the actions, marks, takes and needs."""

    def __init__(self, rows: Integers) -> None:
        packed = (rows.astype(np.int64) << _BITS * np.arange(len(rows))[:, None]).sum(axis=0)
        _, examples, self.kinds = np.unique(packed, return_index=True, return_inverse=True)
        self.count = len(examples)
        # Bound to the columns alone, so that a cache does not keep its owner alive.
        self.of_stance = lru_cache(_TABLES_KEPT)(_Kinds(rows[:, examples]).of_stance)
        self.of_values = lru_cache(_TABLES_KEPT)(_Kinds(np.tile(rows[:, examples], 2)).of_values)


class _Kinds:
    def __init__(self, rows: Integers) -> None:
        self._done, self._marks, self._takes, self._needs = rows

    def _marked(self, mark: int) -> NDArray[np.bool_]:
        marked: NDArray[np.bool_] = self._marks & mark > 0
        return marked

    def of_stance(self, asked: frozenset[Action], own: int, yes_or_no: bool, of_admin: bool) -> Table:
        """`action`, `other_action`, `unasked_write`, whether it lists, `own` and `variant`."""
        agrees, differs, unasked = _agreement(asked)[:, self._done]
        return np.array(
            [
                agrees,
                np.maximum(differs, self._marked(documents.YES_OR_NO) * (not yes_or_no)),
                unasked,
                self._done == Action.LIST,
                self._marked(documents.OWN) * own,
                1 * self._marked(documents.DEPRECATED) + self._marked(documents.ADMIN) * (not of_admin),
            ],
            np.float32,
        )

    def of_values(self, kinds: int, all_known: bool) -> Table:
        """`values_fit`, `values_lacking`, `values_unused` and `search`.

        The second half is for endpoints that do not know a capitalised word, which is then a value to take.
        """
        takes, needs = self._takes, self._needs
        given = np.repeat([kinds, kinds | shapes.TEXT], len(takes) // 2)
        has_text = given & shapes.TEXT
        # For a read, a name will do for an id, since it can be looked up.
        lacking = (
            needs & ~(given | shapes.ID * has_text * (self._done <= Action.READ)) & (_SPECIAL | _NUMERIC)
        )
        # Any word that the catalog lacks may be a value.
        bare = (given == 0) & all_known
        return np.array(
            [
                np.bitwise_count(given & takes & _SPECIAL)
                + ((given & _NUMERIC > 0) & (needs & _NUMERIC > 0)),
                np.bitwise_count(lacking) + 0.5 * bare * (needs & shapes.TEXT),
                np.bitwise_count(given & ~takes & _SPECIAL)
                + has_text * ((needs == 0) + 1.0 * (takes & (shapes.TEXT | shapes.ID) == 0)),
                has_text * self._marked(documents.SEARCH),
            ],
            np.float32,
        )


def _agreement(asked: frozenset[Action]) -> NDArray[np.float64]:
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
