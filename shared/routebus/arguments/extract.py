"""Fill an endpoint's arguments from a request."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from routebus.arguments.binding import bind
from routebus.arguments.form import Form, form_of
from routebus.arguments.pairing import Pairing, pairings
from routebus.arguments.weights import WEIGHTS
from routebus.catalog.routes import Route
from routebus.reading.tokens import Sentence, Span, at_labels

MAX_WEIGHED = 300
"""How many tokens are searched for one call's values."""


class Extracted(NamedTuple):
    """A value, and the span of the request that it was read from."""

    value: Any
    start: int
    end: int


def extract(
    query: str,
    tokens: Sequence[Span],
    route: Route,
    *,
    given: Collection[str] = (),
    now: datetime | None,
    writes: bool,
    weights: Mapping[str, float] = WEIGHTS,
) -> dict[str, Extracted]:
    """The values that these tokens of `query` state for the route's parameters, other than those `given`.

    Relative dates count from `now`, and stay unread without it. With `writes`, a value needs more evidence.
    """
    if all(name in given for name in route.parameters):
        return {}
    form = form_of(route)
    if not tokens or (writes and len(tokens) > MAX_WEIGHED):
        return {}
    sentence = sentence_for(query, tokens, form)
    start = sentence.offset
    # Given parameters take part, so that the words meant for them go to no other.
    paired = pairings(sentence, form, now, writes)
    chosen = bind(sentence, paired, weights, lambda pairing: is_valid(route, pairing), writes=writes)
    found = dict(_arguments(route, chosen))
    return {
        name: Extracted(own.value, own.start + start, own.end + start)
        for name in route.parameters
        if (own := found.get(name)) and name not in given
    }


def sentence_for(query: str, tokens: Sequence[Span], form: Form) -> Sentence:
    spans = list(at_labels(query, tokens[:MAX_WEIGHED], form.labels))
    return Sentence(query, spans, tokens[0][0], tokens[-1][1])


def is_valid(route: Route, pairing: Pairing) -> bool:
    slot = pairing.slot
    if slot.partner:
        return route.accepts(slot.name, pairing.value[0]) and route.accepts(slot.partner, pairing.value[1])
    # A property is checked with its object, once that is whole.
    return bool(slot.parent) or route.accepts(slot.name, pairing.value)


def _arguments(route: Route, chosen: list[Pairing]) -> Iterator[tuple[str, Extracted]]:
    objects: dict[str, list[Pairing]] = {}
    for pairing in chosen:
        slot, value, start, end = pairing.slot, pairing.value, pairing.mention.start, pairing.mention.end
        if slot.parent:
            objects.setdefault(slot.parent, []).append(pairing)
        elif slot.partner:
            slash = start + pairing.mention.value.rindex("/".join(value)) + len(value[0])
            yield slot.name, Extracted(value[0], slash - len(value[0]), slash)
            yield slot.partner, Extracted(value[1], slash + 1, slash + 1 + len(value[1]))
        else:
            yield slot.name, Extracted(value, start, end)
    for name, parts in objects.items():
        parts.sort(key=lambda part: part.mention.start)
        value = {part.slot.name: part.value for part in parts}
        if route.accepts(name, value):
            yield name, Extracted(value, parts[0].mention.start, parts[-1].mention.end)
