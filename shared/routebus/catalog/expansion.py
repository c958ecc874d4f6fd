"""Finding schemas whose references would make validation run away, before any value is checked."""

from collections.abc import Iterator, Mapping
from typing import Any

MAX_SHARED = 10_000
MAX_APPLIED = 20_000

_SAME_VALUE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")


def _applied_with(schema: Any) -> Iterator[str]:
    """The shared schemas that apply to the same value as `schema`, once for each mention."""
    stack = [schema]
    while stack:
        if isinstance(node := stack.pop(), list):
            stack += node
        elif isinstance(node, dict):
            if isinstance(ref := node.get("$ref"), str):
                yield ref.rpartition("/")[2]
            stack += [node[key] for key in _SAME_VALUE if key in node]


def runaway(shared: Mapping[str, Any]) -> str:
    """Why these definitions cannot be validated against, or nothing."""
    if len(shared) > MAX_SHARED:
        return f"it depends on more than {MAX_SHARED:,} shared schemas"
    targets = {name: list(_applied_with(schema)) for name, schema in shared.items()}
    counts: dict[str, int] = {}
    stack = [(name, False) for name, found in targets.items() if found]
    while stack:
        name, explored = stack.pop()
        if explored:
            counts[name] += sum(counts.get(target, 1) for target in targets[name])
            if counts[name] > MAX_APPLIED:
                return f"its references apply more than {MAX_APPLIED:,} schemas to one value"
        elif name not in counts and name in targets:
            counts[name] = 1  # all that a cycle back to it adds
            stack += [(name, True), *((target, False) for target in targets[name])]
    return ""
