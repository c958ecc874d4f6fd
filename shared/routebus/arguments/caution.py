"""The rules that no weight may overrule. A missing value is better than a wrong one."""

from routebus.arguments.context import SETTING, Context
from routebus.arguments.evidence import LABELLED, POINTING
from routebus.arguments.form import Form
from routebus.arguments.slots import Slot
from routebus.reading.tokens import Sentence, Value
from routebus.text.grammar import ARTICLES, PREPOSITIONS
from routebus.text.lexicon import EVERYDAY_VERBS
from routebus.text.words import word_set

UNLIKELY = word_set("verbal everyday echo opening counted_id in_a_name")
_WORDS = word_set("phrase name option option_part example")
_BOUNDS = word_set("after before since until than above below over under through last first top next")


def is_admissible(
    sentence: Sentence, form: Form, slot: Slot, mention: Value, context: Context, evidence: list[str]
) -> bool:
    identifies = slot.dimension == "id" or slot.kind == "id"
    if identifies and mention.kind == "number" and not _names_one(sentence, slot, mention, evidence):
        return False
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
    sentence: Sentence, form: Form, slot: Slot, mention: Value, context: Context, evidence: list[str]
) -> bool:
    if mention.kind in ("flag", "option"):
        return True
    if POINTING.isdisjoint(evidence) and "quoted" not in evidence:
        # "a Python repository" and "one like acme/site" describe a thing without naming it.
        describes = not context.after.isdisjoint(form.operation) and mention.kind in ("name", "phrase")
        if describes or sentence.lowers[mention.first - 1] == "like":
            return False
    return not form.destroys or _may_destroy(sentence, form, slot, mention, context, evidence)


def _names_one(sentence: Sentence, slot: Slot, mention: Value, evidence: list[str]) -> bool:
    """Not "one bike", "2 open issues", "the first issue", "issues after 100" or "issues 4 to 9"."""
    words, following = sentence.lowers, sentence.tokens[mention.last + 1]
    if following.lower in ("to", "through", "-", "–") and words[mention.last + 2].isdigit():
        # "the price of bike 2 to 450" is no range.
        whose = words[mention.first - 2] in ("of", "for", "on") and words[mention.first - 1][-1] != "s"
        if not (whose and following.lower == "to" and not SETTING.isdisjoint(words[: mention.first])):
            return False
    if not LABELLED.isdisjoint(evidence) or "subject" in evidence or "quoted" in evidence:
        return True
    if mention.value.ordinal:
        return slot.counts_from_zero
    counts = (
        "spelled" in evidence or mention.value.unit or following.kind == "word" or following.lower == "of"
    )
    previous = sentence.tokens[mention.first - 1]
    # In "pull request 21 of acme/site", a noun comes first and the number is its name.
    introduced = previous.kind == "word" and not sentence.opens_sentence(mention.first - 1)
    introduced = introduced and EVERYDAY_VERBS.isdisjoint(previous.stems) and not mention.value.unit
    return previous.lower not in _BOUNDS and (not counts or introduced or words[mention.first][0] == "#")


def _may_destroy(
    sentence: Sentence, form: Form, slot: Slot, mention: Value, context: Context, evidence: list[str]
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


def _only_locates(sentence: Sentence, form: Form, slot: Slot, mention: Value) -> bool:
    """ "the files in /srv" and "the fork of acme/site" are not /srv and acme/site."""
    # The 4 of "the milestone from issue 4" is the issue's.
    index = (
        mention.first - 1 - (mention.kind == "number" and sentence.tokens[mention.first - 1].kind == "word")
    )
    index -= sentence.lowers[index] in ARTICLES
    if sentence.lowers[index] not in PREPOSITIONS:
        return False
    noun = sentence.tokens[index - 1]
    # In "remove my star from acme/site", what goes is the endpoint's own noun.
    own = bool(noun.stems) and form.named.issuperset(noun.stems) and slot.words.isdisjoint(noun.stems)
    return noun.lower.endswith("s") or not (own or sentence.lowers[index] == "at")
