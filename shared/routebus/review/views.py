"""Counts and timings. They are a fold over the log and are stored nowhere, so they cannot drift from it."""

from collections import Counter, deque
from contextlib import aclosing
from datetime import datetime

from routebus.journal.filters import EVERYTHING, Filter, LogEntry, routes_of, status_of
from routebus.journal.reader import AuditReader
from routebus.review.bounded_memory import Histogram, Latency, Recent
from routebus_contracts.base import Message
from routebus_contracts.events import ApprovalChanged, Finished, Planned, Refused
from routebus_contracts.plans import Candidate

MAX_NAMES = 20_000
OTHERS = "(others)"
NO_ROUTE_KEPT = 50

_CALLS_KEPT = 20_000


class Unrouted(Message, kw_only=True):
    id: str
    at: datetime
    caller: str
    query: str
    reason: str
    nearest: Candidate | None


class BytesSaved(Message, kw_only=True):
    """What tools sent and what callers got, over the calls that ended ok."""

    response_bytes: int
    returned_bytes: int
    saved_bytes: int


class Stats(Message, kw_only=True):
    """A plan counts once and so does each call. `by_route` and `by_caller` hold counts by status."""

    events: int
    plans: int
    calls: int
    by_status: dict[str, int]
    by_route: dict[str, dict[str, int]]
    by_caller: dict[str, dict[str, int]]
    no_route_reasons: dict[str, int]
    no_route: list[Unrouted]
    projection: BytesSaved
    plan_latency: Latency
    call_latency: Latency


class Views:
    """Keep one, and `catch_up` reads only what is new. Drop it, and the next is rebuilt from the log."""

    def __init__(self, where: Filter = EVERYTHING) -> None:
        self._where = where
        self._position = self._events = self._received = self._returned = 0
        self._statuses: Counter[str] = Counter()
        self._routes: dict[str, Counter[str]] = {}
        self._callers: dict[str, Counter[str]] = {}
        self._reasons: Counter[str] = Counter()
        self._unrouted: deque[Unrouted] = deque(maxlen=NO_ROUTE_KEPT)
        self._plans, self._calls = Histogram(), Histogram()
        self._counted: Recent[int, bool] = Recent(_CALLS_KEPT)

    async def catch_up(self, reader: AuditReader) -> Stats:
        """Not for two tasks at once."""
        first, last = await reader.span(self._where)
        async with aclosing(reader.between(max(first, self._position + 1), last, self._where)) as entries:
            async for entry in entries:
                self._add(entry)
                self._position = entry.position
        self._position = last
        return self._stats()

    def _add(self, entry: LogEntry) -> None:
        self._events += 1
        match event := entry.event:
            case Planned():
                self._count(entry, status_of(event))
                self._plans.add(event.seconds)
                if event.plan and not event.plan.calls:
                    self._add_unrouted(entry, event)
            case Refused():
                self._count(entry, "refused")
            case ApprovalChanged(state="pending") if self._is_new(event, "parked"):
                self._count(entry, "parked")
            case Finished() if event.late or event.settled_by:
                if self._is_new(event, word := "settled" if event.settled_by else "late"):
                    self._count(entry, word)
            case Finished() if self._is_new(event, event.status):
                self._count(entry, event.status)
                self._calls.add(event.seconds)
                if event.status == "ok" and event.returned_bytes and event.response_bytes:
                    self._received += event.response_bytes
                    self._returned += event.returned_bytes

    def _is_new(self, event: Finished | ApprovalChanged, word: str) -> bool:
        """After a crash an executor may store an event again."""
        key = hash((event.id, event.index, word))
        return key not in self._counted and self._counted.put(key, True)

    def _count(self, entry: LogEntry, status: str) -> None:
        self._statuses[status] += 1
        for table, names in ((self._routes, routes_of(entry.event)), (self._callers, [entry.event.caller])):
            for name in names:
                if name not in table:  # a caller can name any route, registered or not
                    name = name if len(table) < MAX_NAMES else OTHERS
                    table.setdefault(name, Counter())
                table[name][status] += 1

    def _add_unrouted(self, entry: LogEntry, event: Planned) -> None:
        assert event.plan
        reason, query = event.plan.no_route or "", event.request.query[:500]
        nearest = next(iter(event.plan.candidates), None)
        self._reasons[reason] += 1
        self._unrouted.appendleft(
            Unrouted(
                id=event.id, at=entry.at, caller=event.caller, query=query, reason=reason, nearest=nearest
            )
        )

    def _stats(self) -> Stats:
        plans, calls, saved = self._plans.summary(), self._calls.summary(), self._received - self._returned
        return Stats(
            events=self._events,
            plans=plans.count,
            calls=calls.count,
            by_status=dict(self._statuses.most_common()),
            by_route=_busiest_first(self._routes),
            by_caller=_busiest_first(self._callers),
            no_route_reasons=dict(self._reasons.most_common()),
            no_route=list(self._unrouted),
            projection=BytesSaved(
                response_bytes=self._received, returned_bytes=self._returned, saved_bytes=saved
            ),
            plan_latency=plans,
            call_latency=calls,
        )


def _busiest_first(table: dict[str, Counter[str]]) -> dict[str, dict[str, int]]:
    ordered = sorted(table.items(), key=lambda item: (-item[1].total(), item[0]))
    return {name: dict(counts.most_common()) for name, counts in ordered}
