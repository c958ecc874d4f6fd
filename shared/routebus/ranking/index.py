"""The inverted index over one snapshot."""

import re
from bisect import bisect_left
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from routebus.catalog.overrides import effects, settings_for
from routebus.catalog.routes import Route
from routebus.catalog.snapshot import Snapshot
from routebus.config.planning import RouteSettings
from routebus.ranking.documents import (
    DESTRUCTIVE,
    IN_NAME,
    IN_SUMMARY,
    MAX_TEXT_CHARS,
    TAUGHT,
    Profile,
    aliases,
    document,
)
from routebus.ranking.familiar import Familiar
from routebus.ranking.postings import FULL_WEIGHT, Batch, Integers, Postings
from routebus.ranking.traits import Traits
from routebus.text.actions import Action
from routebus.text.words import words

FULL_RARITY = 256
# As if the catalog had this many more endpoints, so that a word is not common for being in two of three.
_UNSEEN_ENDPOINTS = 20
_LONGEST_NAME = 3
_SLACK = FULL_RARITY // 4
_TITLE_IMPACT = 0.75 * FULL_RARITY * FULL_WEIGHT
_PASSAGE_CHARS = 400
# A few configured examples are each matched by meaning too. One of many would be near to any request.
_FEW_EXAMPLES = 3
_WILDCARD = re.compile(r"[*?\[]")


