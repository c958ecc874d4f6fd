"""The operations that read the audit log, the registry's history and the roll call.

All need the admin role, since they name routes that policy hides from a caller.
"""

import asyncio
from contextlib import aclosing
from datetime import UTC, datetime
from typing import Annotated, Any

from msgspec import Meta, Struct

from routebus.base.errors import NotFoundError
from routebus.bus.requests import roll_call
from routebus.catalog.diff import compare_tool_specs
from routebus.journal.filters import STATUSES, Filter, LogEntry
from routebus.journal.reader import AuditReader
from routebus.registry.held import HeldChange, held_changes
from routebus.review.learning.evidence import read_requests
from routebus.review.learning.gaps import Gaps, find_gaps
from routebus.review.story import Step, Story, step_of, tell
from routebus.review.views import Stats, Views
from routebus_contracts.base import Message
from routebus_contracts.discovery import ServiceStatus
from routebus_contracts.executions import Id
from routebus_services.gateway.operations import ApiOperation, Visit

# JetStream counts nanoseconds in 64 bits.
_EARLIEST, _LATEST = datetime(1970, 1, 2, tzinfo=UTC), datetime(2260, 1, 1, tzinfo=UTC)
_Limit = Annotated[int, Meta(ge=1, le=1_000)]
_Moment = Annotated[datetime, Meta(tz=True)]


class AuditFilter(Struct, kw_only=True, forbid_unknown_fields=True):
    since: _Moment | None = None
    until: _Moment | None = None
    caller: Annotated[str, Meta(description="A name, or a pattern such as `web-*`.")] | None = None
    approver: Annotated[str, Meta(description="Who decided or settled the call.")] | None = None
    route: Annotated[str, Meta(description="A pattern, such as `gitea.*`.")] | None = None
    status: Annotated[str, Meta(pattern=f"^({'|'.join(STATUSES)})$")] | None = None

    def filter(self) -> Filter:
        since = self.since and min(max(self.since, _EARLIEST), _LATEST)
        return Filter(since, self.until, self.caller, self.route, self.status, self.approver)


class AuditQuery(AuditFilter, kw_only=True):
    after: Annotated[int, Meta(ge=0, description="The last page's `position`.")] | None = None
    before: Annotated[int, Meta(ge=1, description="The `position` of a page's first step.")] | None = None
    limit: _Limit = 100


class AuditPage(Message, kw_only=True):
    """Oldest first. To follow the log, ask again with `after` set to `position`.

    `older` says whether there is anything to find `before` the first step.
    """

    steps: list[Step]
    position: int
    older: bool


class VersionsQuery(Struct, kw_only=True, forbid_unknown_fields=True):
    limit: _Limit = 100


class Version(Message, kw_only=True):
    version: int
    at: datetime
    author: str
    action: str
    put: list[str]
    removed: list[str]


class Versions(Message, kw_only=True):
    versions: list[Version]


class VersionDiff(Message, kw_only=True):
    """`changed` holds, by tool, the report that `routebus tools diff --json` prints.

    `examples` counts the learned examples before and after, if they changed.
    """

    version: int
    added: list[str]
    removed: list[str]
    changed: dict[str, dict[str, Any]]
    examples: list[int] | None = None


class HeldChanges(Message, kw_only=True):
    changes: list[HeldChange]


class Services(Message, kw_only=True):
    """`expected` names those that the configuration needs. A decision worker's name ends in its backend."""

    services: list[ServiceStatus]
    expected: list[str]


async def audit(visit: Visit, query: AuditQuery) -> AuditPage:
    """The newest audit events, or those after or before a position."""
    reader, where = visit.bus.audit, query.filter()
    if query.after is None:
        _, position = await reader.span()
        position = min(position, query.before - 1) if query.before else position
        entries, older = await _up_to(reader, position, query.limit, where)
    else:
        entries, position = await _after(reader, query.after, query.limit, where)
        older = query.after > 0
    return AuditPage(steps=[step_of(entry) for entry in entries], position=position, older=older)


