"""What the planner needs from an analyzer."""

from collections.abc import Awaitable
from typing import Protocol, runtime_checkable

from routebus.catalog.snapshot import ToolRegistry
from routebus_contracts.analysis import QueryIntent
from routebus_contracts.plans import PlanRequest


@runtime_checkable
class QueryAnalyzer(Protocol):
    """Reads a request, directly or awaitably. The planner checks all of its advice against the registry."""

    def analyze(
        self, request: PlanRequest, registry: ToolRegistry
    ) -> QueryIntent | Awaitable[QueryIntent]: ...
