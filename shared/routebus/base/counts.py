"""Counting what is under way."""

from collections import Counter


def count_down(counts: Counter[str], name: str) -> None:
    """A name is forgotten at zero. Subtracting a `Counter` does that too, but looks at every name."""
    counts[name] -= 1
    if not counts[name]:
        counts.pop(name)
