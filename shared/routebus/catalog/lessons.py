"""What was learned from use: past requests by route, and how far to trust them. It only ranks."""

from collections.abc import Callable

import msgspec


class Example(msgspec.Struct, frozen=True, array_like=True):
    """A request less its values, and the caller that it came from: nobody, for a file of cases."""

    text: str
    caller: str = ""


class Lessons(msgspec.Struct, frozen=True, kw_only=True):
    """`weights` holds, by retrieval, what was fitted to these examples; the defaults serve for the rest."""

    examples: dict[str, list[Example]] = {}
    weights: dict[str, dict[str, float]] = {}

    def __bool__(self) -> bool:
        return bool(self.examples)

    @property
    def size(self) -> int:
        return sum(map(len, self.examples.values()))

    def keeping(self, wanted: Callable[[str], object]) -> "Lessons":
        """Those of the routes whose ids are `wanted`."""
        kept = {route: examples for route, examples in self.examples.items() if wanted(route)}
        return self if len(kept) == len(self.examples) else Lessons(examples=kept, weights=self.weights)


NO_LESSONS = Lessons()
