"""A bound on when something happened to a record: "closed since Monday", "created before 2031-01-05"."""

from datetime import datetime, time

from routebus.planning.placement.records import core
from routebus.planning.placement.resources import Resource
from routebus.planning.placement.sheet import Sheet
from routebus.reading.moments import read_moments
from routebus.text.lexicon import SAME_FIELD
from routebus.text.words import stems
from routebus_contracts.selections import Operator, Where

_BOUNDS: dict[str, Operator] = {
    "since": "at_least", "after": "above", "before": "below", "until": "at_most", "by": "at_most", "on": "is",
}  # fmt: skip


def bound_at(sheet: Sheet, read: Resource, at: int) -> tuple[Where, int] | None:
    """The test that the participle at `at` begins, and its last token.

    One for which the tool has a parameter is left for the reader of stated values.
    """
    said = frozenset(stems(sheet.word(at)))
    said = frozenset(stems("created")) if sheet.word(at) in ("opened", "filed", "added", "made") else said
    alike = said.union(*(SAME_FIELD.get(word, ()) for word in said))
    fields = [f for f in read.records.fields if f.kind == "time" and core(f.words) <= alike]
    timed = [slot for slot in read.settable if slot.kind in ("date", "datetime")]
    if not fields or (read is sheet.resource and any(said & (slot.words | slot.described) for slot in timed)):
        return None
    moments = read_moments(sheet.worded.sentence, sheet.now, False, zoned=False)
    near = [m for m in moments if m.kind == "moment" and at < m.first <= at + 3 and m.value.day]
    if not near or sheet.denial(at):
        return None
    found = max(near, key=lambda moment: (-moment.first, moment.last))
    between = [
        sheet.word(n) for n in range(at + 1, found.first) if sheet.word(n) not in ("the", "in", "within")
    ]
    op = _BOUNDS.get(between[0]) if len(between) == 1 else None
    if not between:
        op = "at_least" if "since" in found.traits else "is"
    if op is None:
        return None
    day, clock = found.value.day, found.value.clock
    zone = (clock and clock.tzinfo) or (sheet.now and sheet.now.tzinfo) or None
    value = datetime.combine(day, clock or time(), zone).isoformat() if clock else day.isoformat()
    sheet.widen(read, read is sheet.resource and said != frozenset(stems("created")))
    return Where(field=fields[0].path, op=op, value=value), found.last
