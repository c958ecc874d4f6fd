"""An "if" is served by the tool's own flag for it, or by a read just before the call, or not at all."""

from routebus.planning.placement.criteria import INVERSES, Narrowing
from routebus.planning.placement.references import reading
from routebus.planning.placement.sheet import Sheet
from routebus.text.words import stem_set, word_set, words

_WAITING = word_set("when once if after")
_SUCCESS = stem_set("pass succeed success successful green")
_EMPTY = word_set("it its still currently already only")


def place_condition(sheet: Sheet) -> None:
    mentions = [mention for mention in sheet.mentions if mention.role == "condition"]
    tokens = [at for mention in mentions for at in range(mention.lead, mention.last + 1)]
    if tokens and (sheet.word(tokens[-1] + 1), sheet.word(tokens[-1] + 2)) in (("is", "on"), ("is", "off")):
        tokens += [tokens[-1] + 1, tokens[-1] + 2]
    if not tokens or len({sheet.worded.clause_at[at].first for at in tokens}) > 1:
        return
    said = [
        at
        for mention in mentions
        for at in range(mention.first, mention.last + 1)
        if sheet.word(at) not in _EMPTY
    ]
    if _by_flag(
        sheet, said, denied=any(m.negated for m in mentions) or "unless" in map(sheet.word, tokens)
    ) or _by_read(sheet, tokens, said):
        sheet.take(tokens[0], tokens[-1])


def _by_flag(sheet: Sheet, said: list[int], *, denied: bool) -> bool:
    """As `send_when_approved` serves "once it is approved"."""
    for slot in sheet.resource.settable if said and not denied else ():
        own = slot.words | (_SUCCESS if slot.words & _SUCCESS else frozenset())
        waits = slot.type == "boolean" and not _WAITING.isdisjoint(words(slot.name))
        if waits and all(sheet.stems(at) and own.issuperset(sheet.stems(at)) for at in said):
            sheet.put(slot, True, said[0], said[-1])
            return True
    return False


def _by_read(sheet: Sheet, tokens: list[int], said: list[int]) -> bool:
    resource = sheet.resource
    opening = next((sheet.word(at) for at in tokens if sheet.word(at) in ("if", "unless", "provided")), None)
    key = resource.keys[-1] if resource.keys else None
    if not (opening and key) or not (read := sheet.reads.item(resource, key)) or read.lists:
        return False
    nouns = [
        at
        for at in said
        if not key.heads.isdisjoint(sheet.stems(at)) and sheet.word(at - 1) in ("the", "that")
    ]
    if not nouns and {"it", "it's", "its"}.isdisjoint(map(sheet.word, tokens)):
        return False
    before = set(sheet.free), set(sheet.spent)
    narrowing = Narrowing(sheet, read, tokens, (tokens[0] - 1, tokens[0] - 1))
    narrowing.apply()
    tests, lookup = narrowing.select.where, reading(sheet, read)
    left = [at for at in said if at in sheet.free and at not in nouns]
    left += [
        at
        for at in tokens
        if at in sheet.free
        and (sheet.word(at) in ("or", "not", "no", "isn't", "never") or sheet.word(at).endswith("n't"))
    ]
    if left or not (tests and lookup) or (opening == "unless" and len(tests) > 1):
        sheet.free, sheet.spent = before
        return False
    for test in tests:
        test.op, test.expected = INVERSES[test.op] if opening == "unless" else test.op, False
    sheet.condition = lookup.model_copy(update={"where": tests})
    return True
