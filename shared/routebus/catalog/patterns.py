"""`pattern` at a bounded cost.

Patterns run on a linear-time engine. One that needs lookaround or a back-reference cannot, and a limit on
backtracking does not bound it (`(?=.*b)a` is quadratic), so it runs against a clock.
"""

import math
import re
import threading
import time
from contextlib import suppress
from typing import Any

import jsonschema_rs

LINEAR = jsonschema_rs.RegexOptions(size_limit=10_000_000)
MAX_SECONDS = 0.25
"""CPU time for all such patterns together, in checking one value."""

_BACKTRACKING = re.compile(r"\(\?<?[=!]|\\[1-9k]")
_TOKENS = re.compile(r"\\.|\[(?:\\.|[^\]\\])*\]|\$", re.DOTALL)
_REPEAT = re.compile(r"(\))?\{(\d+)")
_MAX_REPEATS = 100_000
_allowance = threading.local()


def start_clock() -> None:
    _allowance.seconds = MAX_SECONDS


class Pattern:
    """Takes the keyword's place in a schema that the linear engine cannot compile."""

    def __init__(self, parent_schema: Any, value: Any, schema_path: Any) -> None:
        self._source = value
        self._linear = None
        with suppress(ValueError):
            self._linear = jsonschema_rs.Draft202012Validator({"pattern": value}, pattern_options=LINEAR)
        if self._linear is None:
            self._compiled = _compile(value)

    def validate(self, instance: Any) -> None:
        if not isinstance(instance, str):
            return
        if not (self._linear.is_valid(instance) if self._linear else self._search(instance)):
            raise ValueError(f'the value does not match "{self._source}"')

    def _search(self, text: str) -> bool:
        if _allowance.seconds > 0:
            started = time.thread_time()
            try:
                with suppress(TimeoutError, MemoryError):
                    return self._compiled.search(text, timeout=_allowance.seconds) is not None
                _allowance.seconds = 0
            finally:
                _allowance.seconds -= time.thread_time() - started
        raise ValueError(f'the value takes over {MAX_SECONDS} s to check against "{self._source}"')


def _compile(source: Any) -> Any:
    import regex

    if not isinstance(source, str) or not _BACKTRACKING.search(source):
        raise ValueError("the pattern is invalid or too large")
    # This engine writes out counted repeats, and nested ones multiply.
    repeats = [(bool(group), int(least) or 1) for group, least in _REPEAT.findall(source)]
    flat = sum(least for group, least in repeats if not group)
    if (flat + 1) * math.prod(least for group, least in repeats if group) > _MAX_REPEATS:
        raise ValueError("the pattern is too large")
    # As in JSON Schema's dialect, `$` does not match before a final line break and `\d` is ASCII.
    source = _TOKENS.sub(lambda token: r"\Z" if token[0] == "$" else token[0], source)
    try:
        return regex.compile(source, 0 if r"\p" in source.lower() else regex.ASCII)
    except (regex.error, RecursionError):
        raise ValueError("the pattern is invalid") from None
