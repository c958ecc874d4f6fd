"""Numbers as people write them: 1,200, $5k, 8.5 million, 5%, 20ft, twenty-five, third."""

import re
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from routebus.reading.tokens import Sentence, Value
from routebus.text.units import LATITUDE, LONGITUDE, UNITS, Unit

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_RANKS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
NUMBER_WORDS = {word: value for value, word in enumerate(_SMALL.split())}
NUMBER_WORDS |= {
    f"{tens}-{word}" if ones else tens: 20 + 10 * place + ones
    for place, tens in enumerate(_TENS.split())
    for ones, word in enumerate(_SMALL.split()[:10])
}
_ORDINALS = {word: value for value, word in enumerate(_RANKS.split(), 1)}
_SCALES = {
    "dozen": 12,
    "hundred": 100,
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
    "trillion": 10**12,
}
_OPENERS = {*NUMBER_WORDS, *_ORDINALS, "a"}
_SUFFIXES = {"k": 10**3, "K": 10**3, "M": 10**6, "B": 10**9, "bn": 10**9}
_IN_COORDINATES = {",", "°", "n", "s"}
_DEGREES = {"c": "celsius", "f": "fahrenheit", "k": "kelvin"}
_NUMERAL = re.compile(
    r"([-−+]?)([$€£¥₹#]?)((?:[0-9]{1,3}(?:,[0-9]{3}){1,8}|[0-9]{1,30})(?:\.[0-9]{1,30})?|\.[0-9]{1,30})"
    r"(?:(?:[eE]|[x*]10\^)([-+]?[0-9]{1,2}))?(-?[A-Za-z%][A-Za-z/²³^2-]{0,14})?"
)


class Quantity(NamedTuple):
    """`noun` is a word joined to the number, as in "3-bedroom"."""

    amount: Fraction | int
    unit: Unit | None = None
    noun: str = ""
    ordinal: bool = False


def numeral(text: str) -> Quantity | None:
    """The quantity that one token spells in digits."""
    if len(text) < 19 and text.isascii() and text.isdigit():
        return Quantity(int(text))
    if not (match := _NUMERAL.fullmatch(text)):
        return None
    sign, symbol, digits, exponent, suffix = match.groups("")
    amount = Fraction(digits.replace(",", "")) * Fraction(10) ** int(exponent or 0)
    amount = -amount if sign in ("-", "−") else amount
    unit, noun = UNITS.get(symbol), suffix.lstrip("-").lower()
    if not suffix:
        return Quantity(amount, unit)
    if suffix in _SUFFIXES or (unit and suffix == "m"):
        return Quantity(amount * _SUFFIXES.get(suffix, 10**6), unit, "k" if suffix == "K" else "")
    if suffix in ("st", "nd", "rd", "th"):
        return Quantity(amount, ordinal=True)
    if noun in UNITS or suffix.startswith("-"):
        return Quantity(amount, UNITS.get(noun.partition("-")[0]), noun)
    return None


def read_numbers(sentence: Sentence, taken: set[int]) -> Iterator[Value]:
    last = -1
    for index in _possible_numbers(sentence):
        if index <= last or index in taken:
            continue
        token = sentence.tokens[index]
        if quantity := numeral(token.text) if token.kind == "literal" else _spelled(sentence, index):
            quantity, last = _scaled(sentence, index, quantity)
            quantity = quantity if quantity.unit else quantity._replace(unit=_unit_at(sentence, last + 1))
            traits: tuple[str, ...] = () if token.kind == "literal" else ("spelled",)
            traits += ("ordinal",) if quantity.ordinal else ()
            yield sentence.mention("number", index, last, quantity, *traits)


@lru_cache(maxsize=16)
def _possible_numbers(sentence: Sentence) -> list[int]:
    tokens = enumerate(sentence.tokens)
    return [at for at, t in tokens if t.kind == "literal" or t.lower in _OPENERS or "-" in t.lower]


def mark_coordinates(sentence: Sentence, numbers: list[Value]) -> None:
    """Two decimals side by side are a latitude and a longitude: "48.85, 2.35" or "33.9 S, 151.2 E"."""
    words = sentence.lowers
    for pair in pairwise(numbers):
        decimals = all("." in words[mention.first] for mention in pair)
        if decimals and _IN_COORDINATES.issuperset(words[pair[0].last + 1 : pair[1].first]):
            for mention, unit, negative in zip(pair, (LATITUDE, LONGITUDE), "sw", strict=True):
                heading = words[mention.last + 1 + (words[mention.last + 1] == "°")]
                amount = mention.value.amount
                mention.value = Quantity(-abs(amount) if heading == negative else amount, unit)


def _spelled(sentence: Sentence, index: int) -> Quantity | None:
    word = sentence.lowers[index]
    if word in NUMBER_WORDS:
        pronoun = word == "one" and sentence.lowers[index - 1] in ("the", "this", "that", "which", "no")
        return None if pronoun else Quantity(NUMBER_WORDS[word])
    if word in _ORDINALS and sentence.lowers[index - 1] == "the":
        return Quantity(_ORDINALS[word], ordinal=True)
    if word == "a" and sentence.lowers[index + 1] in _SCALES:
        return Quantity(1)
    if (parts := word.partition("-"))[0] in NUMBER_WORDS and parts[2]:
        return Quantity(NUMBER_WORDS[parts[0]], UNITS.get(parts[2]), parts[2])
    return None


def _scaled(sentence: Sentence, index: int, quantity: Quantity) -> tuple[Quantity, int]:
    """Take in the words that continue a number: "two hundred and five", "8.5 million"."""
    words, total, part, last = sentence.lowers, 0 * quantity.amount, quantity.amount, index
    while last - index < 12:
        step = 2 if words[last + 1] == "and" and words[last] in _SCALES else 1
        word = words[last + step]
        if step == 1 and word in _SCALES:
            part *= _SCALES[word]
            total, part = (total + part, 0) if _SCALES[word] > 100 else (total, part)
        elif word in NUMBER_WORDS and (words[last] in _SCALES or f"{words[last]}-{word}" in NUMBER_WORDS):
            part += NUMBER_WORDS[word]
        else:
            break
        last += step
    if words[index - 1] in ("minus", "negative") and words[index - 2][-1:].isalpha():
        total, part = -total, -part
    return (quantity if total + part == quantity.amount else quantity._replace(amount=total + part)), last


def _unit_at(sentence: Sentence, index: int) -> Unit | None:
    word, following = sentence.lowers[index], sentence.lowers[index + 1]
    if word in ("°", "degree", "degrees"):
        return UNITS.get(_DEGREES.get(following, following))
    if following == "per":
        return None
    return UNITS["kelvin"] if sentence.tokens[index].text == "K" else UNITS.get(word)
