"""The reasons to think that a mention is, or is not, the value of a slot. Each has a weight."""

from routebus.arguments.context import Context
from routebus.arguments.form import Form
from routebus.arguments.kinds import FITS
from routebus.arguments.places import is_place
from routebus.arguments.slots import Slot
from routebus.reading.tokens import Sentence, Value
from routebus.text.lexicon import EVERYDAY
from routebus.text.words import stem_set, word_set

LABELLED = word_set("assigned changed label label_shared label_in_run named flag_stated")
"""The request says in so many words which parameter the value is for."""

POINTING = LABELLED | word_set(
    """label_after label_inside described described_after fits_exactly option option_part example preposition
    leading label_nearby side_agrees unit_agrees count known_place flag_named flag_part principal searched
    possessor excluded all_words subject"""
)
"""An optional parameter is filled only on one of these."""

_LEADS = {
    "place": word_set("in at near from to around"),
    "person": word_set("by from to for"),
    "text": word_set("about for regarding on"),
    "path": word_set("in from to into under inside at"),
    "repository": word_set("in from on of to for"),
    "revision": word_set("on against at"),
    "zone": word_set("in"),
    "language": word_set("in"),
    "date": word_set("on"),
    "time": word_set("at"),
}
_BEFORE_COUNT = word_set("top last first next recent newest oldest latest")
_AFTER_COUNT = word_set("most latest of")
_SEARCHING = word_set("for about named called matching containing mentioning up")
_OWN_KINDS = word_set("option option_part example flag json")
_WEIGHED_TRAITS = word_set(
    """quoted opening trimmed extended piece spelled ordinal filler part relative flag_stated flag_named
    flag_part said uncut"""
)
_IDENTITY = stem_set("id number code name")


def traits_of(sentence: Sentence, form: Form, mention: Value, context: Context) -> list[str]:
    """What speaks for or against a mention whatever the slot."""
    found = [trait for trait in mention.traits if trait in _WEIGHED_TRAITS]
    kind = mention.kind
    if kind in ("name", "phrase", "option", "option_part", "example") and context.inside:
        if context.inside <= form.known:
            found.append("echo" if kind in ("name", "phrase") else "echo_offered")
        elif kind == "phrase" and not context.inside.isdisjoint(form.known):
            found.append("echo_in_part")
        following = sentence.tokens[mention.last + 1]
        if following.kind == "quoted" or (following.kind == "literal" and not following.text.isdigit()):
            found.append("introduces")
    elif kind == "code" and context.inside and context.inside <= form.known and mention.value.isidentifier():
        found.append("echo")
    if kind == "phrase":
        found.append("phrase")
        endings = ("ed", "ly", "est", "ing") if mention.first == mention.last else ("ed", "ly")
        if context.governed:
            found.append("governed")
        if context.inside <= EVERYDAY:
            found.append("everyday")
        elif len(mention.value) > 5 and mention.value.endswith(endings):
            found.append("verbal")
    return found


def weigh(sentence: Sentence, form: Form, slot: Slot, mention: Value, context: Context) -> list[str]:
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
    if slot.many and not (slot.joined and mention.kind != "list" and "listed" not in mention.traits):
        found.append(
            "list" if mention.kind == "list" else "one_of_list" if "listed" in mention.traits else "single"
        )
    found += _role(sentence, form, slot, mention, context)
    if mention.kind == "number":
        found += _measure(sentence, slot, mention, context)
    elif mention.kind == "name" and is_place(mention.value):
        found.append("known_place" if slot.kind == "place" else "place_elsewhere")
    elif mention.kind == "region" and slot.kind == "place":
        found.append("region_split" if slot.peers > 1 and not slot.side else "region")
    return found


