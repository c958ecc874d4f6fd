"""The CSV export: a row for each event, for people. It carries no signatures."""

import csv
import io
import re
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing

from routebus.journal.filters import EVERYTHING, Filter, LogEntry, kind_of, routes_of, status_of
from routebus.journal.reader import AuditReader
from routebus.review.wording import as_json, headline
from routebus_contracts.events import Checked, Planned

COLUMNS = (
    *("at", "position", "kind", "id", "plan_id", "caller", "route", "status", "query", "arguments"),
    *("rule", "error", "seconds", "registry_version", "policy_version", "summary"),
)
MAX_CELL_CHARS = 32_000

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")
# A spreadsheet that is set to split on semicolons starts a new cell at one, even within quotes.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+\-@＝＋－＠])")


def cell(value: object) -> str:
    """Text that no spreadsheet takes for a formula, or for the end of the row."""
    text = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], "" if value is None else str(value))
    return _FORMULA.sub(r"\1'", text)[:MAX_CELL_CHARS]


async def csv_lines(reader: AuditReader, where: Filter = EVERYTHING) -> AsyncGenerator[bytes, None]:
    buffer = io.StringIO()
    writer = csv.writer(buffer)

    def line(values: Iterable[object], encoding: str = "utf-8") -> bytes:
        buffer.seek(0)
        buffer.truncate()
        writer.writerow(map(cell, values))
        return buffer.getvalue().encode(encoding)

    await reader.span(where)  # a log that cannot be read must not give a header
    yield line(COLUMNS, "utf-8-sig")  # without the mark, Excel assumes a legacy code page
    async with aclosing(reader.entries(where)) as entries:
        async for entry in entries:
            row = _row(entry)
            yield line(row.get(name, getattr(entry.event, name, None)) for name in COLUMNS)


def _row(entry: LogEntry) -> dict[str, object]:
    """The columns that are not simply an event's field."""
    event = entry.event
    error, seconds = getattr(event, "error", None), getattr(event, "seconds", None)
    row: dict[str, object] = {
        "at": entry.at.isoformat(timespec="microseconds"),
        "position": entry.position,
        "kind": kind_of(event),
        "route": " ".join(routes_of(event)),
        "status": status_of(event),
        "error": getattr(error, "message", error),
        "seconds": None if seconds is None else f"{seconds:.6f}",
        "summary": headline(event),
    }
    if isinstance(event, Checked):
        row["arguments"] = as_json(event.arguments)
    elif isinstance(event, Planned):
        calls = event.plan.calls if event.plan else []
        row |= {"plan_id": event.id, "query": event.request.query}
        row["arguments"] = " ".join(as_json(call.arguments) for call in calls)
    return row
