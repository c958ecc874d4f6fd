"""A request read once: making the reading, and looking things up in it."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise, starmap
from operator import ge

from routebus.base.cached import cached_property
from routebus.reading.clauses import dictation, read_clauses
from routebus.reading.literals import read_literals, read_phones
from routebus.reading.mentions import read_mentions
from routebus.reading.moments import read_moments
from routebus.reading.numbers import read_numbers
from routebus.reading.tokens import MAX_TOKENS, Sentence, Span, Value, sentence_of, tokenise
from routebus.text.actions import FOREIGN_VERBS
from routebus.text.grammar import NAMING, PREPOSITIONS
from routebus.text.lexicon import FOREIGN_WORDS
from routebus.text.words import stem, word_set, words
from routebus_contracts.analysis import Clause, Mention, Reading, Typed
from routebus_contracts.plans import MAX_CALLS

_CODE = re.compile(r"[a-z]{1,30}[-_]\d[\w.-]{0,40}")
_TITLING = word_set("titled called named saying")
_INTRODUCING = NAMING | word_set("title message to :")
_ENDS_TITLE = word_set("in on to with for and . , ? !")
_ENDS_NAME = _ENDS_TITLE | PREPOSITIONS | word_set("that which if unless but please")
_SPOKEN_TO = word_set("show give tell get let help find fetch list bring provide for with send")
_FOREIGN = FOREIGN_WORDS.union(FOREIGN_VERBS)
OF_CALLER = word_set("me my mine myself")


def read(query: str) -> Reading:
    tokens = tokenise(query)
    sentence = sentence_of(query, tokens)
    clauses = read_clauses(sentence)
    values = _values(sentence, clauses) if tokens else {}
    mentions = [mention for clause in clauses for mention in read_mentions(sentence, clause, values)]
    return Reading(tokens=tokens, clauses=clauses, mentions=mentions, values=list(values.values()))


def _values(sentence: Sentence, clauses: list[Clause]) -> dict[int, Typed]:
    """By first token. The surer kinds go first, and keep their tokens from the others."""
    found: list[Typed] = []
    taken: set[int] = set()

    def claim(first: int, last: int, kind: str) -> None:
        if taken.isdisjoint(range(first, last + 1)):
            found.append(Typed(first=first, last=last, kind=kind))
            taken.update(range(first, last + 1))

    for clause in clauses:
        if (spoken := dictation(sentence, clause.first, clause.last)) is not None:
            claim(spoken, clause.last, "title")
    for value in sorted(read_moments(sentence, None, False, zoned=False), key=lambda v: v.first - v.last):
        claim(value.first, value.last, _moment_kind(sentence, value))
    literals = list(read_literals(sentence, taken))
    for value in (*read_phones(sentence), *literals):
        if value.kind == "phone":
            claim(value.first, value.last, "phone")
    for first, last in _titles(sentence):
        claim(first, last, "title")
    for value in read_numbers(sentence, taken):
        claim(value.first, value.last, "spelled" if "spelled" in value.traits else "number")
    for value in literals:
        claim(value.first, value.last, _literal_kind(sentence, value))
    return {value.first: value for value in sorted(found, key=lambda value: value.first)}


def _moment_kind(sentence: Sentence, value: Value) -> str:
    if value.kind == "aside" or "relative" in value.traits:
        return "anchor" if value.kind == "aside" else "relative"
    return "time" if value.value.clock and not value.value.day and "joined" not in value.traits else "date"


def _literal_kind(sentence: Sentence, value: Value) -> str:
    text = sentence.written(value)
    if "quoted" in value.traits and value.kind not in ("url", "email", "path", "pair", "phone"):
        return "title" if sentence.lowers[value.first - 1] in _INTRODUCING else "text"
    if value.kind == "path" and not ("/" in text or "\\" in text or len(text.rpartition(".")[2]) <= 5):
        return "name"
    if value.kind == "code":
        # `etl_daily` is made of words that may name a tool; `ord-77` is not.
        return "code" if _CODE.fullmatch(text) else "name"
    return value.kind


def _titles(sentence: Sentence) -> Iterator[tuple[int, int]]:
    """Unquoted words after "called" are content to pass on, not a description of the tool."""
    for at, word in () if _TITLING.isdisjoint(sentence.lowers) else enumerate(sentence.lowers):
        if word in _TITLING and sentence.tokens[at + 1].kind in ("word", "filler"):
            last = at + 1
            # A title may hold any word, and a name in lower case few.
            ends = (
                _ENDS_TITLE
                if word in ("titled", "saying") or sentence.tokens[last].capitalised
                else _ENDS_NAME
            )
            while last + 1 < sentence.size and sentence.lowers[last + 1] not in ends:
                if sentence.lowers[last + 1] in PREPOSITIONS and sentence.tokens[last + 2].kind == "literal":
                    break
                last += 1
            yield at + 1, last


class Worded:
    """A request with its reading. One that does not fit the request, as an old log's, is made again."""

    def __init__(self, query: str, reading: Reading | None = None) -> None:
        if reading is None or not _fits(reading, query):
            reading = read(query)
        self.query, self.tokens = query, reading.tokens
        self.clauses, self.mentions = reading.clauses, reading.mentions
        self.values = {value.first: value for value in reading.values}
        self.sentence = sentence_of(query, reading.tokens)

    def span(self, first: int, last: int) -> Span:
        return self.tokens[first][0], self.tokens[last][1]

    def text(self, part: Clause | Mention | Typed) -> str:
        return self.query[slice(*self.span(part.first, part.last))]

    @property
    def unread(self) -> Span | None:
        """The end of a request that has more tokens than are read."""
        if len(self.tokens) < MAX_TOKENS or not self.query[self.tokens[-1][1] :].strip():
            return None
        return self.tokens[-1][1], len(self.query)

    @cached_property
    def mention_at(self) -> dict[int, Mention]:
        return {at: each for each in self.mentions for at in range(each.lead, each.last + 1)}

    @cached_property
    def columns(self) -> tuple[list[tuple[str, ...]], list[str], list[str]]:
        """Each token's stems, kind and role."""
        tokens = self.sentence.tokens
        roles = [""] * len(tokens)
        for each in self.mentions:
            roles[each.lead : each.last + 1] = [each.role] * (each.last + 1 - each.lead)
        return [token.stems for token in tokens], [token.kind for token in tokens], roles

    @cached_property
    def verbs(self) -> frozenset[int]:
        """The tokens that are surely the verb of the clause that they stand in."""
        sure = ((c, c.verb) for c in self.clauses if c.mood != "fragment" and c.verb is not None)
        return frozenset(verb for clause, verb in sure if self.clause_at.get(verb) is clause)

    @cached_property
    def compounds(self) -> list[str | None]:
        """The stem of each token when it is joined to a word before it."""
        pairs = pairwise(self.sentence.tokens)
        return [None, *(stem(a.lower + b.lower) if a.kind == "word" and b.stems else None for a, b in pairs)]

    @cached_property
    def value_at(self) -> dict[int, Typed]:
        return {at: each for each in self.values.values() for at in range(each.first, each.last + 1)}

    @cached_property
    def clause_at(self) -> dict[int, Clause]:
        """What joins two clauses counts to the first."""
        ends = [*(each.first for each in self.clauses[1:]), self.sentence.size]
        return {
            at: each for each, end in zip(self.clauses, ends, strict=True) for at in range(each.first, end)
        }

    def is_caller(self, at: int) -> bool:
        """Whether the token speaks of the caller: "my" and "assigned to me", but not "show me"."""
        word = self.sentence.lowers[at]
        if word == "me":
            return self.sentence.lowers[at - 1] not in _SPOKEN_TO
        return word in OF_CALLER

    @cached_property
    def _foreign(self) -> frozenset[int]:
        if self.query.isascii() and _FOREIGN.isdisjoint(words(" ".join(self.sentence.lowers))):
            return frozenset()
        return frozenset(clause.first for clause in self.clauses if self._seems_foreign(clause))

    def is_foreign(self, clause: Clause) -> bool:
        return clause.first in self._foreign

    def _seems_foreign(self, clause: Clause) -> bool:
        """A name in another script does not make English foreign."""
        tokens = self.sentence.tokens[clause.first : clause.last + 1]
        said = [words(token.lower) for token in tokens if token.kind == "word"]
        strange = sum(not all(map(str.isascii, each)) for each in said)
        if not all(map(_FOREIGN.isdisjoint, said)):
            return sum(token.kind == "filler" and len(token.lower) > 2 for token in tokens) < 2
        return strange > 0 and 3 * strange > len(said) + sum(token.kind == "filler" for token in tokens)


def _fits(reading: Reading, query: str) -> bool:
    """Its tokens must be the request's own text, and its clauses must leave none that says something out."""
    size, cuts = len(reading.tokens), list(chain.from_iterable(reading.tokens))
    if not (0 < size <= MAX_TOKENS and 0 < len(reading.clauses) <= MAX_CALLS):
        return False
    if cuts != sorted(cuts) or cuts[0] < 0 or cuts[-1] > len(query) or any(starmap(ge, reading.tokens)):
        return False
    gaps = zip([0, *cuts[1::2]], [*cuts[::2], len(query) if size < MAX_TOKENS else 0], strict=True)
    parts: list[Clause | Mention | Typed] = [*reading.clauses, *reading.mentions, *reading.values]
    return (
        not "".join([query[start:end] for start, end in gaps]).strip()
        and all(0 <= part.first <= part.last < size for part in parts)
        and reading.clauses[0].first == 0
        and all(a.last < b.first for a, b in pairwise(reading.clauses))
        and all(0 <= mention.lead <= mention.first for mention in reading.mentions)
        and all(c.verb is None or c.first <= c.verb <= c.last for c in reading.clauses)
    )