class Index:
    """Immutable. Scores are the same whether it was built afresh or from `previous`.

    An endpoint's slot is its place in the order of route ids, which also settles ties.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        routes: Mapping[str, RouteSettings] | None = None,
        previous: "Index | None" = None,
    ) -> None:
        self.snapshot = snapshot
        self.routes = dict(routes or {})
        self._patterns = [pattern for pattern in self.routes if _WILDCARD.search(pattern)]
        self._order = {pattern: at for at, pattern in enumerate(self.routes)}
        familiar: Familiar | None = previous.familiar if previous else None
        if previous and list(previous.routes.items()) != list(self.routes.items()):
            previous = None
        self._build(previous)
        self.actions, self.marks = self._traits[:2]
        self.traits = Traits(self._traits)
        self._measure()
        self._teach(familiar)

    def _build(self, previous: "Index | None") -> None:
        entries, before = self.snapshot.entries, previous.snapshot.entries if previous else {}
        batch, added = Batch(), []
        for key, entry in entries.items():
            for route in entry.routes.values() if before.get(key) is not entry else ():
                batch.add(made := document(route, self._sections(route)))
                added.append(made.profile)
        profiles, ids = added, [profile.route.id for profile in added]
        traits = np.array([(p.action, p.marks, p.takes, p.needs) for p in added], np.intp).reshape(-1, 4).T
        stays = np.ones(len(previous.ids) if previous else 0, bool)
        self.lookups: dict[str, dict[str, list[Profile]]] = {}
        self.families: dict[str, Any] = {}
        """What planning has worked out about each tool. It holds for as long as the tool is unchanged."""
        if previous:
            known = previous.families.copy()
            self.families = {key: known[key] for key in known if entries.get(key) is before[key]}
            gone = (entry for key, entry in before.items() if entries.get(key) is not entry)
            stays[[previous.slot(route) for entry in gone for route in entry.routes.values()]] = False
            profiles, ids = previous.profiles + added, previous.ids + ids
            traits = np.hstack([previous._traits, traits])
        order = np.flatnonzero(np.append(stays, np.ones(len(added), bool))).tolist()
        order.sort(key=ids.__getitem__)
        self.profiles: list[Profile] = list(map(profiles.__getitem__, order))
        self.ids: list[str] = list(map(ids.__getitem__, order))
        self._traits: Integers = np.ascontiguousarray(traits[:, order])
        moved = np.full(len(ids), -1)
        moved[order] = np.arange(len(order))
        earlier = previous.postings if previous else None
        self.postings: Postings = batch.merged(moved[len(stays) :], earlier, moved[: len(stays)])

    def _measure(self) -> None:
        """What depends on the whole catalog: each key's rarity, and its sum over each name and summary.

        The third row of `totals` is how much there is to say of a name, in rare words.
        """
        size, postings = len(self.ids), self.postings
        holders = np.arange(size + 1)
        idf = np.log1p((size + _UNSEEN_ENDPOINTS - holders + 0.5) / (holders + 0.5))
        # The square root: in a catalog, a word is often rare by chance.
        self.rarity = np.rint(FULL_RARITY * np.sqrt(np.minimum(idf / idf[min(1, size)], 1)))
        rows = np.flatnonzero(postings.places & (IN_NAME | IN_SUMMARY))
        counts = np.diff(postings.starts)
        rarity = self.rarity[np.repeat(counts.astype(np.int32), counts)[rows]]
        slots, places = postings.slots[rows], postings.places[rows]
        within = np.array([places & IN_NAME > 0, places & IN_SUMMARY > 0])
        totals = np.array([np.bincount(slots, rarity * held, size) for held in within]) + _SLACK
        self.totals = np.vstack([totals, np.minimum(totals[0] / FULL_RARITY, _LONGEST_NAME)])
        # The first stage favours a word that is most of a name, or short names would miss the short list.
        self.impacts = postings.weights.astype(np.uint16)
        shares = (_TITLE_IMPACT // totals).astype(np.uint16).take(slots, axis=1)
        self.impacts[rows] += (within * shares).sum(axis=0, dtype=np.uint16)
        self.has_aliases = bool((self.marks & TAUGHT).any())
        self.harmless: NDArray[np.bool_] = self.marks & DESTRUCTIVE == 0
        self.listable: NDArray[np.bool_] = self.harmless & (self.actions != Action.CREATE)

    def _teach(self, before: Familiar | None) -> None:
        """`taught` lists the slots that have examples, learned or configured, and `examples` counts them."""
        learned, texts, slots = self.snapshot.lessons.examples, {}, []
        configured = any(section.examples for section in self.routes.values())
        for slot, profile in enumerate(self.profiles) if learned or configured else ():
            route = profile.route
            own = [example.text for example in learned.get(route.id, ())]
            if configured:
                own += (text[:MAX_TEXT_CHARS] for text in settings_for(route, self._sections(route)).examples)
            if own and route.id not in texts:
                # With its description among them, a route is still known by what no example asks of it.
                texts[route.id] = [_described(route), *dict.fromkeys(own)]
                slots.append(slot)
        self.taught = np.array(slots, np.intp)
        self.writes: NDArray[np.bool_] = np.isin(self.actions, (Action.CREATE, Action.UPDATE, Action.DELETE))
        routes = (self.profiles[slot].route for slot in slots)
        self.writes[self.taught] |= np.array(
            [effects(r, self._sections(r))[0] is False for r in routes], bool
        )
        self.examples = np.zeros(len(self.ids), np.intp)
        self.examples[self.taught] = [len(own) - 1 for own in texts.values()]
        self.familiar: Familiar | None = (
            before if before and before.examples == texts else Familiar(texts) if texts else None
        )

    def slot(self, route: Route) -> int:
        at = bisect_left(self.ids, route.id)
        # Dots in names let two tools spell one id.
        while self.profiles[at].route is not route:
            at += 1
        return at

    def passages(self, route: Route) -> list[str]:
        """The texts that an encoder embeds for a route."""
        sections = self._sections(route)
        examples = settings_for(route, sections).examples if sections else []
        few = [text[:MAX_TEXT_CHARS] for text in examples] if len(examples) <= _FEW_EXAMPLES else []
        return [_described(route), *aliases(route, sections), *few]

    def _sections(self, route: Route) -> dict[str, RouteSettings]:
        """Those that may match: with every route taught by name, trying them all would be quadratic."""
        found = self._patterns
        if route.id in self.routes:
            found = sorted([*found, route.id], key=self._order.__getitem__)
        return {pattern: self.routes[pattern] for pattern in found}


def _described(route: Route) -> str:
    name = words(route.endpoint.name)
    title = [word for word in words(route.tool.name) if word not in name] + name
    return f"{' '.join(title)}. {route.endpoint.description[:_PASSAGE_CHARS]}"
