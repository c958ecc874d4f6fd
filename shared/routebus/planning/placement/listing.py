"""What a request wants of a list as a whole: its noun, a count, every page, and the records that it hides."""

from routebus.planning.placement.criteria import Narrowing
from routebus.planning.placement.records import core
from routebus.planning.placement.sheet import Sheet
from routebus.reading.clauses import counting
from routebus.text.lexicon import KIND_FIELDS, RELATED
from routebus.text.words import is_plural, stem, stem_set, stems, words
from routebus_contracts.plans import ArgumentSource

_PAGING = stem_set("cursor page offset token")
_PERSONS = stem_set("person people user member account")


def list_narrowing(sheet: Sheet) -> Narrowing:
    resource = sheet.resource
    found = list(sheet.find([resource.subject])) if resource.subject else []
    found = found or [(at, at) for at in _heads(sheet) if not resource.own.isdisjoint(sheet.stems(at)[-1:])]
    if not found:
        found = [(at, at) for at in _heads(sheet) if _is_other_word(sheet, at)][:1]
        for at, _ in found:
            sheet.take(at, spent=False)
            sheet.synonym = True
    noun = next((each for each in found if sheet.role(each[1]) == "thing"), found[0] if found else None)
    while (
        noun
        and noun[1] + 1 in sheet.free
        and (*sheet.stems(noun[1])[-1:], *sheet.stems(noun[1] + 1)[:1]) in resource.pairs
    ):
        noun = noun[0], noun[1] + 1
    scope = [at for at in sheet.positions if sheet.role(at) not in ("aside", "condition")]
    return Narrowing(sheet, resource, scope, noun)


def _heads(sheet: Sheet) -> list[int]:
    return [m.last for m in sheet.mentions if m.last in sheet.free and m.role == "thing"]


def _is_other_word(sheet: Sheet, at: int) -> bool:
    """As "runs" is for executions, unless the tool has such things too."""
    said, subject = stem(sheet.word(at)), set(sheet.resource.subject[-1:])
    several = is_plural(sheet.word(at)) or sheet.word(at) == "people"
    same = not subject.isdisjoint(RELATED.get(said, ())) or (said in _PERSONS and bool(subject & _PERSONS))
    return several and same and said not in sheet.reads.family.keyed


def count(sheet: Sheet, narrowing: Narrowing | None) -> None:
    """By counting a list of the very things, or by a field that holds their number."""
    resource = sheet.resource
    for clause in (each for each in sheet.clauses if "count" in each.asks):
        tokens = counting(sheet.worded.sentence, clause.first, clause.last)
        run = _counted(sheet, tokens)
        if narrowing and narrowing.noun:
            if narrowing.noun[0] in run or not run:
                sheet.select.count = True
                sheet.take(tokens[0], tokens[-1])
        elif not resource.lists:
            said, fields = {word for at in run for word in sheet.stems(at)}, resource.records.fields
            declared = any(each.kind == "number" and core(each.words) == said for each in fields)
            held = [each for each in fields if each.kind == "list" and core(each.words) == said]
            if held and not declared:
                sheet.answers = sheet.select.count = True
                sheet.counted = held[0].path
                for at in (*tokens, *run):
                    sheet.take(at)
            elif declared or (not fields and said.isdisjoint(resource.subject[-1:])):
                sheet.answers = True
                for at in (*tokens, *(run if declared else ())):
                    sheet.take(at, spent=False)


def _counted(sheet: Sheet, tokens: list[int]) -> list[int]:
    """The phrase after "how many", or the one that ends in "count"."""
    mention_at, following = sheet.worded.mention_at, tokens[-1] + 1
    leads = sheet.word(following) not in ("of", "for", "in") or sheet.word(tokens[0] - 1) in ("a", "the", "")
    counted = (mention_at.get(following) if leads else None) or mention_at.get(tokens[0])
    return [at for at in range(counted.first, counted.last + 1) if at not in tokens] if counted else []


def whole_list(sheet: Sheet, narrowing: Narrowing) -> None:
    resource, select = sheet.resource, sheet.select
    every = any(sheet.word(at) in ("all", "every") and sheet.role(at) != "aside" for at in sheet.positions)
    unsaid = dict(sheet.defaults)
    if every or select.where or select.count:
        unsaid |= {slot: value for slot, value in resource.unhiding.items() if value is True}
    noun = sheet.stems(narrowing.noun[0]) if narrowing.noun else None
    # A list that can hold other things too is asked for the kind that was named.
    for slot in (
        each
        for each in resource.settable
        if len(each.options) > 1 and each.words <= KIND_FIELDS and not each.deep
    ):
        if (option := next((o for o in slot.options if stems(str(o)) == noun), None)) is not None:
            unsaid[slot] = [option] if slot.many else option
    for slot, value in unsaid.items():
        if not sheet.is_set(slot):
            sheet.set(slot, value, ArgumentSource(origin="request"))
    paged = any(slot.counts or slot.words & _PAGING for slot in sheet.filled)
    _limit_after_testing(sheet)
    selects = bool(select.where or select.order or select.count)
    sheet.all = every and not (paged or selects)
    sheet.doubt += 0.25 * bool(select.where) + 1.0 * sheet.synonym
    if narrowing.noun and (
        _is_other_form(sheet, narrowing.noun[1]) or (not selects and _wants_one(sheet, narrowing.noun[1]))
    ):
        sheet.doubt += 2.0


def _limit_after_testing(sheet: Sheet) -> None:
    """The tool would cut the list before it is tested."""
    select, binding = sheet.select, sheet.binding
    sizes = [
        s.name
        for s in sheet.filled
        if s.counts and not s.parents and s.name in binding.values.keys() - sheet.given
    ]
    if sizes and (select.where or select.order) and not select.limit:
        select.limit = max(binding.values.pop(min(sizes)), 1)
        del binding.sources[min(sizes)]


def _is_other_form(sheet: Sheet, noun: int) -> bool:
    """The stemmer makes one word of "followers" and "following"."""
    own, word = (
        words(" ".join((sheet.resource.route.endpoint.name, *sheet.resource.segments[-1:]))),
        sheet.word(noun),
    )
    return word.endswith("ers") and word not in own and f"{word[:-3]}ing" in own


def _wants_one(sheet: Sheet, noun: int) -> bool:
    """As "the time" is no list of times."""
    own = words(sheet.resource.raw[-1] if sheet.resource.raw else sheet.resource.route.endpoint.name)
    listing = any("list" in clause.asks for clause in sheet.clauses)
    return not listing and sheet.word(noun - 1) == "the" and f"{sheet.word(noun)}s" in own
