"""Unquoted free text, which runs from a word such as "saying" to the end of the request."""

from collections.abc import Iterator

from routebus.arguments.sentence import Mention, Sentence
from routebus.arguments.texts import shape
from routebus.arguments.words import ARTICLES, PREPOSITIONS, word_set

_OPENS = word_set("saying says titled entitled :")
_LABELS = word_set("message text content body comment note description title subject")
_NOT_TEXT = PREPOSITIONS | word_set("is and or that should")
_LOCATING = word_set("in on to of for at from")


def read_tail(sentence: Sentence, labels: frozenset[str]) -> Iterator[Mention]:
    words = sentence.lowers
    for index in range(1, sentence.size - 1):
        following = sentence.tokens[index + 1]
        labelled = words[index] in _LABELS and words[index - 1] == "with" and following.lower not in _NOT_TEXT
        if (labelled or words[index] in _OPENS) and following.kind in ("word", "filler", "literal"):
            last = _last_of(sentence, index + 1, labels)
            start = sentence.starts[index + 1]
            end = sentence.ends[last] if last < sentence.size - 1 else len(sentence.text.rstrip())
            trait = "after_colon" if words[index] == ":" else "said"
            yield Mention("tail", sentence.text[start:end], index + 1, last, start, end, (trait,))
            return


def _last_of(sentence: Sentence, first: int, labels: frozenset[str]) -> int:
    """The text stops before "with body …", and before a closing "in acme/site" if no place came earlier."""
    tokens, words, last = sentence.tokens, sentence.lowers, sentence.size - 1
    for index in range(first + 1, last):
        label = tokens[index + 1 + (words[index + 1] in ARTICLES)]
        if words[index] in ("with", "and") and label.stems and labels.issuperset(label.stems):
            last = index - 1 - (words[index - 1] == ",")
            break
    placed = {shape(token.text) for token in tokens[:first] if token.kind == "literal"}
    while last > first + 1:
        index = last - (words[last] in (".", "?", "!"))
        lead = index - 1 - bool(tokens[index - 1].stems and labels.issuperset(tokens[index - 1].stems))
        kind = shape(tokens[index].text) if tokens[index].kind == "literal" else None
        is_place = kind in ("pair", "path", "phone", "email") or (kind and lead < index - 1)
        if not is_place or kind in placed or lead <= first or words[lead] not in _LOCATING:
            break
        last = lead - 1
    return last
