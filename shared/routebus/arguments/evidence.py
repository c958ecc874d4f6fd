"""The reasons to think that a mention is, or is not, the value of a slot. Each has a weight."""

from routebus.arguments.context import Context
from routebus.arguments.form import Form
from routebus.arguments.kinds import FITS
from routebus.arguments.places import is_place
from routebus.arguments.sentence import Mention
from routebus.arguments.slots import Slot
from routebus.arguments.words import stem_set, word_set

LABELLED = frozenset({"assigned", "label", "label_shared", "label_in_run", "named", "flag_stated"})
"""The request says in so many words which parameter the value is for."""

POINTING = LABELLED | word_set(
    """label_after label_inside described described_after fits_exactly option option_part example preposition
    leading label_nearby side_agrees unit_agrees count known_place flag_named flag_part"""
)
"""An optional parameter is filled only on one of these."""

_LEADS = {
    "place": word_set("in at near from to around"),
    "person": word_set("by from to for"),
    "text": word_set("about for regarding on"),
    "path": word_set("in from to into under inside at"),
    "repository": word_set("in from on of"),
    "zone": word_set("in"),
    "language": word_set("in"),
    "date": word_set("on"),
    "time": word_set("at"),
}
_COUNT_WORDS = stem_set("top last first next recent newest oldest")
_OWN_KINDS = word_set("option option_part example flag json")
_WEIGHED_TRAITS = word_set(
    "quoted opening trimmed extended piece spelled ordinal filler part relative flag_stated flag_named flag_part"
)
_IDENTITY = stem_set("id number code name")


def traits_of(form: Form, mention: Mention, context: Context) -> list[str]:
    """What speaks for or against a mention whatever the slot."""
    found = [trait for trait in mention.traits if trait in _WEIGHED_TRAITS]
    if mention.kind in ("name", "phrase", "option", "option_part", "example") and context.inside:
        if context.inside <= form.known:
            found.append("echo" if mention.kind in ("name", "phrase") else "echo_offered")
        elif mention.kind == "phrase" and not context.inside.isdisjoint(form.known):
            found.append("echo_in_part")
    if mention.kind == "phrase":
        found.append("phrase")
        endings = ("ed", "ly", "est", "ing") if mention.first == mention.last else ("ed", "ly")
        if context.governed:
            found.append("governed")
        if len(mention.value) > 5 and mention.value.endswith(endings):
            found.append("verbal")
    return found


def weigh(form: Form, slot: Slot, mention: Mention, context: Context) -> list[str]:
    kind = mention.value[0].kind if mention.kind == "list" else mention.kind
    found = [kind if kind in _OWN_KINDS else FITS.get(slot.kind, {}).get(kind, "misfit")]
    if slot.required:
        found.append("required")
    elif slot is form.leading:
        found.append("leading")
    if kind == "flag":
        return found
    found += _wording(form, slot, mention, context)
    side = "start" if "since" in mention.traits else context.side
    if slot.side and side:
        found.append("side_agrees" if slot.side == side else "side_differs")
    elif context.lead in _LEADS.get(slot.kind, ()):
        found.append("preposition")
    if slot.many:
        found.append(
            "list" if mention.kind == "list" else "one_of_list" if "listed" in mention.traits else "single"
        )
    if mention.kind == "number":
        found += _measure(slot, mention, context)
    elif mention.kind == "name" and is_place(mention.value):
        found.append("known_place" if slot.kind == "place" else "place_elsewhere")
    elif mention.kind == "region" and slot.kind == "place":
        found.append("region_split" if slot.peers > 1 and not slot.side else "region")
    return found


def _wording(form: Form, slot: Slot, mention: Mention, context: Context) -> list[str]:
    found = []
    own, words = slot.own_words, slot.words
    if not context.label.isdisjoint(own):
        found.append("label")
    elif not context.labels.isdisjoint(own) and (context.label <= _IDENTITY | words or context.named):
        found.append("label_in_run")
    elif not context.label.isdisjoint(words):
        found.append("label_shared")
    elif not context.before.isdisjoint(own):
        found.append("label_nearby")
    if found and context.assigned and context.labels >= words:
        found.append("assigned")
    if not context.after.isdisjoint(own):
        found.append("label_after")
    elif mention.kind == "name" and not context.inside.isdisjoint(own) and not context.inside <= words:
        found.append("label_inside")
    if not context.labels.isdisjoint(slot.own_described):
        found.append("described")
    elif not context.before.isdisjoint(slot.own_described):
        found.append("described_nearby")
    if not context.after.isdisjoint(slot.own_described):
        found.append("described_after")
    if context.named and slot.kind in ("name", "person", "thing", "path", "text"):
        found.append("named" if slot.kind == "name" or slot.required else "named_loosely")
    if not (context.label & form.telling_labels) <= words:
        found.append("label_of_other")
    elif not (context.labels & form.telling_labels) <= words:
        found.append("run_of_other")
    elif not found and not (context.after & form.telling_labels) <= words:
        found.append("after_of_other")
    return found


def _measure(slot: Slot, mention: Mention, context: Context) -> list[str]:
    amount, unit = mention.value.amount, mention.value.unit
    yearlike = not unit and type(amount) is int and 1500 <= amount <= 2100
    dimension = "year" if slot.kind == "year" else slot.dimension
    if dimension == "year":
        return ["unit_agrees" if yearlike else "unit_differs"]
    if unit:
        if dimension:
            return ["unit_agrees" if unit.dimension == dimension else "unit_differs"]
        return ["unit_differs"] if slot.kind != "number" else ["unit_unasked"]
    if yearlike and context.lead in ("in", "from", "since", "for") and not context.label:
        return ["unit_differs"]
    if (
        slot.counts
        and (context.after or not context.label.isdisjoint(_COUNT_WORDS))
        and not mention.value.ordinal
    ):
        return ["count"]
    return ["counted_id"] if context.after and not context.label and dimension else []
