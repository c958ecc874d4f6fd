"""Several values for one parameter: "3, 4 and 5", [1, 2], or JSON."""

import json
from collections.abc import Iterator

from routebus.reading.tokens import Sentence, Value
from routebus.text.grammar import ARTICLES

_JOINS = {",", "and", "or", "&", ";"}
_WORDY = {"name", "phrase", "text", "code"}
_WIDE = {"extended", "uncut"}
MAX_JSON_VALUES = 8


def read_lists(sentence: Sentence, mentions: list[Value]) -> Iterator[Value]:
    """The longest runs of like mentions that only commas and conjunctions separate."""
    run: list[Value] = []
    items = [
        m
        for m in mentions
        if m.kind not in ("region", "tail", "span", "country") and _WIDE.isdisjoint(m.traits)
    ]
    for mention in sorted(items, key=lambda item: (item.first, -item.last)):
        if run and mention.first <= run[-1].last:
            continue
        if run and not _continues(sentence, run[-1], mention):
            yield from _listed(sentence, run)
            run = []
        run.append(mention)
    yield from _listed(sentence, run)


def _continues(sentence: Sentence, one: Value, two: Value) -> bool:
    between = set(sentence.lowers[one.last + 1 : two.first]) - ARTICLES
    quoted = "quoted" in one.traits, "quoted" in two.traits
    alike = (
        one.kind == two.kind
        or {one.kind, two.kind} <= _WORDY
        or {one.kind, two.kind} <= {"path", "pair", "glob", "revision"}
    )
    return bool(between) and between <= _JOINS and (all(quoted) or (alike and not any(quoted)))


def _listed(sentence: Sentence, run: list[Value]) -> Iterator[Value]:
    if len(run) > 1:
        first, last = run[0].first, run[-1].last
        for mention in run:
            mention.traits += ("listed",)
        if sentence.lowers[first - 1] in ("[", "(") and sentence.lowers[last + 1] in ("]", ")"):
            first, last = first - 1, last + 1
        yield sentence.mention("list", first, last, run, *{"quoted"}.intersection(run[0].traits))


def _refuse(constant: str) -> None:
    raise ValueError(constant)


def _finite(digits: str) -> float:
    number = float(digits)
    if abs(number) == float("inf"):
        raise ValueError(digits)
    return number


_decoder = json.JSONDecoder(parse_constant=_refuse, parse_float=_finite)


def read_json(sentence: Sentence) -> Iterator[Value]:
    end = 0
    openers = [sentence.starts[index] for index, word in enumerate(sentence.lowers) if word in ("[", "{")]
    for start in openers[:MAX_JSON_VALUES]:
        if start >= end:
            try:
                value, end = _decoder.raw_decode(sentence.text[: sentence.ends[-1]], start)
            except (ValueError, RecursionError):
                return
            yield sentence.mention_at("json", start, end, value)
