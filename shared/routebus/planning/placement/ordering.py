"""Which records come first, and how many are wanted: "the oldest", "the 3 with most stars", "how many"."""

from routebus.planning.placement.criteria import Narrowing
from routebus.planning.placement.labels import label_at
from routebus.planning.placement.records import Field, core
from routebus.reading.numbers import NUMBER_WORDS
from routebus.text.lexicon import ENDING, SAME_FIELD
from routebus.text.words import is_plural, stem_set, stems, word_set

_NEWEST = word_set("newest latest recent recently last")
_OLDEST = word_set("oldest earliest")
_MOST = word_set("most highest largest biggest greatest longest")
_FEWEST = word_set("least fewest lowest smallest shortest")
_BEGINNINGS = tuple(
    map(stem_set, ("created", "creation", "published", "start", "sent", "timestamp", "date", "time"))
)
_CHANGES = tuple(map(stem_set, ("updated", "modified", "last modified")))
_SIZES = {
    "largest": "size",
    "biggest": "size",
    "smallest": "size",
    "longest": "duration",
    "shortest": "duration",
}
_SIZE_NAMES = word_set("limit per_page perpage page_size pagesize size count max_results maxresults")
_SORTING = stem_set("sort order")
_DOWN = word_set("desc descending")


def order(narrowing: Narrowing) -> None:
    for at in narrowing.scope:
        if narrowing.is_free(at) and not narrowing.select.order and not _is_own_word(narrowing, at):
            if found := _by_field(narrowing, at) or _by_event(narrowing, at) or _by_age(narrowing, at):
                narrowing.select.order, last = found
                narrowing.sheet.take(at, last)
                _limit(narrowing, at, last)
            elif narrowing.sheet.role(at) == "order":
                _sorted_by(narrowing, at)
            elif narrowing.sheet.word(at) == "top":
                _top(narrowing, at)
    for at in narrowing.scope if narrowing.is_call else ():
        if (
            narrowing.is_free(at)
            and narrowing.sheet.word(at).isdecimal()
            and len(narrowing.sheet.word(at)) < 7
        ):
            _bound(narrowing, at)


def _top(narrowing: Narrowing, at: int) -> None:
    """As in "the top 3 by size"."""
    sheet = narrowing.sheet
    by = next((n for n in narrowing.scope if n > at and sheet.word(n) == "by"), None)
    label = label_at(sheet, narrowing.read, by + 1, any_word=True) if by else None
    if by and label and (label.field.kind in ("number", "list") if label.field else not label.slot):
        narrowing.select.order = _keys(narrowing, label.field.path if label.field else label.text, down=True)
        sheet.take(by, label.last)
        sheet.take(at)
        _limit(narrowing, at, at)


def _bound(narrowing: Narrowing, at: int) -> None:
    """As in "up to 50" and "skipping the first 40", by the tool's own parameters."""
    sheet, before = narrowing.sheet, narrowing.sheet.worded.sentence.lowers[max(at - 3, 0) : at]
    slots = [slot for slot in narrowing.read.settable if slot.type == "integer" and not sheet.is_set(slot)]
    skip = next((n for n, word in enumerate(before) if word in ("skip", "skipping")), None)
    if skip is not None:
        slots, first = (
            [slot for slot in slots if slot.name.lower() in ("offset", "skip")],
            at - len(before) + skip,
        )
    elif before[-2:] in (["up", "to"], ["at", "most"]) and not _is_measured(narrowing, at + 1):
        slots, first = [slot for slot in slots if slot.name.lower() in _SIZE_NAMES], at - 2
    else:
        return
    if slots:
        sheet.put(slots[0], int(sheet.word(at)), at, at)
        sheet.take(first, at)


def _is_measured(narrowing: Narrowing, at: int) -> bool:
    """Whether the number before is that of a field, as in "at most 3 comments"."""
    return (
        not (narrowing.noun and narrowing.noun[0] == at)
        and label_at(narrowing.sheet, narrowing.read, at) is not None
    )


def _is_own_word(narrowing: Narrowing, at: int) -> bool:
    """A route for the latest ones needs no order."""
    return narrowing.is_call and set(stems(narrowing.sheet.word(at))) <= narrowing.read.own


def _keys(narrowing: Narrowing, path: str, *, down: bool, timed: bool = False) -> list[str]:
    """Records that are made in the same second are still numbered in order."""
    number = narrowing.records.called("number", "id") if timed else None
    return [
        "-" * down + each for each in (path, *([number.path] if number and number.kind == "number" else []))
    ]


def _time(narrowing: Narrowing, *choices: frozenset[str]) -> Field | None:
    times = [each for each in narrowing.records.fields if each.kind == "time" and not each.inner]
    if narrowing.records.open:
        # What a list can be filtered by, its records are likely to have.
        times += [Field(slot.name, slot.words - stem_set("last"), "time") for slot in narrowing.read.settable]
    return next((each for words in choices for each in times if core(each.words) == core(words)), None)


def _by_event(narrowing: Narrowing, at: int) -> tuple[list[str], int] | None:
    """ "ends last", "started first"."""
    sheet = narrowing.sheet
    way = sheet.word(at + 1)
    if not (
        narrowing.noun
        and at > narrowing.noun[1]
        and way in ("last", "latest", "first", "soonest", "earliest")
    ):
        return None
    found = _time(narrowing, frozenset(sheet.stems(at))) if at + 1 not in sheet.worded.value_at else None
    return (
        (_keys(narrowing, found.path, down=way in ("last", "latest"), timed=True), at + 1) if found else None
    )


