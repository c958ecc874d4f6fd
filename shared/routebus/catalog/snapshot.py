"""The registry at one version, and the protocol that any registry follows."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Protocol, runtime_checkable

from routebus.catalog.lessons import NO_LESSONS, Lessons
from routebus.catalog.routes import Route
from routebus_contracts.specs import EndpointSpec, ToolSpec


@runtime_checkable
class ToolRegistry(Protocol):
    """Reads return detached copies, so state changes only through a versioned write."""

    @property
    def version(self) -> int: ...
    def register(self, tool: ToolSpec, *, replace: bool = False) -> str: ...
    def get(self, key: str) -> ToolSpec: ...
    def tools(self) -> Sequence[ToolSpec]: ...
    def keys(self) -> Sequence[str]: ...
    def endpoint(self, tool_key: str, endpoint_name: str) -> EndpointSpec: ...


class Entry:
    """A tool and its routes. An unchanged tool keeps the same `Entry` object from snapshot to snapshot."""

    __slots__ = ("digest", "routes", "tool")

    def __init__(self, tool: ToolSpec, digest: str) -> None:
        self.tool = tool
        self.digest = digest
        self.routes = {endpoint.name: Route(tool, endpoint) for endpoint in tool.endpoints}


class Snapshot:
    """Tools by key, in registration order, and what was learned about their routes."""

    def __init__(
        self, version: int = 0, entries: Mapping[str, Entry] | None = None, lessons: Lessons = NO_LESSONS
    ) -> None:
        self.version = version
        self.entries: Mapping[str, Entry] = entries or {}
        self.lessons = lessons

    @classmethod
    def of(cls, tools: Iterable[ToolSpec], version: int = 1) -> "Snapshot":
        """A snapshot that takes ownership of `tools`."""
        return cls(version, {tool.key: Entry(tool, "") for tool in tools})

    def routes(self) -> Iterator[Route]:
        for entry in self.entries.values():
            yield from entry.routes.values()

    def route(self, route_id: str) -> Route | None:
        # Both a tool's key and an endpoint's name may hold dots.
        cut = len(route_id)
        while (cut := route_id.rfind(".", 0, cut)) > 0:
            entry = self.entries.get(route_id[:cut])
            if entry and (route := entry.routes.get(route_id[cut + 1 :])):
                return route
        return None


class SnapshotSource(ABC):
    """A registry that can make a snapshot from an earlier one, without reading every tool again."""

    @abstractmethod
    def snapshot(self, previous: Snapshot | None) -> Snapshot: ...


def snapshot_of(registry: ToolRegistry, previous: Snapshot | None = None) -> Snapshot:
    """The registry as it is now; `previous` itself when nothing has changed."""
    if isinstance(registry, SnapshotSource):
        return registry.snapshot(previous)
    while True:
        version = registry.version
        if previous and previous.version == version:
            return previous
        tools = registry.tools()
        if registry.version == version:
            return Snapshot.of(tools, version)
