"""Finding the parameter or field that some words of a request name."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from routebus.arguments.slots import Slot
from routebus.planning.placement.records import Field, core
from routebus.planning.placement.resources import Resource
from routebus.planning.placement.sheet import Sheet
from routebus.text.lexicon import SAME_FIELD
from routebus.text.words import stem_set, stems

_LONGEST = 4
_WHITHER = stem_set("destination target")
_Named = TypeVar("_Named", Slot, Field)


@dataclass(frozen=True, slots=True)
class Label:
    """Tokens `first` to `last`. With neither `slot` nor `field`, `text` may name what is not declared."""

    first: int
    last: int
    text: str
    slot: Slot | None
    field: Field | None


def _best(among: Sequence[_Named], words: frozenset[str]) -> _Named | None:
    """By its whole name, then by the part that says something, then by another word for it."""
    if not among:
        return None
    wanted = core(words)
    others = (
        [frozenset((other,)) for word in wanted for other in SAME_FIELD.get(word, ())]
        if len(wanted) == 1
        else []
    )
    found = [each for each in among if each.words == words] or [e for e in among if core(e.words) == wanted]
    # A `target_project` is the project that is meant, if there is no other.
    found = found or [each for each in among if core(each.words) - _WHITHER == wanted]
    return next(
        iter(found or [each for other in others for each in among if core(each.words) == other]), None
    )


def slot_for(slots: Iterable[Slot], words: frozenset[str]) -> Slot | None:
    """A list comes before a single value of the same name, which is mostly the older way."""
    return _best(sorted(slots, key=lambda slot: (slot.deep, not slot.many)), words)


def field_for(fields: Iterable[Field], words: frozenset[str]) -> Field | None:
    found = _best(sorted(fields, key=lambda each: (each.inner, each.kind != "list")), words)
    if found and found.kind == "object":
        # `status` may hold the `state` that is meant.
        inner = [each for each in fields if each.path.startswith(f"{found.path}.")]
        return _best(inner, words) or found
    return found


def label_at(sheet: Sheet, of: Resource, at: int, *, any_word: bool = False) -> Label | None:
    """The longest run of free words from `at` that names a parameter or a field of `of`."""
    mention = sheet.worded.mention_at.get(at)
    if not mention or at not in sheet.free or sheet.is_verb(at) or at < mention.first or not sheet.stems(at):
        return None
    for last in range(min(at + _LONGEST - 1, mention.last), at - 1, -1):
        run = range(at, last + 1)
        if all(n in sheet.free and sheet.stems(n) for n in run):
            words = frozenset(word for n in run for word in stems(sheet.word(n)))
            if words.isdisjoint(of.labels) and not any(word in SAME_FIELD for word in words):
                continue
            slot = slot_for((s for s in of.settable if s.type != "object"), words)
            found = field_for(of.records.fields, words)
            # Where notes are things of their own, a note is not another word for a description.
            other = slot and words.isdisjoint(slot.words) and not words.isdisjoint(sheet.reads.family.nouns)
            if (slot or found) and not other:
                return Label(at, last, sheet.worded.sentence.tokens[at].text, slot, found)
    loose = any_word and (of.records.open or any(each.kind == "map" for each in of.records.fields))
    return Label(at, at, sheet.worded.sentence.tokens[at].text, None, None) if loose else None