def _by_age(narrowing: Narrowing, at: int) -> tuple[list[str], int] | None:
    sheet = narrowing.sheet
    graded = sheet.word(at) in ("most", "least") and sheet.word(at + 1) in ("recent", "recently")
    word, last = sheet.word(at + graded), at + graded
    if word not in _NEWEST | _OLDEST or at in sheet.worded.value_at:
        return None
    if narrowing.noun is None or (at > narrowing.noun[1] and sheet.word(last + 1) != "first" and not graded):
        return None
    down = (word in _NEWEST) != (sheet.word(at) == "least")
    if sheet.word(last + 1).endswith("ed") and word in ("recently", "last"):
        said = frozenset(sheet.stems(last := last + 1))
        others = (frozenset((other,)) for each in said for other in SAME_FIELD.get(each, ()))
        found = _time(narrowing, said, *others, *(_CHANGES if said in _CHANGES else ()))
    else:
        found = _time(narrowing, *_BEGINNINGS, *_CHANGES)
    sheet.widen(narrowing.read, narrowing.is_call and found is not None and core(found.words) <= ENDING)
    last += sheet.word(last + 1) == "first"
    if not found:
        return None
    keys = _keys(narrowing, found.path, down=down, timed=True)
    if core(found.words) == stem_set("start"):
        # What has not begun has no such time, so its other times must decide.
        times = (f for f in narrowing.records.fields if f.kind == "time" and not f.inner and f is not found)
        keys[1:1] = ["-" * down + each.path for each in times][:2]
    return keys, last


def _by_field(narrowing: Narrowing, at: int) -> tuple[list[str], int] | None:
    sheet, word = narrowing.sheet, narrowing.sheet.word(at)
    if (
        word not in _MOST | _FEWEST
        or sheet.word(at - 1) == "at"
        or sheet.word(at + 1) in ("recent", "recently")
    ):
        return None
    start = at + 1 + 2 * (sheet.worded.sentence.lowers[at + 1 : at + 3] == ["number", "of"])
    is_noun = narrowing.noun is not None and narrowing.noun[0] <= start <= narrowing.noun[1]
    label = (
        None
        if is_noun
        else label_at(sheet, narrowing.read, start, any_word=is_plural(sheet.word(start) or "?"))
    )
    if label and label.field:
        counts = (
            f
            for f in narrowing.records.fields
            if f.kind == "number" and core(f.words) == core(label.field.words)
        )
        found = next(counts, label.field)
        return (
            (_keys(narrowing, found.path, down=word in _MOST), label.last)
            if found.kind in ("number", "list")
            else None
        )
    if label and not label.slot and narrowing.records.open:
        return _keys(narrowing, label.text, down=word in _MOST), label.last
    measure = _SIZES.get(word, "?")
    numbers = (each for each in narrowing.records.fields if each.kind == "number" and not each.inner)
    size = narrowing.records.called(measure) or next(
        (f for f in numbers if f.path.lower().endswith(measure)), None
    )
    return (_keys(narrowing, size.path, down=word in _MOST), at) if size else None


def _by_the_tool(narrowing: Narrowing, at: int) -> bool:
    """Where its own parameter has just that order, and no direction is asked for."""
    sheet = narrowing.sheet
    mention = sheet.worded.mention_at.get(at)
    if not mention or any(sheet.word(n) in _DOWN | {"asc", "ascending"} for n in narrowing.scope):
        return False
    said = tuple(word for n in range(at, mention.last + 1) for word in sheet.stems(n))
    for slot in (
        each for each in narrowing.read.settable if each.words & _SORTING and not sheet.is_set(each)
    ):
        if (option := next((o for o in slot.options if stems(str(o)) == said), None)) is not None:
            sheet.put(slot, [option] if slot.many else option, at, mention.last)
            sheet.take(at - 2, at)
            return True
    return False


def _sorted_by(narrowing: Narrowing, at: int) -> None:
    sheet = narrowing.sheet
    if sheet.word(at - 1) == "by" and narrowing.is_call and _by_the_tool(narrowing, at):
        return
    label = label_at(sheet, narrowing.read, at, any_word=True) if sheet.word(at - 1) == "by" else None
    if label and (label.field or (narrowing.records.open and not label.slot)):
        ways = [
            n for n in range(label.last + 1, label.last + 5) if sheet.word(n) in _DOWN | {"asc", "ascending"}
        ]
        down = any(sheet.word(n) in _DOWN for n in ways)
        narrowing.select.order = _keys(narrowing, label.field.path if label.field else label.text, down=down)
        sheet.take(at - 2, label.last)
        for n in ways:
            sheet.take(n, n + (sheet.word(n + 1) == "order"))


def _limit(narrowing: Narrowing, first: int, last: int) -> None:
    sheet, noun = narrowing.sheet, narrowing.noun
    near = [
        first - 1,
        last + 1,
        *([sheet.worded.mention_at[noun[0]].first + n for n in (0, 1)] if noun else []),
    ]
    for at in filter(narrowing.is_free, near):
        word = sheet.word(at)
        if (
            size := int(word)
            if word.isascii() and word.isdigit() and len(word) < 7
            else NUMBER_WORDS.get(word)
        ):
            narrowing.select.limit = size
            sheet.take(at - (sheet.word(at - 1) == "top"), at)
            return
    if noun and not any(is_plural(sheet.word(at)) for at in noun if sheet.kind(at) == "word"):
        narrowing.select.limit = 1
