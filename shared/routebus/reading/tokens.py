"""A request cut into tokens, and the values among them."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import Any

import msgspec

from routebus.text.actions import plain_verb
from routebus.text.grammar import FILLERS
from routebus.text.words import stems

Span = tuple[int, int]

MAX_TOKENS = 1_000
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
class Lexeme:
    """`kind` is quoted, mark, filler, word (letters only) or literal. Only the last two have `stems`."""

    text: str
    lower: str
    kind: str
    stems: tuple[str, ...]
    capitalised: bool = False


_QUOTES = "\"“«「`'‘"
_EDGE = Lexeme("", "", "mark", ())
_SWITCHING = {"turn": "", "switch": "", "turned": "d", "switched": "d"}
_ACRONYMS = ("us", "it", "who", "or", "in", "me", "ok", "hi")


class Value(msgspec.Struct):
    """Tokens `first` to `last` may be a value of the given `kind`, written at `start:end`."""

    kind: str
    value: Any
    first: int
    last: int
    start: int
    end: int
    traits: tuple[str, ...] = ()


class Sentence:
    """A stretch of a request, with positions counted from `offset`.

    `tokens` ends with blanks, so a reader may look a few places past either end. Those that are `shaped`
    are more than words. Nothing may change a sentence, since readers share it.
    """

    def __init__(self, query: str, spans: Sequence[Span], offset: int, end: int) -> None:
        self.text, self.offset, self.size = query[offset:end], offset, len(spans)
        self.starts = [start - offset for start, _ in spans]
        self.ends = [stop - offset for _, stop in spans]
        self.tokens = [
            (_token if stop - start <= 40 else _long_token)(query[start:stop]) for start, stop in spans
        ] + [_EDGE] * 8
        self.lowers = [token.lower for token in self.tokens]
        self.shaped = [at for at, token in enumerate(self.tokens) if token.kind in ("literal", "quoted")]
        if not _SWITCHING.keys().isdisjoint(self.lowers):
            self._read_switches()
        if "mind" in self.lowers and self.lowers[at := self.lowers.index("mind") + 1].endswith("ing"):
            self._read_as(at, plain_verb(self.lowers[at]))  # "Would you mind closing it?"
            self._read_as(at - 1, "please")

        if "stop" in self.lowers and self.lowers[at := self.lowers.index("stop") + 1].endswith("ing"):
            undoing = plain_verb(f"un{self.lowers[at]}")
            if undoing != f"un{self.lowers[at]}":
                self._read_as(at, undoing)  # "stop watching"
                self._read_as(at - 1, "please")

    def _read_as(self, at: int, word: str) -> None:
        self.tokens[at], self.lowers[at] = replace(_token(word), text=self.tokens[at].text), word

    def _read_switches(self) -> None:
        """Read "turn off" and "turn it off" as "disable", and so on."""
        for at in [n for n, word in enumerate(self.lowers) if word in _SWITCHING]:
            for n in range(at + 1, at + 8):
                ends = n == at + 1 or self.tokens[n + 1].kind == "mark" or self.lowers[n + 1] in ("for", "in")
                if self.lowers[n] in ("on", "off") and ends:
                    verb = ("enable" if self.lowers[n] == "on" else "disable") + _SWITCHING[self.lowers[at]]
                    self._read_as(at, verb)
                    self._read_as(n, "just")
                if (ends and self.lowers[n] in ("just", "")) or self.tokens[n].kind == "mark":
                    break

    def positions(self, start: int, end: int) -> range:
        """The tokens that overlap `text[start:end]`."""
        return range(bisect_right(self.ends, start), bisect_left(self.starts, end))

    def mention(self, kind: str, first: int, last: int, value: Any = None, *traits: str) -> Value:
        """A mention of whole tokens; its value is their text unless another is given."""
        start, end = self.starts[first], self.ends[last]
        return Value(kind, self.text[start:end] if value is None else value, first, last, start, end, traits)

    def mention_at(self, kind: str, start: int, end: int, value: Any) -> Value:
        first, last = bisect_right(self.starts, start) - 1, bisect_left(self.starts, end) - 1
        return Value(kind, value, max(first, 0), last, start, end)

    def written(self, mention: Value) -> str:
        return self.text[mention.start : mention.end]

    def opens_sentence(self, index: int) -> bool:
        return index == 0 or self.lowers[index - 1] in (".", "?", "!")


_shared = lru_cache(maxsize=16)(Sentence)


def sentence_of(query: str, spans: Sequence[Span], offset: int = 0, end: int | None = None) -> Sentence:
    """The analyzer, and then each route that is tried, read the same tokens."""
    return _shared(query, tuple(spans), offset, len(query) if end is None else end)


def tokenise(query: str) -> list[Span]:
    """Where the first `MAX_TOKENS` tokens stand. A request that is one quotation holds no quoted value."""
    inner = query.strip()
    if inner[:1] == inner[-1:] == '"' and inner.count('"') == 2:
        query = query.replace('"', " ")
    return list(map(re.Match.span, islice(_TOKEN.finditer(query), MAX_TOKENS)))


def at_labels(query: str, spans: Iterable[Span], labels: frozenset[str]) -> Iterator[Span]:
    """ "id:7" is a label and its value when `labels` has that name, while "nginx:latest" is one token."""
    for start, end in spans:
        colon = query.find(":", start + 1, min(start + 40, end - 1))
        head = query[start:colon] if colon > 0 else ""
        if head.isidentifier() and labels.issuperset(stems(head)) and "://" not in query[start:end]:
            yield from ((start, colon), (colon, colon + 1), (colon + 1, end))
        else:
            yield start, end


def _is_quoted(text: str) -> bool:
    return len(text) > 2 and text[0] in _QUOTES


def _long_token(text: str) -> Lexeme:
    return Lexeme(text, text, "quoted", ()) if _is_quoted(text) else Lexeme(text, text.lower(), "literal", ())


@lru_cache(maxsize=8_192)
def _token(text: str) -> Lexeme:
    if _is_quoted(text):
        return Lexeme(text, text, "quoted", ())
    if len(text) == 1 and not (text.isalnum() or text == "_"):
        return Lexeme(text, text, "mark", ())
    lower = text.lower().replace("’", "'")
    capitalised = text != text.lower()
    if lower in FILLERS and not (len(text) > 1 and text.isupper() and lower in _ACRONYMS):
        return Lexeme(text, lower, "filler", (), capitalised and lower[:2] not in ("i", "i'"))
    if lower.replace("-", "").replace("'", "").isalpha() and text[0].isalpha():
        return Lexeme(text, lower, "word", stems(text), capitalised)
    initials = text.replace(".", "").isalpha() and text.isupper()
    return Lexeme(text, lower, "literal", stems(text) if text.isidentifier() else (), initials)
