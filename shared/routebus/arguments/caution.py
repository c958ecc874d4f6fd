"""The rules that no weight may overrule. A missing value is better than a wrong one."""

from routebus.arguments.context import Context
from routebus.arguments.evidence import LABELLED, POINTING
from routebus.arguments.form import Form
from routebus.arguments.sentence import Mention, Sentence
from routebus.arguments.slots import Slot
from routebus.arguments.words import ARTICLES, PREPOSITIONS, word_set

UNLIKELY = word_set("verbal everyday echo opening counted_id in_a_name")
_WORDS = word_set("phrase name option option_part example")
_BOUNDS = word_set("after before since until than above below over under through last first top next")


def is_admissible(form: Form, slot: Slot, mention: Mention, context: Context, evidence: list[str]) -> bool:
    labelled = not LABELLED.isdisjoint(evidence)
    if not labelled and (slot.sensitive or (slot.excludes and not context.refused)):
        return False
    if slot.required:
        return True
    if POINTING.isdisjoint(evidence):
        return False
    if mention.kind in _WORDS and context.inside and context.inside <= form.operation:
        # "issues" in "list issues" names the operation. It is not the filter type=issues.
        qualifies = "label" in evidence or (bool(context.after) and not context.inside <= form.named)
        return "assigned" in evidence or (mention.kind == "option" and qualifies)
    return True


def may_write(
    sentence: Sentence, form: Form, slot: Slot, mention: Mention, context: Context, evidence: list[str]
) -> bool:
    if mention.kind in ("flag", "option"):
        return True
    if slot.dimension == "id" and mention.kind == "number" and not _names_one(sentence, slot, mention):
        return False
    if POINTING.isdisjoint(evidence) and "quoted" not in evidence:
        # "a Python repository" and "one like acme/site" describe a thing without naming it.
        describes = not context.after.isdisjoint(form.operation) and mention.kind in ("name", "phrase")
        if describes or sentence.lowers[mention.first - 1] == "like":
            return False
    return not form.destroys or _may_destroy(sentence, form, slot, mention, context, evidence)


def _names_one(sentence: Sentence, slot: Slot, mention: Mention) -> bool:
    """Not "2 issues", "the first issue" or "issues after 100"."""
    if (
        sentence.lowers[mention.last + 1] in ("to", "through", "-", "–")
        and sentence.lowers[mention.last + 2].isdigit()
    ):
        return False
    counts = not slot.words.isdisjoint(sentence.tokens[mention.last + 1].stems)
    labelled = not slot.words.isdisjoint(sentence.tokens[mention.first - 1].stems)
    bounds = sentence.lowers[mention.first - 1] in _BOUNDS
    return not (bounds or mention.value.ordinal or mention.value.unit or (counts and not labelled))


def _may_destroy(
    sentence: Sentence, form: Form, slot: Slot, mention: Mention, context: Context, evidence: list[str]
) -> bool:
    labelled = not LABELLED.isdisjoint(evidence)
    if not UNLIKELY.isdisjoint(evidence):
        return False
    if (
        form.target in (slot.name, slot.partner)
        and not labelled
        and _only_locates(sentence, form, slot, mention)
    ):
        return False
    if mention.kind not in ("phrase", "name"):
        return True
    # "delete user sam" names its target; "delete user accounts" may not.
    plural = mention.kind == "phrase" and mention.value.endswith("s") and not context.named
    introduced = (labelled or (slot.kind == "person" and "verb_object" in evidence)) and not context.after
    return mention.first == mention.last and not plural and (introduced or "label_after" in evidence)


def _only_locates(sentence: Sentence, form: Form, slot: Slot, mention: Mention) -> bool:
    """ "the files in /srv" and "the fork of acme/site" are not /srv and acme/site."""
    index = mention.first - 1 - (sentence.lowers[mention.first - 1] in ARTICLES)
    if sentence.lowers[index] not in PREPOSITIONS:
        return False
    noun = sentence.tokens[index - 1]
    # In "remove my star from acme/site", what goes is the endpoint's own noun.
    own = bool(noun.stems) and form.named.issuperset(noun.stems) and slot.words.isdisjoint(noun.stems)
    return noun.lower.endswith("s") or not (own or sentence.lowers[index] == "at")
