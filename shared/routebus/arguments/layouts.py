"""Writing a date or time the way a parameter asks for it."""

import re
from datetime import UTC, date, datetime, time

from routebus.arguments.slots import Slot
from routebus.reading.moments import Moment

_FIELD = re.compile(r"yyyy|yy|mm|dd|hh|ss|\.s+|am/pm|z$", re.IGNORECASE)


def moment_for(slot: Slot, moment: Moment, written: str, now: datetime | None) -> str | int | None:
    """None when the words leave out a part that the layout needs, other than the time of day."""
    layout = slot.layout
    if not layout:
        if moment.day and slot.kind != "time":
            timed = moment.clock and slot.kind == "datetime"
            layout = "yyyy-mm-ddThh:mm:ss" if timed else "yyyy-mm-dd"
        else:
            return written if moment.clock else None
    if layout in ("rfc3339", "seconds", "milliseconds") or layout.endswith("Z"):
        return _instant(layout, moment, now, slot.side == "end")
    lower = layout.lower()
    if ("yy" in lower and not moment.day) or ("yy" not in lower and not moment.clock):
        return None
    return _fill(layout, moment.day or date.min, moment.clock or time())


def _instant(layout: str, moment: Moment, now: datetime | None, closes_range: bool) -> str | int | None:
    if not moment.day or moment.other_zone:
        return None
    clock = moment.clock or (time(23, 59, 59) if closes_range else time())
    instant = datetime.combine(moment.day, clock, clock.tzinfo or (now and now.tzinfo) or UTC)
    if layout == "rfc3339":
        return instant.isoformat().replace("+00:00", "Z")
    if not layout.endswith("Z"):
        return int(instant.timestamp()) * (1000 if layout == "milliseconds" else 1)
    if not date.min < moment.day < date.max:
        return None
    instant = instant.astimezone(UTC)
    return _fill(layout, instant.date(), instant.time())


def _fill(layout: str, day: date, clock: time) -> str:
    halves = "am/pm" in layout.lower()
    fields = {
        "yyyy": f"{day.year:04}",
        "yy": f"{day.year % 100:02}",
        "dd": f"{day.day:02}",
        "hh": f"{(clock.hour % 12 or 12) if halves else clock.hour:02}",
        "ss": f"{clock.second:02}",
        "am/pm": "AM" if clock.hour < 12 else "PM",
        "z": "Z",
    }

    def field(match: re.Match[str]) -> str:
        name = match[0].lower()
        if name == "mm":
            return f"{clock.minute if layout[match.start() - 1] == ':' else day.month:02}"
        return fields.get(name) or name.replace("s", "0")

    return _FIELD.sub(field, layout)
