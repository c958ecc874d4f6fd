"""An index that follows a registry."""

import threading
from collections.abc import Callable, Mapping

from routebus.catalog.snapshot import ToolRegistry, snapshot_of
from routebus.config.planning import RouteSettings
from routebus.ranking.index import Index


class LiveIndex:
    """Threads may share it. `prepare` sees each new index before anything plans with it."""

    def __init__(
        self,
        registry: ToolRegistry,
        routes: Mapping[str, RouteSettings] | None = None,
        prepare: Callable[[Index], object] | None = None,
    ) -> None:
        self.registry = registry
        self._routes, self._prepare = routes, prepare
        self._index: Index | None = None
        self._lock = threading.Lock()

    def current(self) -> Index:
        with self._lock:
            index = self._index
            snapshot = snapshot_of(self.registry, index.snapshot if index else None)
            if index is None or snapshot is not index.snapshot:
                index = Index(snapshot, self._routes, index)
                if self._prepare:
                    self._prepare(index)
                self._index = index
            return index
