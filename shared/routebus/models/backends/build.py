"""A backend from its `[decision.backends.NAME]` section."""

import pkgutil
from typing import Any

from routebus.base.errors import ConfigError
from routebus.config.backends import BackendConfig
from routebus.config.secrets import reveal
from routebus.models.backends.callable import CallableDecisionBackend
from routebus.models.backends.jev import JevDecisionBackend
from routebus.models.backends.laya import LayaDecisionBackend
from routebus.models.backends.ollama import OllamaDecisionBackend
from routebus.models.backends.protocol import DecisionBackend


def build_backend(config: BackendConfig) -> DecisionBackend:
    """Blocks while a local model loads. The Ollama and Jev backends that it returns are async."""
    options = config.model_dump(exclude_none=True, exclude={"kind", "concurrency", "batch_size", "function"})
    if "url" in options:
        options["base_url"] = options.pop("url")
    options |= {key: reveal(options[key]) for key in ("api_key", "token") if key in options}
    match config.kind:
        case "ollama":
            return OllamaDecisionBackend(**{"keep_alive": "30m", **options}, async_mode=True)
        case "jev":
            return JevDecisionBackend(**options, async_mode=True)
        case "laya":
            return LayaDecisionBackend(**options, preload=True)
        case "embedding":
            from routebus.models.backends.embedding import EmbeddingDecisionBackend

            if config.function:
                return EmbeddingDecisionBackend(_imported(config.function), **options)
            return EmbeddingDecisionBackend.from_model(**options)
        case "callable":
            found = _imported(config.function or "")
            return found if hasattr(found, "decide") else CallableDecisionBackend(found)


def _imported(reference: str) -> Any:
    try:
        found = pkgutil.resolve_name(reference)
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigError(f"cannot import {reference!r} ({error}); install it or set PYTHONPATH") from error
    if isinstance(found, type) or not (callable(found) or hasattr(found, "decide")):
        raise ConfigError(f"{reference!r} must name a function or a backend instance")
    return found
