"""Callers' verdicts on plans, as cases to evaluate on and as example requests for routes."""

import glob
import json
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing

from routebus.journal.filters import EVERYTHING, Filter, routes_of
from routebus.journal.reader import AuditReader
from routebus.review.evaluation.cases import Case
from routebus_contracts.events import FeedbackGiven, Planned


async def feedback_cases(reader: AuditReader, where: Filter = EVERYTHING) -> AsyncGenerator[Case, None]:
    """A case for each plan that `where` chooses and someone judged. The last verdict on a plan stands."""
    verdicts = {}
    async for entry in reader.entries(Filter(since=where.since)):
        if isinstance(entry.event, FeedbackGiven):
            verdicts[entry.event.id] = entry.event
    if not verdicts:
        return
    async with aclosing(reader.entries(where)) as entries:
        async for entry in entries:
            event = entry.event
            if (
                isinstance(event, Planned)
                and event.id in verdicts
                and (case := _case(event, verdicts[event.id]))
            ):
                yield case


def _case(planned: Planned, verdict: FeedbackGiven) -> Case | None:
    routes = list(dict.fromkeys(routes_of(planned)))
    if not (verdict.route or routes or (verdict.correct and planned.plan)):
        return None  # some route was right, and nobody said which
    expected = [verdict.route] if verdict.route else routes if verdict.correct else []
    tags = {
        "confirmed" if verdict.correct else "corrected": True,
        "multi": len(expected) > 1,
        "restricted": bool(planned.request.only),
        "redacted": bool(planned.redacted),
    }
    return Case(
        id=planned.id, query=planned.request.query, expected=expected, tags=[t for t in tags if tags[t]]
    )


def examples_of(cases: Iterable[Case]) -> dict[str, list[str]]:
    """Requests by their one right route. Where verdicts on the same words disagree, the last stands."""
    latest = {" ".join(case.query.split()): case for case in cases if "redacted" not in case.tags}
    examples: dict[str, list[str]] = {}
    for query, case in latest.items():
        if len(case.expected) == 1:
            examples.setdefault(case.expected[0], []).append(query)
    return dict(sorted(examples.items()))


def as_toml(examples: dict[str, list[str]]) -> str:
    """`[routes]` sections for `routebus.toml`."""
    sections = []
    for route, queries in examples.items():
        listed = "".join(f"    {_quoted(query)},\n" for query in queries)
        sections.append(f"[routes.{_quoted(glob.escape(route))}]\nexamples = [\n{listed}]\n")
    return "\n".join(sections)


def _quoted(text: str) -> str:
    """JSON's escapes are TOML's too. Unprintable characters are escaped, since this may go to a terminal."""
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in quoted)
