"""Joining a list's pages, within bounds. A walk that stops early says so."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from routebus.catalog.paging import Paging
from routebus.catalog.records import OWN_IDS, Path, with_value
from routebus.catalog.routes import Route
from routebus.execution.pages.turning import Position, Turn, turn
from routebus.transports.call import MAX_RESPONSE_BYTES
from routebus.transports.outcome import Outcome
from routebus_contracts.executions import Problem
from routebus_contracts.jsontext import to_json

MAX_PAGES = 500
MAX_RECORDS = 50_000
_PAST_THE_END = (404, 416)

ReadPage = Callable[[Position], Awaitable[Outcome]]


@dataclass
class Walk:
    """The records so far. `error` is that of a page that could not be read."""

    route: Route
    paging: Paging
    first: Outcome
    last: Turn
    records: list[Any]
    starts: list[tuple[int, Position]]
    size: int
    warnings: list[str] = field(default_factory=list)
    error: Problem | None = None

    def __post_init__(self) -> None:
        self.path, self.paged, self._stale = self.last.path, self.last.paged, self.last.stale
        self.more, self.next, self.why = self.last.more, self.last.next, self.last.why
        self._total, self._barred = self.last.total, ""
        self._pages: set[int] = set()
        self._known: set[bytes] = set()

    @classmethod
    def begin(cls, route: Route, paging: Paging, at: Position, outcome: Outcome) -> "Walk | None":
        """`None` if the response is no list."""
        if not (page := turn(route, paging, at, outcome)):
            return None
        return cls(route, paging, outcome, page, list(page.records), [(0, at)], outcome.size)

    @property
    def total(self) -> int | None:
        before = self.starts[0][1].before
        seen = (before or 0) + len(self.records)
        if self.more:
            return self._total if self._total and self._total > seen else None
        return seen if before == 0 or (before and self.records) else self._total

    def body(self, records: list[Any]) -> Any:
        """The first response with these records, less what only held for its own."""
        data = self.first.data
        if len(self.starts) == 1 and records == self.last.records:
            return data
        for path in self._stale:
            data = _without(data, path)
        return with_value(data, self.path, records)

    def position_of(self, index: int) -> tuple[Position, int]:
        """The page that holds a record, and how many come before it there."""
        first, position = next(start for start in reversed(self.starts) if start[0] <= index)
        return position, index - first

    async def finish(self, read: ReadPage, enough: Callable[[list[Any]], bool] = lambda _: False) -> None:
        """Go on to the end. `enough` is shown each page's new records, and may stop it."""
        fresh, reads = self._fresh(self.records), 1
        self._pages.add(hash(to_json(self.records)))
        while not enough(fresh) and (at := self.next or self.last.check):
            if self._barred:
                return self._stop(self._barred, at)
            if bound := self._bound(reads):
                return self._stop(f"one call reads at most {bound}", at)
            if any(_same(at, earlier) for _, earlier in self.starts):
                return self._stop("the tool's pages go round in a loop")
            outcome, reads, count = await read(at), reads + 1, len(self.records)
            self.size += outcome.size
            self.warnings += [warning for warning in outcome.warnings if warning not in self.warnings]
            if not self._take(at, outcome):
                return None
            fresh = self.records[count:]
        return None

    def read_no_more(self, why: str) -> None:
        """`finish` will stop where it is. A cursor can still go on."""
        self._barred, self.last.check = why, None

    def past_repeat(self, at: Position) -> Position | None:
        """The page after `at`, which turned out to be the first page under its own number."""
        again = turn(self.route, self.paging, at.model_copy(update={"before": 0}), self.first)
        return (again.next or again.check) if again else None

    def _bound(self, reads: int) -> str:
        if reads >= MAX_PAGES:
            return f"{MAX_PAGES} pages"
        if len(self.records) >= MAX_RECORDS:
            return f"{MAX_RECORDS:,} records"
        return f"{MAX_RESPONSE_BYTES // 2**20} MiB" if self.size >= MAX_RESPONSE_BYTES else ""

    def _take(self, at: Position, outcome: Outcome) -> bool:
        """Add one page. False if the walk ends with it."""
        checking = not self.more
        if outcome.error:
            past = at.guess and not at.replaces and outcome.error.status in _PAST_THE_END
            if checking or past:
                return self._end()
            self.error = outcome.error
            self._stop(f"page {len(self.starts) + 1} could not be read: {outcome.error.message}", at)
            return False
        page = turn(self.route, self.paging, at, outcome, self.path)
        if page is None or page.path != self.path:
            if checking or (not self._total and _holds_nothing(outcome.data, self.path)):
                return self._end()
            self._stop(f"page {len(self.starts) + 1} is not a list like the first")
            return False
        mark = hash(to_json(page.records))
        if at.replaces:
            self.records, self.starts, self._known = [], [], set()
        elif page.records and mark in self._pages:
            return self._repeated(at, page, checking)
        self._pages.add(mark)
        self.starts.append((len(self.records), at))
        self.records += self._fresh(page.records)
        self.last, self.more, self.next, self.why = page, page.more, page.next, page.why
        self._total = page.total or self._total
        seen = None if (before := self.starts[0][1].before) is None else before + len(self.records)
        if not self.more and seen is not None and seen < (self._total or 0):
            self._stop(f"the tool counts {self._total:,} records and gives only {seen:,}")
        return True

    def _repeated(self, at: Position, page: Turn, checking: bool) -> bool:
        if at.may_repeat and (following := self.past_repeat(at)):
            self.next = following
            return True
        # Past the end, some tools give their last page again. It is known by being shorter than the first.
        last = at.guess and len(self.starts) > 1 and len(page.records) < self.starts[1][0]
        if checking or last:
            return self._end()
        self._stop("the tool gave the same page twice")
        return False

    def _fresh(self, records: list[Any]) -> list[Any]:
        """A list that grows while it is read repeats records. Those with an id are known again."""
        marks = [
            to_json(record) if isinstance(record, dict) and any(k in record for k in OWN_IDS) else b""
            for record in records
        ]
        fresh = [record for record, mark in zip(records, marks, strict=True) if mark not in self._known]
        self._known.update(filter(None, marks))
        return fresh

    def _end(self) -> bool:
        self.more, self.next, self.why = False, None, ""
        return False

    def _stop(self, why: str, at: Position | None = None) -> None:
        self.more, self.next, self.why = True, at, why
        self.last.check = None


def _same(one: Position, other: Position) -> bool:
    return (one.arguments, one.path, one.query) == (other.arguments, other.path, other.query)


def _holds_nothing(data: Any, path: Path) -> bool:
    """Some tools leave the list out of a page that has no records. Others report an error with status 200."""
    if not (isinstance(data, dict) and path):
        return data is None
    complains = any(value and re.search("err|message|fail|detail", key, re.I) for key, value in data.items())
    return not (data.get(path[0]) or complains)


def _without(data: Any, path: Path) -> Any:
    if not isinstance(data, dict) or path[0] not in data:
        return data
    if len(path) == 1:
        return {key: value for key, value in data.items() if key != path[0]}
    return data | {path[0]: _without(data[path[0]], path[1:])}
