"""Keeping a snapshot, and an index of it, up with the registry."""

import asyncio
import time
from collections.abc import Callable, Mapping

from routebus.catalog.snapshot import Snapshot
from routebus.config.planning import RouteSettings
from routebus.ranking.index import Index
from routebus.registry.log import CommitLog

_HINT_SECONDS = 5.0


class Follower:
    def __init__(self, log: CommitLog) -> None:
        self._log = log
        self._loading = asyncio.Lock()
        self._unasked: asyncio.Task[Snapshot] | None = None
        self.latest = Snapshot()

    def current(self) -> asyncio.Future[Snapshot]:
        """It holds every commit acknowledged before the call. A question is shared only until it is put."""
        self._unasked = self._unasked or asyncio.create_task(self._ask())
        return asyncio.shield(self._unasked)

    async def _ask(self) -> Snapshot:
        self._unasked = None
        if (await self._log.head()).version != self.latest.version:
            async with self._loading:
                self.latest = await self._log.snapshot(previous=self.latest)
        return self.latest


class IndexFollower:
    def __init__(
        self,
        follower: Follower,
        routes: Callable[[], Mapping[str, RouteSettings]],
        on_change: Callable[[Index], None] | None = None,
    ) -> None:
        self._follower = follower
        self._routes = routes
        self._on_change = on_change
        self._building = asyncio.Lock()
        self._index: Index | None = None
        self._indexed_routes: Mapping[str, RouteSettings] | None = None
        self._expected, self._expected_until = 0, 0.0

    async def current(self) -> Index:
        await self._follower.current()
        async with self._building:
            snapshot, routes = self._follower.latest, self._routes()
            if (
                self._index is None
                or self._index.snapshot is not snapshot
                or routes is not self._indexed_routes
            ):
                self._index = await asyncio.to_thread(Index, snapshot, routes, self._index)
                self._indexed_routes = routes
                if self._on_change:
                    self._on_change(self._index)
            return self._index

    def expect(self, version: int) -> None:
        """Someone is trying to commit this version."""
        self._expected, self._expected_until = max(self._expected, version), time.monotonic() + _HINT_SECONDS

    async def recent(self) -> Index:
        """`current` without the round trip, unless a newer version is expected."""
        index = self._index
        if index and (index.snapshot.version >= self._expected or time.monotonic() > self._expected_until):
            return index
        return await self.current()
