"""Routebus with other products: routes as tools for agent frameworks, and providers' decision backends."""

from routebus.models.backends.jev import JevDecisionBackend
from routebus.models.backends.laya import LayaDecisionBackend
from routebus.models.backends.ollama import OllamaDecisionBackend

__all__ = ["JevDecisionBackend", "LayaDecisionBackend", "OllamaDecisionBackend"]
