"""Routebus turns a request in plain words into a typed, checked call on the right tool.

These names, and those in `routebus.integrations`, are the public API. Each loads on first use.
"""

import ast
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from routebus.base.errors import ModelAnalysisError as ModelAnalysisError
    from routebus.base.errors import PlanningError as PlanningError
    from routebus.base.errors import RegistrationError as RegistrationError
    from routebus.base.errors import RoutebusError as RoutebusError
    from routebus.catalog.diff import SchemaChange as SchemaChange
    from routebus.catalog.diff import SchemaDiffReport as SchemaDiffReport
    from routebus.catalog.diff import compare_endpoint_specs as compare_endpoint_specs
    from routebus.catalog.diff import compare_tool_specs as compare_tool_specs
    from routebus.catalog.snapshot import ToolRegistry as ToolRegistry
    from routebus.client import Client as Client
    from routebus.config.planning import DecisionPolicy as DecisionPolicy
    from routebus.config.rules import ExecutionPolicy as ExecutionPolicy
    from routebus.config.rules import PolicyDecision as PolicyDecision
    from routebus.config.rules import PolicyRule as PolicyRule
    from routebus.integrations.shortlist import Shortlist as Shortlist
    from routebus.local.client import LocalClient as LocalClient
    from routebus.local.planner import SchemaPlanner as SchemaPlanner
    from routebus.models.analyzer.model import ModelQueryAnalyzer as ModelQueryAnalyzer
    from routebus.models.backends.callable import CallableDecisionBackend as CallableDecisionBackend
    from routebus.models.backends.embedding import EmbeddingDecisionBackend as EmbeddingDecisionBackend
    from routebus.models.backends.protocol import DecisionBackend as DecisionBackend
    from routebus.models.encoders.load import load_encoder as load_encoder
    from routebus.reading.analyzer import KeywordAnalyzer as KeywordAnalyzer
    from routebus.reading.analyzer import QueryAnalyzer as QueryAnalyzer
    from routebus.registry.jetstream import JetStreamRegistry as JetStreamRegistry
    from routebus.registry.local import InMemoryRegistry as InMemoryRegistry
    from routebus.registry.local import SQLiteRegistry as SQLiteRegistry
    from routebus.sources.load import load_tools as load_tools
    from routebus.sources.python import tool_from_functions as tool_from_functions
    from routebus_contracts.analysis import QueryIntent as QueryIntent
    from routebus_contracts.decisions import DecisionOption as DecisionOption
    from routebus_contracts.decisions import DecisionRequest as DecisionRequest
    from routebus_contracts.decisions import DecisionResult as DecisionResult
    from routebus_contracts.decisions import DecisionSelection as DecisionSelection
    from routebus_contracts.plans import EvidenceRequirements as EvidenceRequirements
    from routebus_contracts.plans import ExecutionPlan as ExecutionPlan
    from routebus_contracts.plans import PlanCoverage as PlanCoverage
    from routebus_contracts.plans import PlanRequest as PlanRequest
    from routebus_contracts.plans import SemanticFieldRequirement as SemanticFieldRequirement
    from routebus_contracts.plans import ToolCall as ToolCall
    from routebus_contracts.specs import EndpointSpec as EndpointSpec
    from routebus_contracts.specs import FieldSpec as FieldSpec
    from routebus_contracts.specs import ParameterSpec as ParameterSpec
    from routebus_contracts.specs import ToolSpec as ToolSpec
else:
    # The imports above are the one list of public names.
    _HOMES = {
        alias.asname: node.module
        for node in ast.walk(ast.parse(Path(__file__).read_bytes()))
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
        if alias.asname
    }
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'routebus' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return __all__
