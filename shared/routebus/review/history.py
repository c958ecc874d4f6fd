"""The registry, policy, settings and reach that were in force for an event."""

from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import msgspec

from routebus.base.errors import NotFoundError
from routebus.base.steps import Steps
from routebus.catalog.snapshot import Snapshot
from routebus.config.planning import PlanningSettings, RouteSettings
from routebus.journal.filters import Filter
from routebus.journal.reader import AuditReader
from routebus.planning.pipeline import plan_steps
from routebus.policy.authority import Authority
from routebus.ranking.index import Index
from routebus.registry.log import CommitLog
from routebus.review.bounded_memory import Recent
from routebus_contracts.base import Json
from routebus_contracts.callers import Caller
from routebus_contracts.discovery import Reach
from routebus_contracts.events import Checked, Configured, Planned
from routebus_contracts.plans import ExecutionPlan

T = TypeVar("T")

# Replicas and rolling changes interleave a few versions at a time.
_VERSIONS_KEPT = 6
_CONFIGURATIONS_KEPT = 256


class MissingHistoryError(NotFoundError):
    """Something that the event names is no longer there."""


@dataclass(frozen=True)
class Inputs:
    """All that planning reads, besides the request and the answers to its questions."""

    index: Index
    settings: PlanningSettings
    authority: Authority
    reach: Reach | None

    def steps(self, event: Planned) -> Steps[ExecutionPlan]:
        available = self.authority.availability(Caller(event.caller, event.groups), self.reach)
        return plan_steps(event.request, self.index, self.settings, available)


class Indexes:
    def __init__(self) -> None:
        self._built: Recent[tuple[int, str], Index] = Recent(_VERSIONS_KEPT)
        self._last: tuple[str, Index | None] = "", None

    def of(self, snapshot: Snapshot, settings_version: str, routes: Mapping[str, RouteSettings]) -> Index:
        key = snapshot.version, settings_version
        if (index := self._built.get(key)) is None:
            previous = self._last[1] if self._last[0] == settings_version else None
            index = self._built.put(key, Index(snapshot, routes, previous))
            self._last = settings_version, index
        return index


class History:
    def __init__(self, reader: AuditReader, registry: CommitLog) -> None:
        self._reader, self.registry = reader, registry
        self._contents: Recent[str, Json | None] = Recent(_CONFIGURATIONS_KEPT)
        self._parsed: Recent[str, Any] = Recent(_CONFIGURATIONS_KEPT)
        self._snapshots: Recent[int, Snapshot] = Recent(_VERSIONS_KEPT)
        self._snapshot: Snapshot | None = None
        self._indexes = Indexes()

    async def decisions(self, where: Filter) -> AsyncGenerator[Planned | Checked, None]:
        """The plans and policy rulings that match, oldest first."""
        # Noting each configuration on the way saves looking it up, which in an export is a scan.
        times = replace(where, caller=None, route=None, status=None)
        async with aclosing(self._reader.entries(times)) as entries:
            async for entry in entries:
                if isinstance(event := entry.event, Configured):
                    self._contents.put(event.id, event.content)
                elif isinstance(event, Planned | Checked) and where.matches(entry):
                    yield event

    async def inputs(self, event: Planned) -> Inputs:
        settings = await self.settings(event)
        snapshot = await self.snapshot(event.registry_version)
        index = self._indexes.of(snapshot, event.settings_version, settings.routes)
        return Inputs(index, settings, await self.authority(event), await self.reach(event))

    async def settings(self, event: Planned) -> PlanningSettings:
        return await self._configured(event.settings_version, PlanningSettings.model_validate)

    async def authority(self, event: Planned | Checked) -> Authority:
        return await self._configured(event.policy_version, Authority.from_content)

    async def reach(self, event: Planned) -> Reach | None:
        version = event.reach_version
        return await self._configured(version, Reach.model_validate) if version else None

    async def snapshot(self, version: int) -> Snapshot:
        if (snapshot := self._snapshots.get(version)) is None:
            try:
                snapshot = self._snapshot = await self.registry.snapshot(version, self._snapshot)
            except NotFoundError as error:
                raise MissingHistoryError(str(error)) from None
            self._snapshots.put(version, snapshot)
        return snapshot

    async def _configured(self, version: str, parse: Callable[[Json], T]) -> T:
        parsed: T | None = self._parsed.get(version)
        if parsed is not None:
            return parsed
        if version not in self._contents:
            events = (entry.event for entry in await self._reader.find(version))
            self._contents.put(version, next((e.content for e in events if isinstance(e, Configured)), None))
        if (content := self._contents.get(version)) is None:
            raise MissingHistoryError(f"the log does not hold {version}; it expired or was filtered out")
        try:
            parsed = parse(content)
        except (ValueError, msgspec.ValidationError):
            raise MissingHistoryError(f"this release cannot read {version}") from None
        self._parsed.put(version, parsed)
        return parsed
