"""Which of the weighted reader's values a route may take: those that their labels and the grammar allow."""

import re

from routebus.arguments.evidence import LABELLED
from routebus.arguments.extract import Found
from routebus.arguments.slots import Slot
from routebus.planning.placement.criteria import is_inclusive
from routebus.planning.placement.names import name_at
from routebus.planning.placement.records import core
from routebus.planning.placement.references import fits_format, is_person, wants_id
from routebus.planning.placement.sheet import Sheet
from routebus.text.actions import Action
from routebus.text.grammar import ARTICLES
from routebus.text.lexicon import ASPECTS, NAME_FIELDS, SAME_FIELD
from routebus.text.words import is_plural, stem, stem_set, stems, word_set, words

_LINKS = ARTICLES | word_set("# id ids number no . : = is with")
WORDS = ("phrase", "name")
_BOUNDS = word_set("than over under above below before after since until exceeding")
_ADDING = word_set("include including with also too even and")
_RELATIVE = word_set("increase decrease raise lower bump extend reduce")
_MATCHING = stem_set("pattern prefix regex matching match containing starting like")
CONVINCING = LABELLED | word_set(
    """label_after described described_after fits_exactly count side_agrees unit_agrees searched principal
    subject"""
)
_CREDENTIALS = stem_set("token password secret")
_OWN_ID = stem_set("id gid uuid")
_EDITS = word_set("update edit change set replace")
_LANGUAGES = word_set("filter filters where")
_OPEN_ENDED = word_set(
    "since after before until till from to through between by last past next within starting"
)
_CLOCK = re.compile(r"\d:\d\d|\d ?[ap]m\b|noon|midnight")
_IMPLIED = stem_set("limit value")
_NAMING = stem_set("name title")


def covered(sheet: Sheet, found: Found) -> list[int]:
    span = sheet.worded.sentence.positions(found.start, found.end)
    if found.kind != "list" or not found.slot.options:
        return list(span)
    # Members of an enum are gathered from wherever they stand.
    said = set(stems(str(found.value)))
    return [at for at in span if not said.isdisjoint(stems(sheet.word(at)))]


def allows(sheet: Sheet, found: Found) -> bool:
    slot, tokens = found.slot, covered(sheet, found)
    if slot in sheet.filled or slot in sheet.reserved or not tokens or not sheet.free.issuperset(tokens):
        return False
    first = tokens[0]
    if slot in sheet.resource.foreign or _is_no_uuid(sheet, found, first):
        return False
    if slot.options and "not" in words(slot.name) and not sheet.denial(first):
        return False
    if found.kind == "flag":
        near = sheet.worded.sentence.lowers[max(first - 4, 0) : first + 3]
        adds = "flag_stated" in found.evidence or not _ADDING.isdisjoint(near)
        return not (sheet.resource.lists and found.value and is_inclusive(slot) and not adds)
    if sheet.is_verb(first):
        plain = sheet.word(first) in ("create", "add", "update", "set", "change", "get")
        return found.kind == "option" and (slot.required or not (sheet.resource.lists or plain))
    if (
        any(map(sheet.is_verb, tokens))
        or _is_wording(sheet, found, tokens)
        or _is_too_plain(sheet, found, first)
    ):
        return False
    if (not slot.required and _is_unasked_search(sheet, found, first)) or _is_wrong_time(
        sheet, found, tokens
    ):
        return False
    is_key = any(key.slot is slot for key in sheet.resource.keys)
    if sheet.resource.changes and (
        not (is_key or sheet.is_ordered(first)) or _is_too_bold(sheet, found, first)
    ):
        return False
    return not (_is_an_amount(sheet, found, first) or is_anothers(sheet, slot, first))


def _is_no_uuid(sheet: Sheet, found: Found, first: int) -> bool:
    """A name is no UUID, though what the request calls an id is sent as it is."""
    values = found.value if isinstance(found.value, list) else [found.value]
    called = {"id", "ids", "uuid"}.intersection(sheet.worded.sentence.lowers[max(first - 3, 0) : first])
    return not (called or all(fits_format(found.slot, str(each)) for each in values))


