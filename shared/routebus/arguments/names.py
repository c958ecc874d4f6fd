"""Unquoted values made of words: capitalised names, and lower-case phrases."""

from collections.abc import Iterator

from routebus.arguments.places import is_place
from routebus.reading.tokens import Sentence, Value
from routebus.text.grammar import NAMING
from routebus.text.lexicon import EVERYDAY, EVERYDAY_VERBS
from routebus.text.words import word_set

_INTRODUCING = NAMING | word_set("= : is to as by for about")
_IN_NAMES = word_set("of the de del da di von van der la le bin al &")
_ABBREVIATIONS = word_set("st mt dr mr mrs ms ft prof")


def read_names(sentence: Sentence, taken: set[int], labels: frozenset[str]) -> Iterator[Value]:
    """Runs of capitalised words. `labels` are the stems of parameter names, which may open or close a run."""
    last = -1
    for first, token in enumerate(sentence.tokens):
        if not token.capitalised or first <= last or first in taken or not _starts_name(sentence, first):
            continue
        last = _end_of_name(sentence, first, taken)
        opening = sentence.opens_sentence(first)
        if opening and last > first:
            yield sentence.mention("name", first, last, None, "opening")
            last = first
        else:
            yield from _readings(sentence, first, last, labels, ("opening",) if opening else ())


def _starts_name(sentence: Sentence, index: int) -> bool:
    token, following = sentence.tokens[index : index + 2]
    titled = token.text.istitle() and following.capitalised and not sentence.opens_sentence(index)
    return token.kind != "filler" or titled


def _end_of_name(sentence: Sentence, last: int, taken: set[int]) -> int:
    tokens, words = sentence.tokens, sentence.lowers
    while True:
        step = 1
        while step < 3 and tokens[last + step].text in _IN_NAMES:
            step += 1
        if words[last + 1] == "." and (words[last] in _ABBREVIATIONS or len(words[last]) == 1):
            step = 2
        following = tokens[last + step]
        if step == 1 and following.kind == "word" and is_place(f"{words[last]} {following.lower}"):
            last += 1
            continue
        if last + step in taken or not following.capitalised or words[last + step] == "id":
            return last
        last += step


def _readings(
    sentence: Sentence, first: int, last: int, labels: frozenset[str], traits: tuple[str, ...]
) -> Iterator[Value]:
    tokens = sentence.tokens
    yield sentence.mention("name", first, last, None, *traits)
    if last > first:
        if not labels.isdisjoint(tokens[first].stems) and tokens[first + 1].kind == "word":
            yield sentence.mention("name", first + 1, last, None, "trimmed")
        if not labels.isdisjoint(tokens[last].stems) and tokens[last - 1].kind == "word":
            yield sentence.mention("name", first, last - 1, None, "trimmed")
    if tokens[last + 1].text == "," and tokens[last + 2].capitalised and tokens[last + 2].kind != "filler":
        yield sentence.mention("region", first, _end_of_name(sentence, last + 2, set()), None, *traits)
    elif tokens[last + 1].kind == "literal" and tokens[last + 1].text[0].isalnum() and not traits:
        yield sentence.mention("name", first, last + 1, None, "extended")


def read_phrases(sentence: Sentence, taken: set[int], known: frozenset[str]) -> Iterator[Value]:
    """Runs of ordinary words, whole and cut at the words that the endpoint uses about itself (`known`)."""
    tokens, run = sentence.tokens, list[int]()
    for index in range(sentence.size + 1):
        token = tokens[index]
        if token.kind == "word" and index not in taken and not sentence.opens_sentence(index):
            run.append(index)
        elif run:
            yield from _pieces(sentence, run, known)
            run = []


def _pieces(sentence: Sentence, run: list[int], known: frozenset[str]) -> Iterator[Value]:
    tokens, first, traits = sentence.tokens, None, tuple[str, ...]()
    for index in [*run, run[-1] + 1]:
        own = tokens[index].stems
        if index <= run[-1] and not (known.issuperset(own) or (len(own) == 1 and own[0] in EVERYDAY)):
            first = index if first is None else first
        elif first is not None:
            whole = (first, index - 1) == (run[0], run[-1])
            if any(token.text.islower() for token in tokens[first:index]):
                yield sentence.mention("phrase", first, index - 1, None, *(() if whole else ("piece",)))
            if whole:
                return
            traits = ("uncut",)
            first = None
    # Words that the endpoint or anyone would use are a value only when something introduces them.
    introduced = sentence.lowers[run[0] - 1] in _INTRODUCING or sentence.lowers[run[-1] + 1] == "'s"
    if not traits and not introduced and (len(run) > 1 or not known.isdisjoint(tokens[run[0]].stems[:1])):
        return
    if len(run) <= 4 and any(tokens[index].text.islower() for index in run):
        verb = len(run) > 1 and not EVERYDAY_VERBS.isdisjoint(tokens[run[0]].stems + tokens[run[-1]].stems)
        if not verb:
            yield sentence.mention("phrase", run[0], run[-1], None, *traits)