async def _up_to(reader: AuditReader, last: int, limit: int, where: Filter) -> tuple[list[LogEntry], bool]:
    """A page runs over to keep events together that share a position, or the next would skip some."""
    entries = await reader.newest(limit + 1, where, last=last)
    if len(entries) <= limit:
        return entries, False
    if (edge := entries[1].position) != entries[0].position:
        return entries[1:], True
    whole = [entry async for entry in reader.between(edge, edge, where)]
    older = await reader.newest(1, where, last=edge - 1)
    return whole + [entry for entry in entries if entry.position > edge], bool(older)


async def _after(reader: AuditReader, after: int, limit: int, where: Filter) -> tuple[list[LogEntry], int]:
    """Events that were written together share a position, so a page may run over to keep them together."""
    first, last = await reader.span(where)
    found: list[LogEntry] = []
    if after < last:
        async with aclosing(reader.between(max(first, after + 1), last, where)) as entries:
            async for entry in entries:
                if len(found) >= limit and entry.position != found[-1].position:
                    return found, found[-1].position
                found.append(entry)
    return found, last


async def story(visit: Visit, id: Id) -> Story:
    """One request's story, by the id of its plan, its execution or its approval."""
    return await tell(visit.bus.audit, id)


async def stats(visit: Visit, query: AuditFilter) -> Stats:
    """Counts and timings. It reads every event since `since`."""
    return await Views(query.filter()).catch_up(visit.bus.audit)


async def gaps(visit: Visit, query: AuditFilter) -> Gaps:
    """Requests that found no route, in groups of like ones, and routes that are taken for each other."""
    requests = await read_requests(visit.bus.audit, await visit.bus.registry.snapshot(), query.filter())
    return await asyncio.to_thread(find_gaps, requests)


async def versions(visit: Visit, query: VersionsQuery) -> Versions:
    """The registry's versions, newest first."""
    found = []
    async for commit in visit.bus.registry.history():
        event = commit.event()
        found.append(
            Version(
                version=commit.version,
                at=commit.at,
                author=commit.author,
                action=commit.action,
                put=event.put,
                removed=event.removed,
            )
        )
        if len(found) == query.limit:
            break
    return Versions(versions=found)


async def diff(visit: Visit, version: Annotated[int, Meta(ge=1)]) -> VersionDiff:
    """What a version of the registry changed."""
    registry = visit.bus.registry
    if version > (newest := (await registry.head()).version):
        raise NotFoundError(f"the registry's newest version is {newest}")
    states = [await registry.state(version - 1), await registry.state(version)]
    old, new = (state.manifest for state in states)
    relearned = states[0].lessons != states[1].lessons
    examples = [(await registry.lessons(state)).size for state in states] if relearned else None
    changed = {}
    for key in [key for key in new if old.get(key, new[key]) != new[key]]:
        report = await asyncio.to_thread(compare_tool_specs, *await registry.load([old[key], new[key]]))
        changed[key] = report.model_dump(mode="json")
    added, removed = [key for key in new if key not in old], [key for key in old if key not in new]
    return VersionDiff(version=version, added=added, removed=removed, changed=changed, examples=examples)


async def held(visit: Visit) -> HeldChanges:
    """The changes to declared tools that the last sync held back for review."""
    return HeldChanges(changes=await held_changes(visit.bus.registry))


async def services(visit: Visit) -> Services:
    """The services that answer a roll call within half a second."""
    decision = visit.bus.config.decision
    backends = dict.fromkeys([decision.backend, *decision.shadow]) if decision.enabled else {}
    expected = ["analyzer", "planner", "executor", *(f"decision-worker {name}" for name in backends if name)]
    found = sorted(await roll_call(visit.bus.nc), key=lambda status: status.id)
    return Services(services=found, expected=expected)


OPERATIONS = (
    ApiOperation("GET", "/v1/audit", audit, "admin"),
    ApiOperation("GET", "/v1/audit/{id}", story, "admin"),
    ApiOperation("GET", "/v1/stats", stats, "admin"),
    ApiOperation("GET", "/v1/gaps", gaps, "admin"),
    ApiOperation("GET", "/v1/versions", versions, "admin"),
    ApiOperation("GET", "/v1/versions/{version}", diff, "admin"),
    ApiOperation("GET", "/v1/held", held, "admin"),
    ApiOperation("GET", "/v1/services", services, "admin"),
)
