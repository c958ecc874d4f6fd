"""The `ToolRegistry` protocol over a commit log, in memory and in SQLite."""

from collections.abc import Coroutine, Iterable
from pathlib import Path
from typing import Any, Self, TypeVar

from routebus.catalog.snapshot import Snapshot, SnapshotSource
from routebus.registry.log import CommitLog
from routebus.store.protocol import MemoryStore
from routebus.store.sqlite import Database, SQLiteStore
from routebus_contracts.specs import EndpointSpec, ToolSpec

T = TypeVar("T")


class Registry(SnapshotSource):
    """Specs are stored as JSON and parsed for each read, so no caller shares one with the registry."""

    def __init__(self, log: CommitLog) -> None:
        self.log = log
        self._parsed: tuple[str, ToolSpec] | None = None

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        # Local stores never suspend, so their coroutines finish without an event loop.
        try:
            work.send(None)
        except StopIteration as finished:
            return finished.value  # type: ignore[no-any-return]
        raise RuntimeError("a local store suspended")

    def snapshot(self, previous: Snapshot | None) -> Snapshot:
        return self._run(self.log.snapshot(previous=previous))

    @property
    def version(self) -> int:
        return self._run(self.log.head()).version

    def register(self, tool: ToolSpec, *, replace: bool = False) -> str:
        self.update_many([tool], replace=replace)
        return tool.key

    def update_many(self, tools: Iterable[ToolSpec], *, replace: bool = False) -> None:
        """Register all of the tools as one version, or none of them."""
        self._run(self.log.put(tools, replace=replace))

    def unregister(self, key: str) -> None:
        self._run(self.log.remove([key]))

    def get(self, key: str) -> ToolSpec:
        return self._run(self.log.load([self._run(self.log.head()).manifest[key]]))[0]

    def tools(self) -> tuple[ToolSpec, ...]:
        return tuple(self._run(self.log.load(self._run(self.log.head()).manifest.values())))

    def keys(self) -> tuple[str, ...]:
        return tuple(self._run(self.log.head()).manifest)

    def endpoint(self, tool_key: str, endpoint_name: str) -> EndpointSpec:
        # The last tool is kept, or reading each of its endpoints would parse all of them every time.
        digest, parsed = self._run(self.log.head()).manifest[tool_key], self._parsed
        if parsed is None or parsed[0] != digest:
            parsed = self._parsed = digest, self._run(self.log.load([digest]))[0]
        return parsed[1].endpoint(endpoint_name).model_copy(deep=True)

    def close(self) -> None:
        """Release the file or connection, where there is one."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class InMemoryRegistry(Registry):
    """A versioned, collision-safe catalog that lasts as long as the process."""

    def __init__(self) -> None:
        super().__init__(CommitLog(MemoryStore()))


class SQLiteRegistry(Registry):
    """A versioned catalog in a file that several processes may share."""

    def __init__(self, path: str | Path) -> None:
        self.path = path
        self._database = Database(path)
        super().__init__(CommitLog(SQLiteStore(self._database, "registry")))

    def close(self) -> None:
        self._database.close()
