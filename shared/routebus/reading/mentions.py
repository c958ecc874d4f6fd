"""Cutting a clause into the phrases that mention something, each with its role."""

from collections.abc import Iterator, Mapping

from routebus.reading.clauses import dictation
from routebus.reading.tokens import Sentence
from routebus.text.grammar import ARTICLES, NAMING, PREPOSITIONS
from routebus.text.words import is_plural, word_set
from routebus_contracts.analysis import Clause, Mention, Role, Typed

DENIALS = word_set(
    """no not non without never don't dont doesn't didn't isn't aren't wasn't weren't hasn't haven't shouldn't
    won't can't cannot except excluding exclude neither nor besides nobody none"""
)
_BARRING = word_set("except excluding exclude without besides")
COMPARING = word_set("than more less fewer greater least exceeding")
TOPICAL = word_set("about regarding containing matching mentioning mentions mention contains contain")
_RELATIVES = word_set("that which who whom whose where")
_FUNCTIONAL = (
    ARTICLES
    | PREPOSITIONS
    | DENIALS
    | TOPICAL
    | _RELATIVES
    | NAMING - {"reading"}
    | word_set(
        """i we us you he she they him i'm i'd i've i'll we're we've we'd you're it's that's what's
        who's let's 's is are
        was were be been being am do does did has have had having can could will would shall should may might
        must and or but if unless once so then also too either both what whats when why how there here all any
        each every just only please pls kindly thanks thank than more less fewer because whether while up
        down out off many much"""
    )
)
_PLACES = word_set("in of on from under at inside within for into onto across")
_VALUES = NAMING | word_set("with to as : = is be using")
_CONDITIONS = word_set("if unless once provided assuming")
_INDIRECT = word_set("check see know me wondering wonder out determine verify confirm ask even as")
_POLITE = word_set("possible you any necessary needed that's available applicable")
_SUBJECTS = word_set("i i'm i've we we're it it's they they're he she that's this")
_SORTING = word_set("sorted ordered sort order ranked")
_PAST = word_set("made sent written built held left given taken due")
_SCOPING = _CONDITIONS | _SORTING | word_set("because since as so in when after ,")
_DOUBTFUL = _FUNCTIONAL | word_set("me least most use require")
_JOINING = ARTICLES | word_set(", and or")
_DENYING = DENIALS | word_set("instead rather")
_FILTERING = TOPICAL | COMPARING
_NAMING = NAMING | word_set(": =")
_NARROWING = word_set("by since before after without")
_FIRST_VALUES = _VALUES - {"is", "be"}


def read_mentions(sentence: Sentence, clause: Clause, values: Mapping[int, Typed]) -> Iterator[Mention]:
    """Every token of the clause that says something is in one mention, but for its verb."""
    lowers, spoken = sentence.lowers, dictation(sentence, clause.first, clause.last)
    last = clause.last if spoken is None else spoken - 1
    verb = clause.verb if clause.mood != "fragment" else None
    scope: Role | None = "aside" if clause.mood == "background" else None
    lead = at = clause.first
    seen_thing = denied = barred = False
    while at <= last:
        if lowers[at] in _SCOPING:
            scope = _scope(sentence, clause, at, scope)
        if at == verb:
            lead, scope = at + 1, "aside" if scope == "aside" and clause.mood == "background" else None
        if at == verb or (at not in values and not _is_content(sentence, at)):
            at += 1
            continue
        if at == lead > clause.first and _is_participle(sentence, at) and _continues(sentence, at + 1, last):
            at += 1
            continue
        end = _end_of_run(sentence, at, last, verb, values)
        leading = lowers[lead:at]
        joined = bool(leading) and _JOINING.issuperset(leading)
        # "Not a or b" and "except a and b" deny both.
        goes_on = denied and ("or" in leading or (joined and barred))
        denied = goes_on or not _DENYING.isdisjoint(leading)
        barred = (goes_on and barred) or not _BARRING.isdisjoint(leading)
        before_verb = verb is not None and at < verb and not scope
        role = scope or ("place" if before_verb else _role(leading, seen_thing and not joined))
        seen_thing |= role == "thing"
        yield Mention(lead=lead, first=at, last=end, role=role, negated=denied)
        lead = at = end + 1
    if spoken is not None:
        yield Mention(lead=min(lead, spoken), first=spoken, last=clause.last, role="value")


