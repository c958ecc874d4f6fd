"""One request's story: its plan and all that followed, in order."""

from routebus.base.errors import NotFoundError
from routebus.journal.filters import LogEntry, kind_of, status_of
from routebus.journal.reader import AuditReader
from routebus.review.wording import details, headline
from routebus_contracts.base import Message
from routebus_contracts.events import CallEvent, Configured, Planned
from routebus_contracts.executions import split_call_id


class Step(LogEntry, kw_only=True):
    """An entry with its wording. `details` holds (label, text) pairs."""

    kind: str
    status: str
    headline: str
    details: list[tuple[str, str]] = []


class Story(Message, kw_only=True):
    id: str
    plan_id: str | None
    execution_ids: list[str]
    steps: list[Step]


async def tell(reader: AuditReader, id: str, *, caller: str | None = None) -> Story:
    """`id` names a plan, an execution, an approval or any other event. `caller` keeps to their events."""

    async def find(id: str) -> list[LogEntry]:
        return [entry for entry in await reader.find(id) if caller in (None, entry.event.caller)]

    parts = split_call_id(id)
    entries = await find(parts[0] if parts else id)
    if not entries:
        raise NotFoundError(f"the audit log has nothing about {id[:100]}; see `routebus audit tail` for ids")
    first = entries[0].event
    plan_id = (
        first.plan_id if isinstance(first, CallEvent) else first.id if isinstance(first, Planned) else None
    )
    if plan_id and isinstance(first, CallEvent):
        entries = await find(plan_id)
    if isinstance(first, Configured):
        entries = entries[:1]  # every service repeats it
    planned = next((entry.event for entry in entries if isinstance(entry.event, Planned)), None)
    return Story(
        id=id,
        plan_id=plan_id,
        execution_ids=list(dict.fromkeys(e.event.id for e in entries if isinstance(e.event, CallEvent))),
        steps=[step_of(entry, planned) for entry in entries],
    )


def step_of(entry: LogEntry, planned: Planned | None = None) -> Step:
    event = entry.event
    return Step(
        position=entry.position,
        at=entry.at,
        writer=entry.writer,
        event=event,
        kind=kind_of(event),
        status=status_of(event),
        headline=headline(event),
        details=[(label, text) for label, text in details(event, planned) if text],
    )
