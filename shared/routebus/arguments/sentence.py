"""A request cut into tokens, and the mentions of values among them."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

from routebus.arguments.words import FILLERS, stems

MAX_TOKENS = 300
"""How much of a request is read. A quotation of any length is one token."""

# Every repetition is possessive, and a quotation ends where the next could begin, so scanning is linear.
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_LETTERS = rf"[^\W{_UNSPACED}]++"
_TOKEN = re.compile(
    rf"""(?P<quoted>(?<!\\)"(?:[^"\\]|\\.|(?<=\ )"\w[^"]{{0,80}}+")++"
        |“[^“”]++”|«[^«»]++»|「[^「」]++」|`[^`]++`
        |(?<!\w)['‘](?:[^'‘’]|(?<=\w)['’](?=\w))++['’](?!\w))
    |(?P<word>[a-z][a-z0-9+]{{1,15}}+://(?:[.,;:!?)]{{0,3}}+[^\s<>"'.,;:!?)])++
        |(?:(?<![\w)])[-−+~./\\$€£¥₹\#@*]{{1,6}}+)?{_LETTERS}
            (?:(?:[-./:@+^\\*&%~]{{1,4}}+|['’](?!s\b)|(?<=\d),(?=\d{{3}}(?!\d))){_LETTERS})*+
            (?:[%/]|(?<=[A-Za-z])(?:\#(?!\d)|\+\+))?
        |[{_UNSPACED}]++|['’]s\b)
    |\S""",
    re.VERBOSE | re.DOTALL,
)


@dataclass(frozen=True, slots=True)
class Token:
    """`kind` is quoted, mark, filler, word (letters only) or literal. Only the last two have `stems`."""

    text: str
    lower: str
    kind: str
    stems: tuple[str, ...]
    capitalised: bool = False


_EDGE = Token("", "", "mark", ())
_ACRONYMS = ("us", "it", "who", "or", "in", "me", "ok", "hi")


@dataclass(slots=True)
class Mention:
    """Tokens `first` to `last` may be a value of the given `kind`, written at `start:end`."""

    kind: str
    value: Any
    first: int
    last: int
    start: int
    end: int
    traits: tuple[str, ...] = ()


class Sentence:
    """`tokens` ends with blanks, so a reader may look a few places past either end."""

    def __init__(self, text: str, labels: frozenset[str] = frozenset()) -> None:
        self.text = text
        matches = list(islice(_scan(text, labels) if ":" in text else _TOKEN.finditer(text), MAX_TOKENS + 1))
        self.cut_short = len(matches) > MAX_TOKENS
        del matches[MAX_TOKENS:]
        self.size = len(matches)
        self.starts = [match.start() for match in matches]
        self.ends = [match.end() for match in matches]
        self.tokens = [
            (_token if len(written := match[0]) <= 40 else _long_token)(written, match.lastgroup)
            for match in matches
        ] + [_EDGE] * 8
        self.lowers = [token.lower for token in self.tokens]

    def mention(self, kind: str, first: int, last: int, value: Any = None, *traits: str) -> Mention:
        """A mention of whole tokens; its value is their text unless another is given."""
        start, end = self.starts[first], self.ends[last]
        return Mention(
            kind, self.text[start:end] if value is None else value, first, last, start, end, traits
        )

    def mention_at(self, kind: str, start: int, end: int, value: Any) -> Mention:
        first, last = bisect_right(self.starts, start) - 1, bisect_left(self.starts, end) - 1
        return Mention(kind, value, max(first, 0), last, start, end)

    def written(self, mention: Mention) -> str:
        return self.text[mention.start : mention.end]

    def opens_sentence(self, index: int) -> bool:
        return index == 0 or self.lowers[index - 1] in (".", "?", "!")


def _scan(text: str, labels: frozenset[str]) -> Iterator[re.Match[str]]:
    """ "id:7" is a label and its value when a parameter has that name, while "nginx:latest" is one token."""
    for match in _TOKEN.finditer(text):
        colon = match[0].find(":", 1, 40) if match.lastgroup == "word" else -1
        head = match[0][:colon] if colon > 0 else ""
        if head.isidentifier() and labels.issuperset(stems(head)) and "://" not in match[0]:
            yield from _TOKEN.finditer(text, match.start(), match.start() + colon + 1)
            yield from _TOKEN.finditer(text, match.start() + colon + 1, match.end())
        else:
            yield match


def _long_token(text: str, group: str | None) -> Token:
    return Token(text, text.lower(), "literal", ()) if group == "word" else Token(text, text, "quoted", ())


@lru_cache(maxsize=8_192)
def _token(text: str, group: str | None) -> Token:
    if group != "word":
        return Token(text, text, group or "mark", ())
    lower = text.lower().replace("’", "'")
    capitalised = text != text.lower()
    if lower in FILLERS and not (len(text) > 1 and text.isupper() and lower in _ACRONYMS):
        return Token(text, lower, "filler", (), capitalised and lower[:2] not in ("i", "i'"))
    if lower.replace("-", "").replace("'", "").isalpha() and text[0].isalpha():
        return Token(text, lower, "word", stems(text), capitalised)
    initials = text.replace(".", "").isalpha() and text.isupper()
    return Token(text, lower, "literal", stems(text) if text.isidentifier() else (), initials)
