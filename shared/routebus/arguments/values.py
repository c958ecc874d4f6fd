"""Turning a mention into the value that a slot takes."""

import re
from datetime import datetime
from fractions import Fraction
from typing import Any

from routebus.arguments.layouts import moment_for
from routebus.arguments.slots import Slot
from routebus.reading.numbers import Quantity
from routebus.reading.tokens import Sentence, Value
from routebus.text.units import UNITS

_TIMED = ("date", "time", "datetime")
_REPOSITORY = re.compile(r"(?:https?://[^/]++/)?(\w[\w.-]*+)/(\.?\w[\w.-]*?)(?:(?<!/)\.git)?/?")
_CODED = ("zone", "currency", "language", "country")


def value_for(slot: Slot, mention: Value, sentence: Sentence, now: datetime | None, writes: bool) -> Any:
    """None when the mention cannot be a value of the slot."""
    if mention.kind == "json":
        fits = isinstance(mention.value, list) if slot.many else slot.type == "object"
        return mention.value if fits else None
    if not slot.many:
        return None if mention.kind == "list" else _single(slot, mention, sentence, now, writes)
    items = mention.value if mention.kind == "list" else [mention]
    values = [_single(slot, item, sentence, now, writes) for item in items]
    if None in values:
        return None
    return listed(slot, values)


def listed(slot: Slot, values: list[Any]) -> Any:
    """Several values, in the form that a slot for many takes them."""
    if slot.joined:
        return ",".join(map(str, values))
    return [{slot.item_key: value} for value in values] if slot.item_key else values


def _single(slot: Slot, mention: Value, sentence: Sentence, now: datetime | None, writes: bool) -> Any:
    kind = mention.kind
    if kind == "example" and slot.parts > 1 and "," not in mention.value:
        return None
    if kind in ("option", "option_part", "example", "flag"):
        return mention.value
    if slot.kind == "number":
        number = number_for(slot, mention.value, writes) if kind == "number" else None
        return str(number) if slot.type == "string" and number is not None else number
    written = sentence.written(mention)
    if kind == "moment" and slot.kind in _TIMED:
        layout = slot.layout.lower()
        # A day with a time beside it is taken whole, or in parts by parameters that want one part.
        whole = ("yy" in layout) == ("hh" in layout) if layout else slot.kind == "datetime"
        if ("part" if whole else "joined") in mention.traits:
            return None
        return moment_for(slot, mention.value, written, now)
    if slot.type != "string" or slot.options:
        return None
    if kind in _CODED:
        return _code(slot, mention, written)
    if slot.kind == "zone" or (slot.layout and "quoted" not in mention.traits):
        return None
    if slot.coded and "countri" in slot.words and kind in ("name", "region", "phrase"):
        return None
    if slot.kind == "repository":
        return _repository(mention)
    if (slot.halved and "/" in written) or (slot.parts > 1 and "," not in written):
        return None
    if kind == "number":
        return None if "spelled" in mention.traits else written.removeprefix("#")
    return mention.value if isinstance(mention.value, str) else written


def _code(slot: Slot, mention: Value, written: str) -> str | None:
    if mention.kind == "country":
        return mention.value if slot.coded and "countri" in slot.words else None
    if mention.kind != slot.kind:
        return None
    return written.strip("'\"") if slot.kind == "language" and not slot.coded else mention.value


def _repository(mention: Value) -> tuple[str, str] | None:
    match = (
        _REPOSITORY.fullmatch(mention.value) if mention.kind in ("pair", "path", "url", "revision") else None
    )
    return (match[1], match[2]) if match else None


def number_for(slot: Slot, quantity: Quantity, writes: bool) -> int | float | None:
    """The quantity in the parameter's own unit, or None when it cannot be put that way."""
    amount, unit = quantity.amount, quantity.unit
    if quantity.noun == "k" and slot.dimension == "temperature":
        amount, unit = Fraction(amount, 1000), UNITS["kelvin"]
    if unit and unit.dimension == "share":
        if slot.share == "fraction" or (slot.share == "likely fraction" and not writes):
            amount = Fraction(amount, 100)
        elif slot.share == "likely fraction":
            return None
    elif unit and unit not in slot.units:
        wanted = [own for own in slot.units if own.dimension == unit.dimension]
        if wanted and wanted[0].base != unit.base:
            return None
        amount = amount * unit.size / wanted[0].size if wanted else amount
    if quantity.ordinal and slot.counts_from_zero:
        amount -= 1
    if amount.denominator == 1:
        return int(amount)
    return None if slot.type == "integer" else float(amount)