def is_predicate(sentence: Sentence, at: int) -> bool:
    """The last word of "which hosts are down"."""
    linked = sentence.lowers[at - 1] in ("is", "are", "not", "isn't", "aren't")
    return linked and sentence.lowers[at] in ("up", "down", "off", "out") and sentence.lowers[at + 1] != "of"


def _is_content(sentence: Sentence, at: int) -> bool:
    token = sentence.tokens[at]
    if token.kind == "mark":
        return False
    if token.lower not in _DOUBTFUL:
        return True
    if token.lower == "me":
        asking = ("show", "give", "tell", "get", "let", "help", "find", "fetch", "list", "bring", "provide")
        return sentence.lowers[at - 1] not in asking
    if token.lower in ("least", "most"):
        return sentence.lowers[at - 1] != "at"
    if token.lower in ("use", "require") and sentence.lowers[at - 1] in DENIALS:
        return False
    if is_predicate(sentence, at):
        return True
    return token.lower not in _FUNCTIONAL or (token.kind == "word" and token.text.isupper())


def _is_participle(sentence: Sentence, at: int) -> bool:
    token = sentence.tokens[at]
    regular = token.lower[-2:] == "ed" and len(token.lower) > 4 and token.lower[-3] != "e"
    return (regular or token.lower in _PAST) and token.kind == "word" and token.text.islower()


def _continues(sentence: Sentence, at: int, last: int) -> bool:
    """Whether a participle has an object, as in "assigned to bob" and "tagged urgent"."""
    return at <= last and (_is_content(sentence, at) or sentence.lowers[at] in PREPOSITIONS)


def _end_of_run(sentence: Sentence, at: int, last: int, verb: int | None, values: Mapping[int, Typed]) -> int:
    while True:
        at = values[at].last if at in values else at
        following = at + 1
        if sentence.lowers[following] == "#" and following < last:
            at += 1
        elif (
            following > last
            or following == verb
            or not (following in values or _is_content(sentence, following))
        ):
            return min(at, last)
        elif sentence.lowers[following + 1] in ("has", "owns") and is_plural(sentence.lowers[at]):
            return at  # "how many keys ada has"
        elif _is_participle(sentence, following) and not _modifies(sentence, following, last):
            return at
        at += 1


def _modifies(sentence: Sentence, at: int, last: int) -> bool:
    """The participle of "recently closed issues" stays with its noun; that of "issues tagged x" leaves it."""
    before = sentence.tokens[at - 1]
    return at < last and (before.lower.endswith(("ly", "est")) or before.lower in ("last", "first", "most")
        or (before.text.isdigit() and sentence.lowers[at + 1].endswith("s")))  # fmt: skip


def _scope(sentence: Sentence, clause: Clause, at: int, scope: Role | None) -> Role | None:
    """A condition, an order or an aside runs from its first word to a comma or the clause's end."""
    lowers, word, following = sentence.lowers, sentence.lowers[at], sentence.lowers[at + 1]
    if clause.mood == "background":
        return scope
    if word == "because" or (
        word in ("since", "as", "so") and (following in _SUBJECTS or following == "that")
    ):
        return "aside"
    if lowers[at : at + 3] == ["in", "order", "to"]:
        return "aside"
    timed = word in ("when", "after") and at > clause.first and clause.mood == "order"
    timed = timed and (word == "when" or following in _SUBJECTS or _has_finite(sentence, at, clause.last))
    if word in _CONDITIONS or timed or lowers[at : at + 3] in (["as", "soon", "as"], ["as", "long", "as"]):
        if (word == "if" and following in _POLITE) or (word == "when" and following == "you"):
            return "aside"
        return (
            scope
            if lowers[at - 1] in _INDIRECT or (not following.isalnum() and following in ".?")
            else "condition"
        )
    if word in _SORTING and following == "by":
        return "order"
    return None if word == "," and scope != "aside" else scope


def _has_finite(sentence: Sentence, at: int, last: int) -> bool:
    return not {"is", "are", "has", "have"}.isdisjoint(sentence.lowers[at:last])


def _role(leading: list[str], seen_thing: bool) -> Role:
    if not (_FILTERING.isdisjoint(leading) and (not seen_thing or _RELATIVES.isdisjoint(leading))):
        return "filter"
    if not _NAMING.isdisjoint(leading):
        return "value"
    if any(word.endswith("ed") for word in leading) or not _NARROWING.isdisjoint(leading):
        return "filter"
    if not _PLACES.isdisjoint(leading):
        return "place"
    if not (_VALUES if seen_thing else _FIRST_VALUES).isdisjoint(leading):
        return "value"
    return "place" if seen_thing else "thing"
