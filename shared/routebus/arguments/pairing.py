"""Every way that a mention could fill a slot, with the evidence for it."""

from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from routebus.arguments.caution import UNLIKELY, is_admissible, may_write
from routebus.arguments.context import Context, context_of
from routebus.arguments.evidence import traits_of, weigh
from routebus.arguments.form import Form
from routebus.arguments.kinds import FITS
from routebus.arguments.offers import open_mentions, own_mentions
from routebus.arguments.slots import Slot
from routebus.arguments.values import value_for
from routebus.reading.tokens import Sentence, Value
from routebus.text.words import word_set

_GOOD_FITS = ("fits_exactly", "fits_well")
_DOUBTFUL = word_set("phrase opening echo introduces")
_BESIDE = word_set("label label_after")
_NUMERIC = word_set("number list json")


class Pairing(msgspec.Struct, eq=False):
    slot: Slot
    mention: Value
    value: Any
    evidence: list[str]
    score: float = 0.0


class Seen(NamedTuple):
    mention: Value
    context: Context
    traits: list[str]


def pairings(sentence: Sentence, form: Form, now: datetime | None, writes: bool) -> list[Pairing]:
    shared = [_seen(sentence, form, mention) for mention in open_mentions(sentence, form, now, writes)]
    numbers = [seen for seen in shared if seen.mention.kind in _NUMERIC]
    own = own_mentions(sentence, form, writes)
    found = []
    for slot in form.slots:
        offered = [_seen(sentence, form, mention) for mention in own[slot]] if slot in own else []
        if slot.many and slot.options:
            offered = _together(sentence, form, offered)
        if slot.kind == "number":
            offered += numbers
        elif slot.kind != "boolean" and not slot.options:
            offered += shared
        paired = []
        for mention, context, traits in offered:
            if _is_worth_weighing(slot, mention, context):
                evidence = weigh(sentence, form, slot, mention, context) + traits
                if is_admissible(sentence, form, slot, mention, context, evidence) and (
                    not writes or may_write(sentence, form, slot, mention, context, evidence)
                ):
                    value = value_for(slot, mention, sentence, now, writes)
                    if value is not None:
                        paired.append(Pairing(slot, mention, value, evidence))
        if slot.required and paired:
            _note_order(slot, paired)
        found += paired
    _note_wholes(found)
    return _reserve_repository(found)


def _seen(sentence: Sentence, form: Form, mention: Value) -> Seen:
    context = context_of(sentence, mention)
    return Seen(mention, context, traits_of(sentence, form, mention, context))


def _together(sentence: Sentence, form: Form, offered: list[Seen]) -> list[Seen]:
    """The options of a list, wherever they are named, as one mention."""
    named = [seen.mention for seen in offered if "filler" not in seen.traits and not seen.context.refused]
    items = sorted({mention.value: mention for mention in reversed(named)}.values(), key=lambda m: m.first)
    if len(items) < 2:
        return offered
    return [_seen(sentence, form, sentence.mention("list", items[0].first, items[-1].last, items))]


def _is_worth_weighing(slot: Slot, mention: Value, context: Context) -> bool:
    """A mention that is refused is no value, and one of the wrong kind needs the slot named beside it."""
    if context.refused and mention.kind != "flag":
        return slot.excludes
    if not context.all.isdisjoint(slot.words) or mention.kind in FITS.get(slot.kind, ()):
        return True
    return mention.kind in ("list", "json", "flag", "option", "option_part", "example") or (
        slot.required and "quoted" in mention.traits
    )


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
    elif not places:
        plain = [p for p in paired if p.evidence[0] != "misfit" and UNLIKELY.isdisjoint(p.evidence)]
        if len(plain) == 1:
            plain[0].evidence.append("only_left")


def _reserve_repository(paired: list[Pairing]) -> list[Pairing]:
    """The only "acme/site" of a request is the repository, unless it is labelled as something else."""
    pairs = [p.mention for p in paired if p.slot.partner and p.mention.kind == "pair"]
    if len(pairs) != 1:
        return paired
    return [
        p for p in paired if p.mention is not pairs[0] or p.slot.partner or not _BESIDE.isdisjoint(p.evidence)
    ]


def _note_wholes(paired: list[Pairing]) -> None:
    """A piece is doubtful beside its whole: a word of dictated text, or an owner beside "acme/site"."""
    has_pair = any(p.slot.partner and p.mention.kind != "revision" for p in paired)
    texts = [p.mention for p in paired if p.mention.kind == "tail" and "principal" in p.evidence]
    inside = {index for text in texts for index in range(text.first, text.last + 1)}
    for pairing in paired if has_pair or texts else ():
        if has_pair and pairing.slot.halved:
            pairing.evidence.append("beside_pair")
        if pairing.mention.first in inside and pairing.mention.kind != "tail":
            pairing.evidence.append("in_text")
