"""Fill an endpoint's arguments from a request."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import pairwise
from typing import Any, NamedTuple

from routebus.arguments.binding import bind
from routebus.arguments.form import Form, form_of
from routebus.arguments.pairing import Pairing, pairings
from routebus.arguments.slots import Slot
from routebus.arguments.weights import WEIGHTS
from routebus.catalog.routes import Route
from routebus.reading.tokens import Sentence, Span, at_labels, sentence_of
from routebus_contracts.base import Json

MAX_WEIGHED = 300
"""How many tokens are searched for one call's values."""


class Extracted(NamedTuple):
    """A value, and the span of the request that it was read from."""

    value: Any
    start: int
    end: int


class Found(NamedTuple):
    """The value of one slot, read at `start:end`. `evidence` says why it is thought to be that slot's."""

    slot: Slot
    value: Any
    start: int
    end: int
    kind: str
    evidence: list[str]


def find_values(
    query: str,
    tokens: Sequence[Span],
    route: Route,
    *,
    now: datetime | None,
    writes: bool,
    allows: Callable[[Found], bool] | None = None,
    weights: Mapping[str, float] = WEIGHTS,
) -> list[Found]:
    """The values that these tokens of `query` state for the route's slots, of those that the caller `allows`.

    Relative dates count from `now`, and stay unread without it. With `writes`, a value needs more evidence.
    """
    form = form_of(route)
    if not (tokens and form.slots) or (writes and len(tokens) > MAX_WEIGHED):
        return []
    sentence = sentence_for(query, tokens, form)
    paired = pairings(sentence, form, now, writes)
    if allows:
        paired = [p for p in paired if all(map(allows, _found(form, p, sentence.offset)))]
    chosen = bind(sentence, paired, weights, lambda pairing: is_valid(route, pairing), writes=writes)
    chosen.sort(key=lambda pairing: pairing.mention.start)
    return [found for pairing in chosen for found in _found(form, pairing, sentence.offset)]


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
    """`find_values` by parameter, other than those `given`, whose words still go to no other."""
    values: Json = {}
    spans: dict[str, Span] = {}
    for found in find_values(query, tokens, route, now=now, writes=writes, weights=weights):
        name = found.slot.path[0]
        put(values, found.slot.path, found.value)
        spans[name] = spans.get(name, (found.start,))[0], found.end
    return {
        name: Extracted(values[name], *spans[name])
        for name in route.parameters
        if name in values and name not in given and route.accepts(name, values[name])
    }


def put(values: Json, path: Sequence[str], value: Any) -> None:
    for name in path[:-1]:
        values = values.setdefault(name, {})
    values[path[-1]] = value


def sentence_for(query: str, tokens: Sequence[Span], form: Form) -> Sentence:
    """Text between the tokens is blanked, so what belongs to another call is not read as a date here."""
    weighed = tokens[:MAX_WEIGHED]
    spans = list(at_labels(query, weighed, form.labels)) if ":" in query else weighed
    for (_, end), (start, _) in pairwise(weighed):
        if start > end and not query[end:start].isspace():
            query = query[:end] + " " * (start - end) + query[start:]
    return sentence_of(query, spans, tokens[0][0], tokens[-1][1])


def is_valid(route: Route, pairing: Pairing) -> bool:
    slot = pairing.slot
    if slot.partner:
        return route.accepts(slot.name, pairing.value[0]) and route.accepts(slot.partner, pairing.value[1])
    # A property is checked with its object, once that is whole.
    return bool(slot.parents) or route.accepts(slot.name, pairing.value)


def _found(form: Form, pairing: Pairing, offset: int) -> Iterator[Found]:
    slot, value, mention = pairing.slot, pairing.value, pairing.mention
    start, end = mention.start + offset, mention.end + offset
    if slot.partner:
        slash = start + mention.value.rindex("/".join(value)) + len(value[0])
        spans = (slash - len(value[0]), slash), (slash + 1, slash + 1 + len(value[1]))
        for name, half, span in zip((slot.name, slot.partner), value, spans, strict=True):
            yield Found(form.by_path[name,], half, *span, mention.kind, pairing.evidence)
    else:
        yield Found(slot, value, start, end, mention.kind, pairing.evidence)
