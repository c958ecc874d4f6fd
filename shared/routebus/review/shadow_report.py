"""How each shadow backend compares with the active one."""

from contextlib import aclosing
from dataclasses import replace

from routebus.journal.filters import EVERYTHING, Filter
from routebus.journal.reader import AuditReader
from routebus.review.bounded_memory import Histogram, Latency, Recent
from routebus.review.wording import chosen
from routebus_contracts.base import Message
from routebus_contracts.events import Planned, Shadowed
from routebus_contracts.questions import Decide, Decided, Exchange

MAX_EXAMPLES = 10

# A shadow answers within its timeout, so its event is never far behind the plan's.
_DECISIONS_KEPT = 10_000


class Disagreement(Message, kw_only=True):
    """An empty choice is an abstention."""

    id: str
    query: str
    active: list[str]
    shadow: list[str]


class ShadowReport(Message, kw_only=True):
    """`agreement` is `agreed` over `compared`: the decisions that both backends answered.

    `failed` counts those that the shadow did not answer. Each latency covers that backend's answers only.
    """

    backend: str
    asked: int = 0
    failed: int = 0
    compared: int = 0
    agreed: int = 0
    agreement: float | None = None
    latency: Latency | None = None
    active_latency: Latency | None = None
    disagreements: list[Disagreement] = []


class _Tally:
    def __init__(self, backend: str) -> None:
        self._report = ShadowReport(backend=backend)
        self._own, self._active = Histogram(), Histogram()

    def add(self, event: Shadowed, exchange: Exchange) -> None:
        report, question, answer = self._report, exchange.question, exchange.answer
        report.asked += 1
        if isinstance(answer, Decided):
            self._active.add(exchange.seconds)
        if event.result is None:
            report.failed += 1
            return
        self._own.add(event.seconds)
        if isinstance(question, Decide) and isinstance(answer, Decided):
            active, shadow = (chosen(question.request, result) for result in (answer.result, event.result))
            report.compared += 1
            report.agreed += set(active) == set(shadow)
            if set(active) != set(shadow) and len(report.disagreements) < MAX_EXAMPLES:
                query = question.request.query[:200]
                report.disagreements.append(
                    Disagreement(id=event.id, query=query, active=active, shadow=shadow)
                )

    def report(self) -> ShadowReport:
        report = self._report
        report.agreement = report.agreed / report.compared if report.compared else None
        report.latency, report.active_latency = self._own.summary(), self._active.summary()
        return report


async def shadow_reports(reader: AuditReader, where: Filter = EVERYTHING) -> list[ShadowReport]:
    """`where` chooses the plans."""
    decisions: Recent[tuple[str, int], Exchange] = Recent(_DECISIONS_KEPT)
    tallies: dict[str, _Tally] = {}
    async with aclosing(reader.entries(replace(EVERYTHING, since=where.since))) as entries:
        async for entry in entries:
            if isinstance(event := entry.event, Planned) and where.matches(entry):
                for number, asked in enumerate(event.exchanges):
                    if isinstance(asked.question, Decide):
                        decisions.put((event.id, number), asked)
            elif isinstance(event, Shadowed) and (exchange := decisions.get((event.id, event.exchange))):
                if event.backend not in tallies:
                    tallies[event.backend] = _Tally(event.backend)
                tallies[event.backend].add(event, exchange)
    return [tallies[backend].report() for backend in sorted(tallies)]
