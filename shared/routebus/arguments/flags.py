"""Booleans: a flag is set by naming it, and cleared by naming it after a negation."""

from collections.abc import Iterator

from routebus.arguments.form import Form
from routebus.arguments.slots import INVERTING, Slot, inverts
from routebus.reading.tokens import Sentence, Value
from routebus.text.grammar import NEGATIONS
from routebus.text.words import stem_set, word_set
from routebus.text.words import words as split

_TRUTH = dict.fromkeys(word_set("true yes on enabled"), True) | dict.fromkeys(
    word_set("false no off disabled"), False
)
_LINKS = word_set("= : is to as set be should")
_EMPTY = stem_set("include enable allow flag return display require option status mode")
_ENDS_NEGATION = word_set(", . ; ? ! but with include including")
_ASKS = NEGATIONS | word_set("with include including ensure only")
_NEGATED_AFTER = word_set("avoided excluded omitted hidden skipped")
_FORCEFUL = stem_set(
    """force purge cascade recursive overwrite permanent hard prune admin sudo insecure unsafe bypass confirm
    override delete remove destroy wipe skip"""
)
_SAFEGUARDS = stem_set("dry verify validate safe backup preview")


def read_flag(sentence: Sentence, slot: Slot, form: Form, writes: bool) -> Iterator[Value]:
    inverted = slot.inverted
    subject = slot.words - _EMPTY - stem_set(" ".join(INVERTING)) if inverted else slot.words - _EMPTY
    subject = subject or slot.words
    tokens, last = sentence.tokens, -1
    for first in range(sentence.size):
        if first <= last or subject.isdisjoint(tokens[first].stems):
            continue
        last = first
        while not subject.isdisjoint(tokens[last + 1].stems):
            last += 1
        said = {word for token in tokens[first : last + 1] for word in token.stems}
        if said >= subject and (stated := _stated(sentence, last)):
            spelled_out = not inverted or inverts(split(tokens[first].text))
            value = _TRUTH[sentence.lowers[stated]]
            yield sentence.mention("flag", first, stated, value == spelled_out, "flag_stated")
        elif (
            _may_imply(slot, subject, said, _echoes(sentence, first, slot, form), writes)
            and tokens[first].kind == "word"
        ):
            negation = _negation(sentence, first, inverted)
            if negation is None and not _NEGATED_AFTER.isdisjoint(sentence.lowers[last + 1 : last + 3]):
                negation, last = first, last + 1 + (sentence.lowers[last + 1] not in _NEGATED_AFTER)
            value = (negation is None) != inverted
            risky = not slot.words.isdisjoint(_FORCEFUL if value else _SAFEGUARDS)
            if not (writes and risky) and (value or not inverted):
                trait = "flag_named" if said >= subject else "flag_part"
                yield sentence.mention("flag", first if negation is None else negation, last, value, trait)


def read_opposite(sentence: Sentence, slot: Slot) -> Iterator[Value]:
    """ "unarchive" clears `archived`, and "public" clears `private`."""
    for index, token in enumerate(sentence.tokens):
        if not slot.opposites.isdisjoint(token.stems) and _negation(sentence, index, False) is None:
            yield sentence.mention("flag", index, index, False, "flag_named")


def _echoes(sentence: Sentence, first: int, slot: Slot, form: Form) -> frozenset[str]:
    """Words that only name the operation. After "with" or "without", a summary's words ask for something."""
    asked = not _ASKS.isdisjoint(sentence.lowers[max(first - 4, 0) : first]) or split(slot.name)[0] == "is"
    return form.named if asked else form.operation


def _may_imply(
    slot: Slot, subject: frozenset[str], said: set[str], operation: frozenset[str], writes: bool
) -> bool:
    if said >= subject:
        return not subject <= operation
    return not writes and bool((said & slot.own_words) - operation)


def _stated(sentence: Sentence, last: int) -> int | None:
    """The index of "false" in "draft = false"."""
    index = last + 1
    while sentence.lowers[index] in _LINKS and index < last + 4:
        index += 1
    word = sentence.lowers[index]
    # "private on Friday" and "private no matter what" state nothing.
    clear = word not in ("on", "no") or sentence.tokens[index + 1].kind == "mark"
    return index if word in _TRUTH and clear else None


def _negation(sentence: Sentence, first: int, inverted: bool) -> int | None:
    words = sentence.lowers
    if words[first].startswith(("non-", "no-", "out-of-")) or (inverted and inverts(split(words[first]))):
        return first
    found = []
    for index in range(first - 1, max(first - 7, -1), -1):
        lacks = index == first - 2 and words[index:first] == ["out", "of"]
        if lacks or words[index] in NEGATIONS or words[index] in ("off", "ignore", "ignoring", "unset"):
            found.append(index)
        elif (
            words[index] in _ENDS_NEGATION
            and words[index - 1] not in NEGATIONS
            and words[index - 2] not in NEGATIONS
        ):
            break
    return found[-1] if len(found) % 2 else None
