"""Dates and times of day, absolute or relative to now."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta, timezone
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

from routebus.reading.numbers import NUMBER_WORDS
from routebus.reading.tokens import Sentence, Value
from routebus.text.words import is_plural, word_set

_MONTH_NAMES = "january february march april may june july august september october november december"
MONTHS = {name[:size]: n for n, name in enumerate(_MONTH_NAMES.split(), 1) for size in (3, 9)} | {"sept": 9}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NEAR_DAYS = {
    "day after tomorrow": 2, "day before yesterday": -2,
    "today": 0, "tonight": 0, "tomorrow": 1, "yesterday": -1,
}  # fmt: skip
_SPANS = "minute|hour|day|week|month|year"
_HINTS = {*MONTHS, *_WEEKDAYS, *_NEAR_DAYS} | word_set("ago noon midnight am pm a.m p.m last past")
_HINTS |= {f"{span}{plural}" for span in _SPANS.split("|") for plural in ("", "s")}
_DIGIT_HINT = re.compile(r"[0-9](?::[0-9]|[-/.][0-9]{1,2}[-/.][0-9]|[ap]\.?m)", re.I)

_MONTH = "|".join(sorted(MONTHS, key=len, reverse=True))
_COUNT = r"[0-9]{1,4}|an?|" + "|".join(word for word in NUMBER_WORDS if "-" not in word)
_DAY = r"[0-9]{1,2}(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"""(?<![\w/.:-])(?:
    (?P<iso>[0-9]{{4}}(?P<mark>[-/.])[0-9]{{1,2}}(?P=mark)[0-9]{{1,2}})
    |(?P<local>[0-9]{{1,2}}(?P<mark2>[-/.])[0-9]{{1,2}}(?P=mark2)[0-9]{{4}})
    |(?P<named>(?:[12][0-9]{{3}},?\ )?(?:{_DAY}\ (?:of\ )?(?:this\ )?(?:{_MONTH})
        |(?:{_MONTH})(?:\.\ ?|\ )(?:the\ )?{_DAY})
        (?:(?:,\ ?|\ |\ of\ )[12][0-9]{{3}})?)
    |(?P<near>{"|".join(_NEAR_DAYS).replace(" ", "[ ]")})
    |(?:(?P<which>next|last|this|coming)\ )?(?P<weekday>{"|".join(_WEEKDAYS)})
        (?:\ (?:of\ )?(?P<week>next|last|this)\ week)?
    |(?P<way>in|last|past)\ (?:(?P<count>{_COUNT})\ )?(?P<span>{_SPANS})s?
    |(?P<count2>{_COUNT})\ (?P<span2>{_SPANS})s?\ (?P<way2>ago|from\ now)
    )(?=T[0-9]|(?![\w/-]|[.:]\w))""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_TIME = re.compile(
    r"""(?:(?<![\w/.:+-])|(?<=[0-9]T))(?:
    (?P<hour>[0-9]{1,2})(?:[:.](?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})(?:\.[0-9]{1,9})?)?)?
        (?:\ ?(?P<half>[ap])(?:m|\.m\.?)|\ noon)?
    |(?P<word>noon|midday|midnight))
    (?P<offset>Z|\ ?(?:UTC|GMT)(?![-+])|(?<=:[0-9]{2}:[0-9]{2})[-+][0-9]{2}:?[0-9]{2})?(?![\w/]|[.:]\w)""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_BETWEEN = re.compile(r"T|,? ?(?:(?:[a-z]{1,12} ){0,2}at|on|time|@)? ?")
_ANCHOR = re.compile(r"today(?:'s date)? is (?:[a-z]{3,6}day,? )?(?:the )?$", re.IGNORECASE)
_ZONE_FOLLOWS = re.compile(
    r" \(?(?:[A-Z]{1,3}T\b|UTC|GMT|(?:in )?[A-Z][a-z]{2,20}(?: [A-Z][a-z]{2,20})? time)"
)


class Moment(NamedTuple):
    """With neither part, the date cannot be told: 01/02/2031, or "tomorrow" with no clock."""

    day: date | None = None
    clock: time | None = None
    other_zone: bool = False


def read_moments(sentence: Sentence, now: datetime | None, writes: bool, *, zoned: bool) -> list[Value]:
    """With `zoned`, a parameter takes the zone, so the "UTC" after a time is left for it."""
    text, matches, clocks = _matches(sentence)
    if not (matches or clocks):
        return []
    anchors = [match for match in matches if _ANCHOR.search(text, max(match.start() - 40, 0), match.start())]
    for match in anchors:
        if not match["weekday"] and (day := _resolve(match, now, None, False).day):
            now = datetime.combine(day, now.timetz() if now else time())
    years = _years([match for match in matches if match["named"] and match not in anchors])
    found = []
    for match in matches:
        aside = match in anchors or (match["near"] and text.startswith((" is ", "'s date"), match.end()))
        moment = Moment() if aside else _resolve(match, now, years.get(match), writes)
        mention = sentence.mention_at("aside" if aside else "moment", *match.span(), moment)
        if not (match["iso"] or match["local"] or match["named"]):
            backwards = (match["way"] or "").lower() in ("last", "past")
            mention.traits = ("relative", "since") if backwards else ("relative",)
        found.append(mention)
    return _joined(
        sentence, sorted([*found, *_times(sentence, clocks, zoned)], key=lambda mention: mention.start)
    )


@lru_cache(maxsize=16)
def _matches(sentence: Sentence) -> tuple[str, list[re.Match[str]], list[re.Match[str]]]:
    """The text that is searched, and what has the shape of a date and of a time in it."""
    text = sentence.text[: sentence.ends[-1]]
    if _HINTS.isdisjoint(sentence.lowers) and not _DIGIT_HINT.search(text):
        return text, [], []
    dates = [m for m in _DATE.finditer(text) if _stands_alone(sentence, m) and not _is_a_size(sentence, m)]
    clocks = [m for m in _TIME.finditer(text) if m["half"] or m["word"] or ":" in m[0] or "noon" in m[0]]
    return text, dates, clocks


def _years(named: list[re.Match[str]]) -> dict[re.Match[str], int]:
    """A range gives its year once: "from December 28 to January 3, 2031" starts in 2030."""
    found = {}
    for one, two in pairwise(named):
        (*first, year), (*second, other) = _named_parts(one[0]), _named_parts(two[0])
        if year and not other:
            found[two] = year + (second < first)
        elif other and not year:
            found[one] = other - (second < first)
    return found


def _named_parts(text: str) -> tuple[int, int, int]:
    """The month, the day, and the year or 0."""
    month = next(MONTHS[word] for word in re.findall("[a-z]+", text.lower()) if word in MONTHS)
    day, *year = sorted(map(int, re.findall("[0-9]+", text)))
    return month, day, year[0] if year else 0


def _stands_alone(sentence: Sentence, match: re.Match[str]) -> bool:
    """A date inside a longer quotation belongs to the quotation."""
    mention = sentence.mention_at("moment", *match.span(), None)
    token = sentence.tokens[mention.first]
    return token.kind != "quoted" or len(token.text) - len(match[0]) <= (16 if match["iso"] else 2)


def _is_a_size(sentence: Sentence, match: re.Match[str]) -> bool:
    """The span describes the next word in "in 24 hour format" and "in 1 minute steps"."""
    if (match["way"] or "").lower() != "in" or match[0][-1] in "sS":
        return False
    following = sentence.tokens[sentence.positions(*match.span()).stop]
    one = (match["count"] or "a").lower() in ("1", "one", "a", "an")
    return following.kind == "word" and following.lower != "time" and (not one or is_plural(following.lower))


def _resolve(match: re.Match[str], now: datetime | None, year: int | None, writes: bool) -> Moment:
    try:
        if match["iso"]:
            return Moment(date(*map(int, re.split("[-/.]", match[0]))))
        if match["local"]:
            one, two, year = map(int, re.split("[-/.]", match[0]))
            unclear = one != two and max(one, two) <= 12
            return Moment(None if unclear else date(year, min(one, two), max(one, two)))
        if match["named"]:
            return Moment(_named_day(match[0], now, year, writes))
        return _relative(match, now) if now else Moment()
    except (ValueError, OverflowError):
        return Moment()


def _named_day(text: str, now: datetime | None, year: int | None, writes: bool) -> date | None:
    month, day, own = _named_parts(text)
    year = own or year
    if year or not now:
        return date(year, month, day) if year else None
    today = now.date()
    nearest = min((date(today.year + step, month, day) for step in (0, 1, -1)), key=lambda d: abs(d - today))
    # Booking for a day that has passed may mean next year, or may be a slip.
    return None if writes and nearest < today else nearest


def _relative(match: re.Match[str], now: datetime) -> Moment:
    today = now.date()
    if match["near"]:
        return Moment(today + timedelta(_NEAR_DAYS[match["near"].lower()]))
    if match["weekday"]:
        ahead = _WEEKDAYS.index(match["weekday"].lower()) - today.weekday()
        which = (match["which"] or "").lower()
        if match["week"]:
            ahead += {"next": 7, "last": -7, "this": 0}[match["week"].lower()]
        elif which == "last" or match.string.endswith("since ", 0, match.start()):
            ahead = ahead % 7 - 7
        else:
            ahead = ahead % 7 or (7 if which == "next" else 0)
        return Moment(today + timedelta(ahead))
    count = (match["count"] or match["count2"] or "a").lower()
    span, way = (match["span"] or match["span2"]).lower(), (match["way"] or match["way2"]).lower()
    if way == "in" and not match["count"]:
        return Moment()
    size = int(count) if count.isdigit() else NUMBER_WORDS.get(count, 1)
    then = now + relativedelta(**{f"{span}s": size if way in ("in", "from now") else -size})  # type: ignore[arg-type]
    return Moment(then.date(), then.timetz().replace(microsecond=0) if span in ("minute", "hour") else None)


def _times(sentence: Sentence, clocks: list[re.Match[str]], zoned: bool) -> Iterator[Value]:
    for match in clocks:
        text = match.string
        end = match.start("offset") if zoned and (match["offset"] or "").startswith(" ") else match.end()
        mention = sentence.mention_at("moment", match.start(), end, None)
        token = sentence.tokens[mention.first]
        dated = text[match.start() - 3 : match.start() - 1].isdigit() and len(token.text) < 38
        if (token.kind != "quoted" or dated or len(token.text) == len(match[0]) + 2) and (
            clock := _clock(match)
        ):
            mention.value = Moment(
                None, clock, not clock.tzinfo and bool(_ZONE_FOLLOWS.match(text, match.end()))
            )
            yield mention


def _clock(match: re.Match[str]) -> time | None:
    hour = int(match["hour"] or (0 if match["word"].lower() == "midnight" else 12))
    if match["half"] and hour <= 12:
        hour = hour % 12 + (12 if match["half"] in "pP" else 0)
    offset = (match["offset"] or "").replace(":", "")
    try:
        zone = UTC if offset else None
        if offset[1:].isdigit():
            shift = timedelta(hours=int(offset[1:3]), minutes=int(offset[3:]))
            zone = timezone(-shift if offset[0] == "-" else shift)
        return time(hour, int(match["minute"] or 0), int(match["second"] or 0), tzinfo=zone)
    except ValueError:
        return None


def _joined(sentence: Sentence, mentions: list[Value]) -> list[Value]:
    """Add each day that has a time beside it, as one more mention."""
    found = list(mentions)
    for one, two in pairwise(mentions):
        day, clock = (one.value, two.value) if one.value.day else (two.value, one.value)
        apart = day.day and not day.clock and clock.clock and not clock.day
        if apart and _BETWEEN.fullmatch(sentence.text, one.end, two.start):
            found.append(sentence.mention_at("moment", one.start, two.end, clock._replace(day=day.day)))
            found[-1].traits = ("joined",)
        if apart:
            one.traits += ("part",)
            two.traits += ("part",)
    return found
