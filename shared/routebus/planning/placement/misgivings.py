"""Small words that placing passes over, and values that it takes too literally."""

from collections.abc import Iterator

from routebus.planning.placement.sheet import Sheet
from routebus.reading.mentions import DENIALS
from routebus.text.actions import Action
from routebus.text.words import stem, stem_set, word_set
from routebus_contracts.plans import UnplacedKind

Misgiving = tuple[int, int, UnplacedKind]

_DEFERRING = word_set("later soon eventually sometime wait nevermind")
_NOTHING_MORE = word_set("yet now though just do it that this mind really actually please")
_STEPS = word_set("more fewer less extra additional")
_KEEPING = word_set("keep keeping preserve preserving retain retaining")
_WITHIN = word_set("end bottom top beginning")
_BLANKS = word_set("nothing empty blank null none")
_TARGETS = stem_set("base target destination")


def misgivings(sheet: Sheet) -> Iterator[Misgiving]:
    if sheet.resource.changes:
        start = min((at for _, at in sheet.orders), default=0)
        for at in sheet.positions:
            if at > start and at in sheet.free and (kind := _second_thought(sheet, at)):
                yield at, at, kind
        yield from _second_object(sheet)
    yield from _misread(sheet)
    yield from _pointed_at(sheet)


def _second_thought(sheet: Sheet, at: int) -> UnplacedKind | None:
    """A word that takes an order back, puts it off or narrows it: "not yet", "later", "only"."""
    word, resource = sheet.word(at), sheet.resource
    if word in _DEFERRING:
        return "condition"
    if word in DENIALS and _takes_back(sheet, at):
        return "negation"
    if word in _STEPS and at - 1 in sheet.spent and sheet.word(at - 1).isdecimal():
        return None if resource.action is Action.OTHER else "value"  # a step is not the value itself
    loses = resource.action is Action.DELETE or stem("overwrite") in resource.described
    if (
        loses
        and (word in _KEEPING or word in _WITHIN)
        and sheet.spent.isdisjoint((at + 1, at + 2)[: 1 + (word in _KEEPING)])
    ):
        return "condition"
    narrows = word == "only" or (word == "just" and at + 1 in sheet.spent)
    if narrows and sheet.word(at + 1) not in ("if", "when") and sheet.role(at) != "aside" and _adds(sheet):
        return "filter"
    return None


def _takes_back(sheet: Sheet, at: int) -> bool:
    """A denial of nothing in particular denies the order itself."""
    clause = sheet.worded.clause_at[at]
    if {sheet.word(n) for n in range(at + 1, clause.last + 1) if sheet.kind(n) != "mark"} <= _NOTHING_MORE:
        return True
    if clause.negated and clause.verb is not None:
        return False
    return at not in sheet.worded.mention_at or sheet.word(at + 1) in (",", ".", "mind")


def _adds(sheet: Sheet) -> bool:
    """Whether the call adds to what is there, which "only" would forbid."""
    if any(lookup.use == "keep" for lookup in sheet.binding.lookups):
        return True
    resource = sheet.resource
    return resource.action is Action.CREATE and bool(resource.keys) and any(s.many for s in sheet.filled)


def _second_object(sheet: Sheet) -> Iterator[Misgiving]:
    """One call deletes one thing, and not "the tag and its release"."""
    for clause, _ in sheet.orders if sheet.resource.action is Action.DELETE else ():
        thing = sheet.object_of(clause)
        other = sheet.worded.mention_at.get(thing.last + 3) if thing else None
        if not (thing and other) or not sheet.spent.isdisjoint(range(other.first, other.last + 1)):
            continue
        if sheet.word(thing.last + 1) == "and" and sheet.word(thing.last + 2) in ("its", "their"):
            yield thing.last + 1, other.last, "thing"


def _misread(sheet: Sheet) -> Iterator[Misgiving]:
    resource = sheet.resource
    for slot, at in sheet.said_at.items():
        mention = sheet.worded.mention_at.get(at)
        if not mention or slot.options or slot.type != "string":
            continue
        alone = mention.first == mention.last and sheet.word(at - 1) == "to"
        if resource.changes and alone and sheet.word(at) in _BLANKS:
            yield at, at, "value"  # to clear a text is not to write the word
        elif sheet.word(mention.lead) == "from" and resource.lists and slot.words & _TARGETS:
            yield mention.lead, mention.last, "filter"
        elif (
            resource.is_own
            and sheet.word(at + 2) == "me"
            and sheet.word(at - 1) in ("is", "does", "did", "has")
        ):
            yield at, at + 2, "thing"  # the caller's own route asks the other way round


def _pointed_at(sheet: Sheet) -> Iterator[Misgiving]:
    """A thing that is named as background is part of the request once "it" refers to it."""
    asides = [mention for mention in sheet.mentions if mention.role == "aside"]
    later = range(asides[0].last, sheet.positions[-1] + 1) if asides else ()
    if not any(
        sheet.word(at) in ("it", "its")
        and sheet.role(at) != "aside"
        and sheet.worded.clause_at[at].mood in ("order", "question")
        for at in later
        if at in sheet.free
    ):
        return
    for at in (mention.last for mention in asides if mention.last > mention.first):
        nouned = not sheet.reads.family.keyed.isdisjoint(sheet.stems(at - 1)[-1:])
        if nouned and at in sheet.free and not sheet.reads.family.nouns.intersection(sheet.stems(at)):
            yield at - 1, at, "thing"