def _is_too_plain(sheet: Sheet, found: Found, first: int) -> bool:
    """Whether the parameter takes only an id, a language of the tool's own, or what the request labels."""
    slot, labelled = found.slot, not LABELLED.isdisjoint(found.evidence)
    if slot.holds_json or (slot.name.lower() in _LANGUAGES and slot.type == "string" and not slot.options):
        return not (labelled and sheet.kind(first) == "quoted")
    if found.kind == "pair" and not (
        labelled or slot.required or slot.kind in ("path", "revision", "repository")
    ):
        return True
    if (slot.words & _CREDENTIALS or (slot.counts and sheet.kind(first) == "quoted")) and not (
        labelled or slot.required
    ):
        return True
    if slot.location == "header" and slot.words & _CREDENTIALS - {
        w for at in sheet.positions for w in sheet.stems(at)
    }:
        return True
    if sheet.word(first - 1) in ("saying", "says") and (is_person(slot) or wants_id(slot)):
        return True
    if sheet.word(first - 1) == "id" and slot.principal and slot.kind != "id":
        return True
    noun_after = "label_after" in found.evidence and not labelled and slot.words <= sheet.resource.naming
    if noun_after and not (slot.required or slot.options or slot.many):
        return True
    if sheet.word(first - 1) in ("named", "called"):
        noun = {word for at in range(max(first - 6, 0), first - 1) for word in sheet.stems(at)}
        keyed = next((key for key in sheet.resource.keys if key.slot is slot), None)
        if keyed and keyed.heads.isdisjoint(noun):
            return True
        if (
            slot.words.isdisjoint(NAME_FIELDS)
            and not slot.words <= noun
            and slot.kind not in ("query", "path")
        ):
            return True
    if (
        sheet.resource.lists
        and slot.words <= set(sheet.resource.subject)
        and found.kind in WORDS
        and not slot.required
    ):
        return not (labelled and not is_plural(sheet.word(first - 1) or "?"))
    if any(key.slot is slot for key in sheet.resource.keys):
        plain = found.kind == "phrase" or (found.kind == "name" and not labelled)
        unquoted = sheet.kind(first) != "quoted" and found.kind in ("text", "tail")
        return plain or ((wants_id(slot) or unquoted) and " " in str(found.value))
    return False


def _is_too_bold(sheet: Sheet, found: Found, first: int) -> bool:
    """A write sets what is named: an inner property by its whole name, and no field by elimination."""
    slot, resource = found.slot, sheet.resource
    if slot.deep and not slot.required and found.kind != "option":
        said = {word for at in sheet.positions for word in sheet.stems(at)}
        named = core(stem_set(slot.name)) - said - _IMPLIED
        if named and not (found.evidence[0] == "fits_exactly" and slot.kind in ("date", "datetime", "zone")):
            return True
    is_key = any(key.slot is slot for key in resource.keys)
    if is_key and resource.action is Action.CREATE and not resource.target and sheet.role(first) == "thing":
        return LABELLED.isdisjoint(found.evidence) and not slot.halved  # it describes the new thing
    if (
        not (slot.required or found.kind in ("option", "example", "json"))
        and CONVINCING.isdisjoint(found.evidence)
        and (wants_id(slot) or "preposition" not in found.evidence)
    ):
        return True
    labelled, before = not LABELLED.isdisjoint(found.evidence), sheet.word(first - 1)
    if not labelled and not slot.required and slot not in resource.settable and found.kind != "option":
        return True  # a query's parameters are seldom what a body's change is about
    if (
        slot.kind == "path"
        and slot.name == "path"
        and before in ("in", "under", "inside")
        and resource.action is Action.CREATE
    ):
        return True  # a new thing in a folder is not that folder
    if (
        resource.action is Action.CREATE
        and slot.words <= _OWN_ID
        and not slot.required
        and sheet.word(sheet.orders[0][1] if sheet.orders else 0) == "add"
    ):
        return True  # a thing that has an id is there already
    if resource.action is not Action.UPDATE or is_key or not resource.target:
        return False
    if before in ("saying", "says") and not any(sheet.word(at) in _EDITS for _, at in sheet.orders):
        return True  # what is said along with a change replaces nothing
    led = sheet.word(first - 1) in ("to", "saying", ":", "with", "as", "read", "say")
    convincing = CONVINCING if led else CONVINCING - {"principal", "subject", "fits_exactly"}
    return found.kind != "option" and convincing.isdisjoint(found.evidence) and not (led and slot.required)


def _is_wrong_time(sheet: Sheet, found: Found, tokens: list[int]) -> bool:
    """A day is no one bound, "in ten minutes" says when to act, and a date goes where no time is wanted."""
    slot, resource, before = found.slot, sheet.resource, sheet.word(tokens[0] - 1)
    if slot.kind not in ("date", "datetime"):
        waits = before in ("in", "after") and slot.kind == "number" and LABELLED.isdisjoint(found.evidence)
        return (waits and resource.changes and not slot.required) or (
            before == "in" and is_person(slot) and not slot.required
        )
    text = sheet.worded.query[found.start : found.end].lower()
    if resource.lists and slot.side:
        said = set(sheet.worded.sentence.lowers[max(tokens[0] - 6, 0) : tokens[0] + 1])
        return (said.isdisjoint(_OPEN_ENDED) and LABELLED.isdisjoint(found.evidence)) or (
            (before == "on" or text in ("today", "yesterday")) and said.isdisjoint(_OPEN_ENDED)
        )
    wanted = "datetime" if _CLOCK.search(text) else "date"
    twins = (s for s in resource.settable if s.parents == slot.parents and core(s.words) == core(slot.words))
    return slot.kind != wanted and any(twin.kind == wanted for twin in twins)


