"""The Python functions that a `[tools.NAME]` section names."""

import importlib
from collections.abc import Callable
from typing import Any

from routebus.base.errors import ConfigError


def load_functions(refs: list[str]) -> list[Callable[..., Any]]:
    """Import each `module:function`. Only local configuration may name one."""
    return [_load(ref) for ref in refs]


def _load(ref: str) -> Callable[..., Any]:
    module, _, path = ref.partition(":")
    if not module or not path:
        raise ConfigError(f"{ref!r} must be written module:function")
    try:
        found: Any = importlib.import_module(module)
        for attribute in path.split("."):
            found = getattr(found, attribute)
    except Exception as error:
        raise ConfigError(
            f"cannot load {ref} ({type(error).__name__}: {error}); is it installed or on PYTHONPATH?"
        ) from error
    if not callable(found):
        raise ConfigError(f"{ref} is not a function")
    return found  # type: ignore[no-any-return]
