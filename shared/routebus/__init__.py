"""Routebus turns a request in plain words into a typed, checked call on the right tool.

These names, and those in `routebus.integrations`, are the public API. Each loads on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from routebus.analysis.keyword import KeywordAnalyzer as KeywordAnalyzer
    from routebus.analysis.model import ModelQueryAnalyzer as ModelQueryAnalyzer
    from routebus.analysis.protocol import QueryAnalyzer as QueryAnalyzer
    from routebus.backends.callable import CallableDecisionBackend as CallableDecisionBackend
    from routebus.backends.embedding import EmbeddingDecisionBackend as EmbeddingDecisionBackend
    from routebus.backends.protocol import DecisionBackend as DecisionBackend
    from routebus.catalog.diff import SchemaChange as SchemaChange
    from routebus.catalog.diff import SchemaDiffReport as SchemaDiffReport
    from routebus.catalog.diff import compare_endpoint_specs as compare_endpoint_specs
    from routebus.catalog.diff import compare_tool_specs as compare_tool_specs
    from routebus.catalog.snapshot import ToolRegistry as ToolRegistry
    from routebus.client import Client as Client
    from routebus.config.planning import DecisionPolicy as DecisionPolicy
    from routebus.encoders.load import load_encoder as load_encoder
    from routebus.errors import ModelAnalysisError as ModelAnalysisError
    from routebus.errors import PlanningError as PlanningError
    from routebus.errors import RegistrationError as RegistrationError
    from routebus.errors import RoutebusError as RoutebusError
    from routebus.frameworks.shortlist import Shortlist as Shortlist
    from routebus.local import LocalClient as LocalClient
    from routebus.planner import SchemaPlanner as SchemaPlanner
    from routebus.policy.rules import ExecutionPolicy as ExecutionPolicy
    from routebus.policy.rules import PolicyDecision as PolicyDecision
    from routebus.policy.rules import PolicyRule as PolicyRule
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

_EXPORTS = {
    "routebus.analysis.keyword": "KeywordAnalyzer",
    "routebus.analysis.model": "ModelQueryAnalyzer",
    "routebus.analysis.protocol": "QueryAnalyzer",
    "routebus.backends.callable": "CallableDecisionBackend",
    "routebus.backends.embedding": "EmbeddingDecisionBackend",
    "routebus.backends.protocol": "DecisionBackend",
    "routebus.catalog.diff": "SchemaChange SchemaDiffReport compare_endpoint_specs compare_tool_specs",
    "routebus.catalog.snapshot": "ToolRegistry",
    "routebus.client": "Client",
    "routebus.config.planning": "DecisionPolicy",
    "routebus.encoders.load": "load_encoder",
    "routebus.errors": "ModelAnalysisError PlanningError RegistrationError RoutebusError",
    "routebus.frameworks.shortlist": "Shortlist",
    "routebus.local": "LocalClient",
    "routebus.planner": "SchemaPlanner",
    "routebus.policy.rules": "ExecutionPolicy PolicyDecision PolicyRule",
    "routebus.registry.jetstream": "JetStreamRegistry",
    "routebus.registry.local": "InMemoryRegistry SQLiteRegistry",
    "routebus.sources.load": "load_tools",
    "routebus.sources.python": "tool_from_functions",
    "routebus_contracts.analysis": "QueryIntent",
    "routebus_contracts.decisions": "DecisionOption DecisionRequest DecisionResult DecisionSelection",
    "routebus_contracts.plans": (
        "EvidenceRequirements ExecutionPlan PlanCoverage PlanRequest SemanticFieldRequirement ToolCall"
    ),
    "routebus_contracts.specs": "EndpointSpec FieldSpec ParameterSpec ToolSpec",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'routebus' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return __all__
