"""A bound on when something happened to a record: "closed since Monday", "created before 2031-01-05"."""

import re
from contextlib import suppress
from datetime import date, datetime

from dateutil.relativedelta import MO, relativedelta

from routebus.planning.placement.records import core
from routebus.planning.placement.resources import Resource
from routebus.planning.placement.sheet import Sheet
from routebus.reading.moments import MONTHS, read_moments
from routebus.text.lexicon import ENDING, SAME_FIELD
from routebus.text.words import stem_set
from routebus_contracts.selections import Operator, Where

_BOUNDS: dict[str, Operator] = {
    "since": "at_least", "after": "above", "before": "below", "until": "at_most", "by": "at_most", "on": "is",
}  # fmt: skip
_STEPS = {
    "hour": relativedelta(hours=1), "day": relativedelta(days=1), "week": relativedelta(weeks=1),
    "month": relativedelta(months=1), "year": relativedelta(years=1),
}  # fmt: skip
_STARTS = {
    "week": relativedelta(weekday=MO(-1)),
    "month": relativedelta(day=1),
    "year": relativedelta(month=1, day=1),
}
_YEAR = re.compile(r"(?:19|20)[0-9]{2}")


def bound_at(sheet: Sheet, read: Resource, at: int) -> tuple[list[Where], int] | None:
    """The tests that the participle at `at` begins, and its last token.

    A bound for which the tool has a parameter is left for the reader of stated values.
    """
    word = sheet.word(at)
    said = stem_set("created" if word in ("opened", "filed", "added", "made", "older", "newer") else word)
    alike = said.union(*(SAME_FIELD.get(each, ()) for each in said))
    fields = [f for f in read.records.fields if f.kind == "time" and core(f.words) <= alike]
    if not fields or sheet.denial(at):
        return None
    if period := _period(sheet, at):
        sheet.widen(read, read is sheet.resource and said <= ENDING)
        start, end, last = period
        return [
            Where(field=fields[0].path, op="at_least", value=start.isoformat()),
            Where(field=fields[0].path, op="below", value=end.isoformat()),
        ], last
    if not (found := _age(sheet, at) or _moment(sheet, at)):
        return None
    op, value, last = found
    timed = (slot.words | slot.described for slot in read.settable if slot.kind in ("date", "datetime"))
    if (
        read is sheet.resource
        and op != "is"
        and word not in ("older", "newer")
        and any(said & each for each in timed)
    ):
        return None
    sheet.widen(read, read is sheet.resource and said <= ENDING)
    return [Where(field=fields[0].path, op=op, value=value)], last


def _period(sheet: Sheet, at: int) -> tuple[date, date, int] | None:
    """The first day of "last month" or "in March 2031", and the day after it. "The last month" is 30 days."""
    one, two, three = sheet.worded.sentence.lowers[at + 1 : at + 4]
    if one == "in" and _YEAR.fullmatch(two):
        return date(int(two), 1, 1), date(int(two) + 1, 1, 1), at + 2
    if one == "in" and two in MONTHS and _YEAR.fullmatch(three):
        start = date(int(three), MONTHS[two], 1)
        return start, start + _STEPS["month"], at + 3
    if not sheet.now:
        return None
    today = sheet.now.date()
    if one == "in" and two in MONTHS and not three[:1].isdecimal():
        start = date(today.year - (MONTHS[two] > today.month), MONTHS[two], 1)
        return start, start + _STEPS["month"], at + 2
    if one not in ("this", "last") or two not in _STARTS:
        return None
    start = today + _STARTS[two] - (one == "last") * _STEPS[two]
    return start, start + _STEPS[two], at + 2


def _age(sheet: Sheet, at: int) -> tuple[Operator, str, int] | None:
    """As in "older than 30 days"."""
    way, than, amount, unit = sheet.worded.sentence.lowers[at : at + 4]
    step = _STEPS.get(unit.removesuffix("s"))
    if not (
        way in ("older", "newer")
        and than == "than"
        and amount.isdecimal()
        and len(amount) < 5
        and step
        and sheet.now
    ):
        return None
    with suppress(OverflowError, ValueError):
        return (
            "below" if way == "older" else "above",
            (sheet.now - int(amount) * step).isoformat(timespec="seconds"),
            at + 3,
        )
    return None


def _moment(sheet: Sheet, at: int) -> tuple[Operator, str, int] | None:
    moments = read_moments(sheet.worded.sentence, sheet.now, False, zoned=False)
    near = [m for m in moments if m.kind == "moment" and at < m.first <= at + 3 and m.value.day]
    if not near:
        return None
    found = max(near, key=lambda moment: (-moment.first, moment.last))
    between = [
        w for w in sheet.worded.sentence.lowers[at + 1 : found.first] if w not in ("the", "in", "within")
    ]
    unworded: Operator = "at_least" if "since" in found.traits else "is"
    op = _BOUNDS.get(" ".join(between)) if between else unworded
    day, clock = found.value.day, found.value.clock
    zone = (clock and clock.tzinfo) or (sheet.now and sheet.now.tzinfo) or None
    value = datetime.combine(day, clock, zone).isoformat() if clock else day.isoformat()
    return (op, value, found.last) if op else None
