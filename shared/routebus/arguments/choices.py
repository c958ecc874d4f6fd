"""Values that the schema itself offers: enum members, numbered options and examples."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from routebus.arguments.slots import Slot
from routebus.reading.tokens import Sentence, Value
from routebus.text.grammar import FILLERS
from routebus.text.words import stem, stems
from routebus.text.words import words as split

MAX_CHOICES = 1_000
"""For each parameter."""

_LEAD_IN = re.compile(
    r"(?:e\.g\.?|i\.e\.|such as|for example|for instance|examples?|like|one of|options are|values are"
    r"|can be|either|including|include)[,:]? ?((?:[^().]|\.(?=\S))+)|\(([^()]+,[^()]+)\)",
    re.IGNORECASE,
)
_QUOTED = re.compile(r"""(?<!\w)['"`]([^'"`]{1,40})['"`](?!\w)""")
_NUMBERED = re.compile(
    r"""(?<![\w.])['"]?([0-9]{1,6})['"]?(?: for | ?= ?|: | - | means | represents | is )(?:an? |the )?"""
    r"""['"]?([^\W\d][\w -]{1,40}?)(?=['",.;)]| and | or |$)"""
)
_CITY = re.compile(r"([^\d,]+), [^\d,]+")
_stems = lru_cache(maxsize=5_000)(stems)
_NO_VALUE = {"etc", "null", "none", "true", "false", "e.g", "default"}
_OPEN_KINDS = {"zone", "date", "time", "datetime", "email", "url", "path", "formula", "currency"}
# Other words for a state or an order. A state with no enum takes the first two.
_SYNONYMS = {
    "closed": ("close",), "open": ("reopen",), "asc": ("ascending",), "desc": ("descending",),
    "ascending": ("asc",), "descending": ("desc",), "delete": ("remove",), "remove": ("delete",),
    "add": ("create",), "create": ("add",), "update": ("change", "edit"), "annually": ("yearly",),
    "yearly": ("annually",),
}  # fmt: skip


class Choice(NamedTuple):
    """`words` say `value` of `slot`. `kind` is option, option_part (a word of it), example or city."""

    slot: Slot
    value: Any
    words: tuple[str, ...]
    kind: str


def index_choices(slots: list[Slot]) -> dict[str, list[Choice]]:
    """Every slot's choices, by their first stem."""
    found: dict[str, list[Choice]] = {}
    for slot in slots:
        for choice in _choices(slot):
            if choice.words:
                found.setdefault(choice.words[0], []).append(choice)
    return found


def _choices(slot: Slot) -> Iterator[Choice]:
    if slot.kind == "number":
        numbered = [(int(code), label) for code, label in _NUMBERED.findall(slot.description)]
        if numbered and (slot.dimension == "id" or slot.options or len(numbered) > 1):
            yield from _options(slot, numbered)
    elif slot.options:
        yield from _options(slot, [(option, str(option)) for option in slot.options[:MAX_CHOICES]])
    elif slot.type == "string" and slot.kind not in _OPEN_KINDS:
        examples = _examples(slot)
        yield from (Choice(slot, example, stems(example), "example") for example in examples)
        if slot.kind == "place":
            # The description spells out how it wants this very city written.
            cities = [match for example in examples if (match := _CITY.fullmatch(example))]
            yield from (Choice(slot, city[0], stems(city[1]), "city") for city in cities)
        if slot.name == "state" and not slot.description:
            yield from (
                Choice(slot, state, stems(_SYNONYMS[state][0]), "option") for state in ("closed", "open")
            )


def _options(slot: Slot, labelled: list[tuple[Any, str]]) -> Iterator[Choice]:
    counts = Counter(word for _, label in labelled for word in set(stems(label)))
    for value, label in labelled:
        words = stems(label)
        yield Choice(slot, value, words, "option")
        for other in _SYNONYMS.get(label.lower(), ()):
            if stem(other) not in counts:
                yield Choice(slot, value, (stem(other),), "option")
        if len(words) > 1:
            yield Choice(slot, value, (stem("".join(split(label))),), "option")
            for word in split(label):
                if (
                    len(word) > 2
                    and word not in FILLERS
                    and counts[stem(word)] == 1
                    and stem(word) not in slot.words
                ):
                    yield Choice(slot, value, (stem(word),), "option_part")


def _examples(slot: Slot) -> list[str]:
    listed = slot.schema.get("examples")
    found = [
        *(listed[:20] if isinstance(listed, list) else []),
        slot.schema.get("example"),
        slot.schema.get("default"),
    ]
    if quoted := _QUOTED.findall(slot.description):
        found += quoted
    else:
        for match in _LEAD_IN.finditer(slot.description):
            found += re.split(r",\s*(?:or |and )?| or | and ", match[1] or match[2])
    texts = (text.strip(" .'\"“”‘’") for text in found if isinstance(text, str) and 1 < len(text) <= 40)
    return [
        text for text in dict.fromkeys(texts) if text.lower() not in _NO_VALUE and not _is_placeholder(text)
    ]


def _is_placeholder(text: str) -> bool:
    """A format such as 'City, State' is quoted like an example."""
    return text.lower() in FILLERS or "city," in text.lower()


def read_choices(
    sentence: Sentence, choices: Mapping[str, list[Choice]], writes: bool
) -> Iterator[tuple[Slot, Value]]:
    """A choice covers whole tokens: "open" is not found in "open-source" or in a longer quotation."""
    spelled = [
        token.stems or (_stems(token.text) if token.kind != "mark" and len(token.text) < 60 else ())
        for token in sentence.tokens
    ]
    for first, words in enumerate(spelled):
        for choice in choices.get(words[0], ()) if words else ():
            last, said = first, words
            while len(said) < len(choice.words) and last + 1 < sentence.size and last - first < 12:
                last += 1
                said += spelled[last]
            token = sentence.tokens[first]
            if choice.kind == "example" and _is_part_of_name(sentence, first, last):
                continue
            if choice.kind == "city":
                if said == choice.words and not writes and sentence.lowers[last + 1] != ",":
                    yield choice.slot, sentence.mention("example", first, last, choice.value)
            elif said == choice.words and _spelled_alike(token.text, choice):
                traits: tuple[str, ...] = ("quoted",) if token.kind == "quoted" else ()
                traits += ("filler",) if token.kind == "filler" and last == first else ()
                yield choice.slot, sentence.mention(choice.kind, first, last, choice.value, *traits)
            elif "-" in token.text and token.kind == "word" and words[:-1] == choice.words:
                yield choice.slot, sentence.mention("option_part", first, first, choice.value)


def _is_part_of_name(sentence: Sentence, first: int, last: int) -> bool:
    """The example "history" is not what "Natural History Museum" says."""
    before, token, after = sentence.tokens[first - 1], sentence.tokens[first], sentence.tokens[last + 1]
    return token.text.istitle() and all(t.kind == "word" and t.text.istitle() for t in (before, after))


def _spelled_alike(text: str, choice: Choice) -> bool:
    """Stems lose case and signs, which are all that tells "a" from "A", or "C" from "C++"."""
    if len(choice.words) == 1 and len(choice.words[0]) <= 2 and isinstance(choice.value, str):
        bare = text.strip("'\"")
        return bare == choice.value or (bare.lower() == choice.value.lower() and bare.lower() not in FILLERS)
    return True
