"""Turning a mention into the value that a slot takes."""

import re
from datetime import datetime
from typing import Any

from routebus.arguments.layouts import moment_for
from routebus.arguments.numbers import number_for
from routebus.arguments.sentence import Mention, Sentence
from routebus.arguments.slots import Slot

_TIMED = ("date", "time", "datetime")
_REPOSITORY = re.compile(r"(?:https?://[^/]++/)?(\w[\w.-]*+)/(\.?\w[\w.-]*?)(?:(?<!/)\.git)?/?")
_CODED = ("zone", "currency", "language", "country")


def value_for(slot: Slot, mention: Mention, sentence: Sentence, now: datetime | None, writes: bool) -> Any:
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
    return ",".join(values) if slot.joined else values


def _single(slot: Slot, mention: Mention, sentence: Sentence, now: datetime | None, writes: bool) -> Any:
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


def _code(slot: Slot, mention: Mention, written: str) -> str | None:
    if mention.kind == "country":
        return mention.value if slot.coded and "countri" in slot.words else None
    if mention.kind != slot.kind:
        return None
    return written.strip("'\"") if slot.kind == "language" and not slot.coded else mention.value


def _repository(mention: Mention) -> tuple[str, str] | None:
    match = (
        _REPOSITORY.fullmatch(mention.value) if mention.kind in ("pair", "path", "url", "revision") else None
    )
    return (match[1], match[2]) if match else None
