"""Backends for particular providers. Each imports its provider's package only when it is used."""

from routebus.integrations.jev import JevDecisionBackend
from routebus.integrations.laya import LayaDecisionBackend
from routebus.integrations.ollama import OllamaDecisionBackend

__all__ = ["JevDecisionBackend", "LayaDecisionBackend", "OllamaDecisionBackend"]
