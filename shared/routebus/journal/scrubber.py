"""Removing known secret values from free text."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus

import msgspec

from routebus.journal.sensitive import MASK

T = TypeVar("T")
SHORT = 4
"""A value shorter than this is removed only as a whole word, or it would shred the text around it."""

_LEAD = r"(?P<lead>\b(?:with|using|and) )?"
_VALUE = (
    r"""["']?(?:(?P<mark>\s*+[:=]|\s++(?:is|to)\b:?)\s*+|\s++)"""
    r"""(?:(?P<quoted>"[^"]{1,500}"|'[^']{1,500}'|“[^”]{1,500}”)|(?!(?:an?|the|my|for|of)\s)(?P<word>\S++))"""
)


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _leaves(member)
    elif value is not None and not isinstance(value, bool):
        yield str(value).strip()


def _spellings(text: str) -> set[str]:
    """As it was given, and as a tool's error might quote it."""
    data = text.encode(errors="replace")
    quoted = (json.dumps(text), json.dumps(text, ensure_ascii=False), repr(text))
    return {text, quote(data), quote(data, safe=""), quote_plus(data), *(form[1:-1] for form in quoted)}


@lru_cache(maxsize=4_096)
def _label(name: str) -> tuple[str, re.Pattern[str]]:
    """The name's last word, which is quick to look for, and the pattern of the name with a value."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+", name.rpartition(".")[2]) or [""]
    label = r"[\s_-]?".join(map(re.escape, words))
    return words[-1].lower(), re.compile(rf"{_LEAD}\b{label}\b{_VALUE}", re.IGNORECASE)


def labelled(text: str, names: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Values that follow one of these argument names, as in `api key: abc` or `with password hunter2`.

    Where nothing marks it as a value, a plain word is taken for prose: "reset my password now".
    """
    folded = text.lower()
    for name in sorted(names):
        word, pattern = _label(name)
        for found in pattern.finditer(text) if word and word in folded else ():
            value = found["word"].rstrip(".,;") if found["word"] else found["quoted"][1:-1]
            is_marked = found["lead"] or found["mark"] or found["quoted"] or not value.rstrip("?!").isalpha()
            if is_marked and value not in ("", MASK):
                yield name, value


class Scrubber:
    def __init__(self, secrets: Iterable[Any]) -> None:
        self.texts = {text for secret in secrets for text in _leaves(secret) if text and text != MASK}
        self._forms = sorted(
            {form for text in self.texts for form in _spellings(text)}, key=len, reverse=True
        )

    def text(self, text: str) -> str:
        folded = text.casefold()
        present = [form for form in self._forms if form.casefold() in folded]
        if not present:
            return text
        patterns = (
            re.escape(f) if len(f) >= SHORT else rf"(?<![^\W_]){re.escape(f)}(?![^\W_])" for f in present
        )
        return re.sub("|".join([re.escape(MASK), *patterns]), MASK, text, flags=re.IGNORECASE)

    def value(self, value: T) -> T:
        """A copy of text, JSON or a message without the secrets. A message's `code` is ours, and stays."""
        return self._value(value) if self.texts else value

    def _value(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {MASK if key in self.texts else key: self._value(member) for key, member in value.items()}
        if isinstance(value, list | tuple):
            return [self._value(member) for member in value]
        if isinstance(value, msgspec.Struct):
            names = [name for name in value.__struct_fields__ if name not in ("code", "status")]
            return msgspec.structs.replace(
                value, **{name: self._value(getattr(value, name)) for name in names}
            )
        if isinstance(value, int | float) and str(value) in self.texts:
            return MASK
        return value