def _is_an_amount(sheet: Sheet, found: Found, first: int) -> bool:
    """A bound, as in "more than 3", or a step, as in "raise it by 3", is not the value itself."""
    slot, resource, mention = found.slot, sheet.resource, sheet.worded.mention_at.get(first)
    lead = set(sheet.worded.sentence.lowers[mention.lead : first]) if mention else set()
    if found.kind == "number" and resource.lists and lead & {*_BOUNDS, "least"}:
        return not (slot.side or (slot.counts and lead.isdisjoint(("more", "least"))))
    verb = sheet.worded.clause_at[first].verb
    if "by" in lead and verb is not None and sheet.word(verb) in _RELATIVE:
        return sheet.stems(verb)[0] not in resource.own | slot.words | slot.described
    return False


def _is_wording(sheet: Sheet, found: Found, tokens: list[int]) -> bool:
    """Whether plain words only look like a value, as "shop" does in "shop S12" and "runs" for `running`."""
    slot, resource, word = found.slot, sheet.resource, sheet.word(tokens[0])
    if any(
        sheet.word(at) != sheet.worded.sentence.tokens[at].text or sheet.kind(at) == "quoted" for at in tokens
    ):
        return False
    said, unlabelled = {w for at in tokens for w in sheet.stems(at)}, CONVINCING.isdisjoint(found.evidence)
    if found.kind == "list" and slot.options:
        nouns = {stem(sheet.word(at)) for at in tokens if is_plural(sheet.word(at))}
        if any(
            str(each).lower().endswith("ing") and stem(str(each).lower()) in nouns for each in found.value
        ):
            return True
    if found.kind in ("option", "example") and unlabelled and len(tokens) == 1:
        option, others = str(found.value).lower(), {core(s.words) for s in resource.settable if s is not slot}
        bent = option != word and (found.kind == "example" or (is_plural(word) and option.endswith("ing")))
        if bent or sheet.kind(tokens[0]) == "filler" or (resource.changes and frozenset(said) in others):
            return True
    if found.kind not in (*WORDS, "example"):
        return False
    if (
        len(tokens) > 1
        and not slot.principal
        and set(sheet.stems(tokens[-1])) & sheet.reads.family.keyed - resource.own
    ):
        return True  # "the web image" is no plugin's name
    if word in ASPECTS and len(tokens) == 1 and sheet.word(tokens[0] + 1) == "of":
        return True
    following = name_at(sheet, tokens[-1] + 1) if sheet.kind(tokens[-1] + 1) == "literal" else None
    if following and following.is_id and (following.kind != "number" or wants_id(slot)):
        return True
    return wants_id(slot) and said <= resource.own | resource.described | slot.described


def _is_unasked_search(sheet: Sheet, found: Found, at: int) -> bool:
    """A word that nothing else takes is not thereby a pattern to match, or something to search for."""
    slot, verb = found.slot, sheet.worded.clause_at[at].verb
    patterned = bool(slot.words & _MATCHING) and len(slot.words) > 1
    if patterned and not any(_MATCHING.intersection(stems(sheet.word(n))) for n in sheet.positions):
        return True
    if slot.kind != "query" or not sheet.resource.lists or found.kind not in (*WORDS, "pair", "number"):
        return False
    searching = verb is not None and sheet.word(verb) in ("search", "find", "look", "lookup")
    return not searching and (LABELLED | {"searched"}).isdisjoint(found.evidence)


def is_anothers(sheet: Sheet, slot: Slot, first: int) -> bool:
    """Whether the noun before a value names another thing or field: issue 17 is no comment's id."""
    at, resource = first - 1, sheet.resource
    while sheet.word(at) in _LINKS and first - at < 4:
        at -= 1
    said = set(sheet.stems(at))
    if (
        not said
        or sheet.is_verb(at)
        or at in sheet.spent
        or sheet.worded.clause_at.get(at) is not sheet.worded.clause_at[first]
    ):
        return False
    if any(sheet.word(n) in ARTICLES for n in range(at + 1, first)) and not any(
        sheet.word(n) in ("id", "ids") for n in range(at + 1, first)
    ):
        return False
    key = next((key for key in resource.keys if key.slot is slot), None)
    alike = {other for word in slot.words for other in SAME_FIELD.get(word, ())} - sheet.reads.family.nouns
    own = slot.words | slot.described | alike
    own |= {word for noun in key.nouns for word in noun} if key else set(resource.subject)
    other_words = sheet.reads.family.other_words
    own = own.union(*(other_words.get(word, ()) for word in slot.words))
    # "request" in "pull request 7"
    if not own.isdisjoint(said) or any((word, *said) in resource.pairs for word in own):
        return False
    others = {word for each in resource.keys if each is not key for word in each.heads}
    others |= {
        w for each in resource.settable if len(core(each.words)) == 1 for w in core(each.words)
    } - _NAMING
    if key or wants_id(slot):
        # A tool may have two words for one thing, but not for two things that its paths tell apart.
        others |= {word for word in sheet.reads.family.keyed if word not in resource.own or resource.keys}
        others = others.union(*other_words.values())
    else:
        others |= sheet.reads.family.nouns - resource.own
    return not said.isdisjoint(others)