def _role(sentence: Sentence, form: Form, slot: Slot, mention: Value, context: Context) -> list[str]:
    """What the grammar, or the form of the value, says that it is for."""
    found = []
    words = sentence.lowers
    if slot.principal and (mention.kind == "tail" or "quoted" in mention.traits):
        found.append("principal")
    previous = sentence.tokens[mention.first - 1]
    identifies = slot.kind == "id" or (slot.principal and slot.kind in ("name", "query"))
    if identifies and previous.stems and form.subject.issuperset(previous.stems):
        # The endpoint's own noun introduces what it acts on: "create repository notes".
        found.append("subject")
    if slot.required and sentence.opens_sentence(mention.first - 1) and mention.kind in ("phrase", "name"):
        found.append("verb_object")
    if slot.kind == "query" and (words[mention.first - 1] in _SEARCHING or context.lead in _SEARCHING):
        found.append("searched")
    if slot.kind == "person" and words[mention.last + 1] == "'s":
        found.append("possessor")
    if words[mention.first - 1] == "by" and mention.kind == "name":
        found.append("agent" if slot.kind == "person" else "agent_elsewhere")
    if slot.excludes and context.refused:
        found.append("excluded")
    if slot.holds_files and mention.kind in ("path", "pair"):
        folder, _, name = mention.value.rpartition("/")
        if "." in name[1:] or (folder[:1].isalpha() and mention.kind == "pair"):
            found.append("not_a_folder")
    return found


def _wording(form: Form, slot: Slot, mention: Value, context: Context) -> list[str]:
    found = []
    own, words = slot.own_words, slot.words
    if context.changed:
        if not context.changed.isdisjoint(own):
            return ["changed"] if words - _IDENTITY <= context.changed else ["label_nearby"]
        if not context.changed.isdisjoint(form.labels):
            return ["label_of_other"]
    if not context.label.isdisjoint(own) or (context.naming and context.naming <= own):
        found.append("label")
    elif not context.labels.isdisjoint(own) and (context.label <= _IDENTITY | words or context.named):
        found.append("label_in_run")
    elif not context.label.isdisjoint(words):
        found.append("label_shared")
    elif not context.before.isdisjoint(own):
        found.append("label_nearby")
    if found and context.assigned and context.labels >= words:
        found.append("assigned")
    if len(words) > 1 and words <= context.all:
        found.append("all_words")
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
    if context.named and slot.kind in ("name", "person", "thing", "path", "text", "query", "revision"):
        found.append("named" if slot.kind == "name" or slot.required else "named_loosely")
    if not (context.label & form.telling_labels) <= words:
        found.append("label_of_other")
    elif not (context.labels & form.telling_labels) <= words:
        found.append("run_of_other")
    elif not found and not (context.after & form.telling_labels) <= words:
        found.append("after_of_other")
    return found


def _measure(sentence: Sentence, slot: Slot, mention: Value, context: Context) -> list[str]:
    amount, unit = mention.value.amount, mention.value.unit
    yearlike = not unit and type(amount) is int and 1500 <= amount <= 2100
    dimension = "year" if slot.kind == "year" else slot.dimension
    if dimension == "year":
        return ["unit_agrees" if yearlike else "unit_differs"]
    if unit and dimension == "age":
        return ["unit_agrees" if unit.base == "month" else "unit_differs"]
    if unit:
        if dimension:
            return ["unit_agrees" if unit.dimension == dimension else "unit_differs"]
        return ["unit_differs"] if slot.kind != "number" else ["unit_unasked"]
    if yearlike and context.lead in ("in", "from", "since", "for") and not context.label:
        return ["unit_differs"]
    words, previous = sentence.lowers, sentence.tokens[mention.first - 1]
    ranked = words[mention.first - 1] in _BEFORE_COUNT or words[mention.last + 1] in _AFTER_COUNT
    if slot.counts and (context.after or ranked) and not mention.value.ordinal:
        return ["count"]
    if context.after and (previous.lower in _BEFORE_COUNT or not context.label) and dimension:
        return ["counted_id"]
    if (
        previous.kind == "word"
        and previous.text.istitle()
        and context.label.isdisjoint(slot.words | _IDENTITY)
    ):
        return [] if sentence.opens_sentence(mention.first - 1) else ["in_a_name"]
    return []
