"""Deciding which mention fills which slot."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from routebus.arguments.context import Context
from routebus.arguments.evidence import LABELLED, POINTING, traits_of, weigh
from routebus.arguments.form import Form
from routebus.arguments.kinds import FITS
from routebus.arguments.reading import open_mentions, own_mentions
from routebus.arguments.sentence import Mention, Sentence
from routebus.arguments.slots import Slot
from routebus.arguments.values import value_for

WRITE_SCORE = 0.5
"""What a value must score in a write. A read needs more than zero."""

WRITE_MARGIN = 1.0
"""How far, in a write, a value must be ahead of any other that is left for the same parameter."""

_GOOD_FITS = ("fits_exactly", "fits_well")
_DOUBTFUL = frozenset({"phrase", "opening", "echo"})
_WORDS = ("phrase", "name", "option", "option_part", "example")


@dataclass(slots=True, eq=False)
class Pairing:
    slot: Slot
    mention: Mention
    value: Any
    evidence: list[str]
    score: float = 0.0


def pairings(sentence: Sentence, form: Form, now: datetime | None, writes: bool) -> list[Pairing]:
    """Every way that a mention could fill a slot, with its evidence."""
    shared = [_seen(sentence, form, mention) for mention in open_mentions(sentence, form, now, writes)]
    shared = [seen for seen in shared if not seen[1].refused]
    numbers = [seen for seen in shared if seen[0].kind in ("number", "list", "json")]
    own = own_mentions(sentence, form, writes)
    found = []
    for slot in form.slots:
        offered = [_seen(sentence, form, mention) for mention in own.get(slot, ())]
        offered = [seen for seen in offered if seen[0].kind == "flag" or not seen[1].refused]
        if slot.many and slot.options:
            offered = _together(sentence, form, slot, offered)
        if slot.kind == "number":
            offered += numbers
        elif slot.kind != "boolean" and not slot.options:
            offered += shared
        paired = []
        fits = FITS.get(slot.kind, {})
        for mention, context, traits in offered:
            if (
                mention.kind in _OPEN
                and mention.kind not in fits
                and context.all.isdisjoint(slot.words)
                and not traits[:1] == ["quoted"]
            ):
                continue
            evidence = weigh(form, slot, mention, context) + traits
            if _is_admissible(form, slot, mention, context, evidence, writes):
                value = value_for(slot, mention, sentence, now, writes)
                if value is not None:
                    paired.append(Pairing(slot, mention, value, evidence))
        if slot.required:
            _note_order(slot, paired)
        found += paired
    return found


_OPEN = {
    "phrase",
    "name",
    "region",
    "number",
    "moment",
    "span",
    "tail",
    "zone",
    "currency",
    "language",
    "country",
}
Seen = tuple[Mention, Context, list[str]]


def _seen(sentence: Sentence, form: Form, mention: Mention) -> Seen:
    context = Context(sentence, mention)
    return mention, context, traits_of(form, mention, context)


def _together(sentence: Sentence, form: Form, slot: Slot, offered: list[Seen]) -> list[Seen]:
    """The options of a list, wherever they are named, as one mention."""
    named = [seen[0] for seen in offered if "filler" not in seen[2]]
    items = list({mention.value: mention for mention in reversed(named)}.values())[::-1]
    if len(items) < 2:
        return offered
    items.sort(key=lambda mention: mention.first)
    return [_seen(sentence, form, sentence.mention("list", items[0].first, items[-1].last, items))]


def _is_admissible(
    form: Form, slot: Slot, mention: Mention, context: Context, evidence: list[str], writes: bool
) -> bool:
    """The rules that no weight may overrule."""
    labelled = not LABELLED.isdisjoint(evidence)
    if not slot.required:
        if POINTING.isdisjoint(evidence):
            return False
        if (
            mention.kind in _WORDS
            and context.inside
            and context.inside <= form.operation
            and "assigned" not in evidence
        ):
            qualifies = mention.kind == "option" and bool(context.after) and not context.inside <= form.named
            if not qualifies:
                return False
    if writes and form.destroys and mention.kind in ("phrase", "name"):
        return labelled and mention.first == mention.last and "verbal" not in evidence and not context.after
    return True


def _note_order(slot: Slot, paired: list[Pairing]) -> None:
    """Like parameters tend to be given in the order that they are declared."""
    fitting = [p for p in paired if p.evidence[0] in _GOOD_FITS and _DOUBTFUL.isdisjoint(p.evidence)]
    if any(p.mention.kind == "list" for p in fitting):
        fitting = [p for p in fitting if p.mention.kind == "list"]
    places = sorted({p.mention.first for p in fitting})
    if len(places) > slot.peers:
        # "two" in "the sum of two numbers, 4 and 5" only announces the others.
        places = sorted({p.mention.first for p in fitting if "spelled" not in p.evidence})
    if len(places) == slot.peers:
        for pairing in fitting:
            if pairing.mention.first == places[slot.rank]:
                pairing.evidence.append("in_order" if slot.peers > 1 else "only_fit")
    elif not places and len(plain := [p for p in paired if p.evidence[0] != "misfit" and "echo" not in p.evidence]) == 1:
        plain[0].evidence.append("only_left")


def bind(
    paired: list[Pairing],
    weights: Mapping[str, float],
    accepts: Callable[[Pairing], bool],
    *,
    writes: bool,
) -> list[Pairing]:
    """The best pairings first, using each slot and each stretch of the request once."""
    for pairing in paired:
        pairing.score = sum(map(weights.__getitem__, pairing.evidence))
    ranked = sorted((p for p in paired if p.score > 0), key=lambda p: (-round(p.score, 6), p.mention.first))
    chosen: list[Pairing] = []
    for pairing in ranked:
        if not any(clash(pairing, other) for other in chosen) and accepts(pairing):
            chosen.append(pairing)
    if writes:
        return [p for p in chosen if p.score >= WRITE_SCORE and not any(_rivals(p, chosen, ranked))]
    return chosen


def clash(one: Pairing, two: Pairing) -> bool:
    a, b = one.slot, two.slot
    if a.parent == b.parent and (a.name in (b.name, b.partner) or b.name == a.partner):
        return True
    if (a.parent == b.name and not b.parent) or (b.parent == a.name and not a.parent):
        return True
    return _overlap(one.mention, two.mention)


def _overlap(one: Mention, two: Mention) -> bool:
    return one.start < two.end and two.start < one.end


def _rivals(winner: Pairing, chosen: list[Pairing], ranked: list[Pairing]) -> Iterator[Pairing]:
    for other in ranked:
        close = other.slot is winner.slot and other.score > winner.score - WRITE_MARGIN
        if (
            close
            and other.value != winner.value
            and not any(_overlap(other.mention, p.mention) for p in chosen)
        ):
            yield other
