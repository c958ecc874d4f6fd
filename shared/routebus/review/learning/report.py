"""What the same requests came to before and after learning, and whether that is a gain."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from routebus.catalog.overrides import effects
from routebus.catalog.snapshot import Snapshot
from routebus.config.planning import RouteSettings
from routebus_contracts.base import Message
from routebus_contracts.plans import ExecutionPlan

# Standard deviations of a sign test: a change this large is chance one time in twenty.
_BEYOND_CHANCE = 1.64
_SURELY = 2.0
_REJECTION_LOSS = 0.08


@dataclass(frozen=True, slots=True)
class Outcome:
    """How one plan stands to its label. With no `expected` route, any call is wrong."""

    expected: tuple[str, ...]
    first: bool
    routed: bool
    runs_wrongly: bool
    writes_wrongly: bool

    @classmethod
    def of(
        cls,
        plan: ExecutionPlan,
        expected: tuple[str, ...],
        snapshot: Snapshot,
        routes: dict[str, RouteSettings],
    ) -> "Outcome":
        wrong = [snapshot.route(c.route) for c in plan.calls if c.route not in expected and plan.executable]
        writes = any(route and effects(route, routes)[0] is False for route in wrong)
        first = any(candidate.route in expected for candidate in plan.candidates[:1])
        return cls(expected, first, bool(plan.calls), bool(wrong), writes)


Pairs = Sequence[tuple[Outcome, Outcome]]


class Figure(Message, kw_only=True):
    """Of so many requests, how many it held for before and after, and for how many only after."""

    of: int
    before: int
    after: int
    gained: int

    @classmethod
    def counting(cls, pairs: Pairs, holds: Callable[[Outcome], bool]) -> "Figure":
        found = [(holds(before), holds(after)) for before, after in pairs]
        before, after = (sum(pair[side] for pair in found) for side in (0, 1))
        return cls(of=len(found), before=before, after=after, gained=found.count((False, True)))

    @property
    def change(self) -> float:
        """The change, in standard deviations of what chance would give."""
        return (self.after - self.before) / math.sqrt(max(2 * self.gained - self.after + self.before, 1))


class Loser(Message, kw_only=True):
    """A route that came first for fewer of its requests."""

    route: str
    of: int
    before: int
    after: int


class Measured(Message, kw_only=True):
    """All but `recurring` are of requests whose wording is not among the examples.

    `rejection` is of requests labelled as having no route, and of others with their route hidden.
    """

    top1: Figure
    routed_rightly: Figure
    recurring: Figure
    rejection: Figure
    would_run_wrongly: Figure
    would_write_wrongly: Figure
    losers: list[Loser]

    @classmethod
    def of(cls, routable: Pairs, unroutable: Pairs, recurring: Pairs) -> "Measured":
        asked, first = Counter[str](), (Counter[str](), Counter[str]())
        for pair in routable:
            asked[route := pair[0].expected[0]] += 1
            for side, outcome in zip(first, pair, strict=True):
                side[route] += outcome.first
        losers = [
            Loser(route=route, of=asked[route], before=first[0][route], after=first[1][route])
            for route, _ in (first[0] - first[1]).most_common()
        ]
        return cls(
            top1=Figure.counting(routable, lambda o: o.first),
            routed_rightly=Figure.counting(routable, lambda o: o.first and o.routed),
            recurring=Figure.counting(recurring, lambda o: o.first and o.routed),
            rejection=Figure.counting(unroutable, lambda o: not o.routed),
            would_run_wrongly=Figure.counting(routable, lambda o: o.runs_wrongly),
            would_write_wrongly=Figure.counting(routable, lambda o: o.writes_wrongly),
            losers=losers,
        )

    def objection(self) -> str | None:
        """Why this is no gain."""
        gains, rejection = (self.top1, self.routed_rightly, self.recurring), self.rejection
        if self.would_write_wrongly.change >= 1:
            return "more requests would run the wrong write"
        if self.would_run_wrongly.change >= _BEYOND_CHANCE:
            return "more requests would run the wrong route"
        lost = rejection.before - rejection.after
        if rejection.change <= -_SURELY and lost > _REJECTION_LOSS * rejection.of:
            return "more requests that have no route would get one"
        if any(figure.change <= -_BEYOND_CHANCE for figure in gains):
            return "fewer requests would find their route"
        if all(figure.change < _BEYOND_CHANCE for figure in gains):
            return "the evidence shows no gain beyond chance; collect more, and learn again"
        return None
