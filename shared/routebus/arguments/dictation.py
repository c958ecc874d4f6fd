"""Unquoted free text, which runs from a word such as "saying" to the end of the request."""

from collections.abc import Iterator

from routebus.reading.literals import shape
from routebus.reading.tokens import Lexeme, Sentence, Value
from routebus.text.grammar import ARTICLES, PREPOSITIONS
from routebus.text.words import stem, word_set

_LABELS = word_set("message text content body comment note description title subject")
_MAY_OPEN = _LABELS | word_set("saying says titled entitled :")
_NOT_TEXT = PREPOSITIONS | word_set("is and or that should")
_LOCATING = word_set("in on to of for at from")


def read_dictation(sentence: Sentence, labels: frozenset[str], named: frozenset[str]) -> Iterator[Value]:
    """`labels` are the stems of the parameters' names, and `named` those of the endpoint's."""
    words, last = sentence.lowers, 0
    for index in range(1, sentence.size - 1):
        if index > last and words[index] in _MAY_OPEN and _opens(sentence, index, labels, named):
            last = _last_of(sentence, index + 1, labels)
            start = sentence.starts[index + 1]
            end = sentence.ends[last] if last < sentence.size - 1 else len(sentence.text.rstrip())
            if words[last] == "." and "titl" in words[index] and "." not in words[index:last]:
                end = sentence.ends[last - 1]
            traits = () if words[index] == ":" else ("said",)
            yield Value("tail", sentence.text[start:end], index + 1, last, start, end, traits)


def _opens(sentence: Sentence, index: int, labels: frozenset[str], named: frozenset[str]) -> bool:
    words, following = sentence.lowers, sentence.tokens[index + 1]
    if following.kind in ("mark", "quoted"):
        return False
    if words[index] == ":":
        # In "TODO: create an issue", what follows is the request itself.
        return _is_label(sentence.tokens[index - 1], labels) or (
            index > 1 and stem(following.lower) not in named
        )
    if words[index] == "says":
        return words[index - 1] in ("that", "which")
    if words[index] in _LABELS:
        return (
            words[index - 1 - (words[index - 1] in ARTICLES)] in ("with", "and")
            and following.lower not in _NOT_TEXT
        )
    return True


def _is_label(token: Lexeme, labels: frozenset[str]) -> bool:
    return bool(token.stems) and labels.issuperset(token.stems)


def _last_of(sentence: Sentence, first: int, labels: frozenset[str]) -> int:
    """The text stops before the next label, and before a closing "in acme/site" if no place came earlier."""
    tokens, words, last = sentence.tokens, sentence.lowers, sentence.size - 1
    for index in range(first + 1, last):
        label = tokens[index + 1 + (words[index + 1] in ARTICLES)]
        joined = words[index] in ("with", "and") and _is_label(label, labels)
        if joined or (words[index + 1] == ":" and _is_label(tokens[index], labels)):
            last = index - 1 - (words[index - 1] == ",")
            break
    placed = {shape(token.text) for token in tokens[:first] if token.kind == "literal"}
    while last > first + 1:
        index = last - (words[last] in (".", "?", "!"))
        lead = index - 1 - _is_label(tokens[index - 1], labels)
        kind = shape(tokens[index].text) if tokens[index].kind == "literal" else None
        is_place = kind in ("pair", "path", "phone", "email") or (kind and lead < index - 1)
        if not is_place or kind in placed or lead <= first or words[lead] not in _LOCATING:
            break
        last = lead - 1
    return last
