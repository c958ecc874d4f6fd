"""A long result in parts that fit a model's context. A list is cut between its items."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from routebus.catalog.records import Path, with_value
from routebus.integrations.reports import as_text
from routebus_contracts.base import Json

_MAX_DEPTH = 3


def part_of(report: Json, offset: int, room: int) -> Json:
    """`offset` counts items, or characters where there is no list whose items each fit."""
    if "data" not in report or (len(text := as_text(report["data"])) <= room and not offset):
        return report
    path, items = max(_lists(report["data"], ()), key=lambda found: len(as_text(found[1])), default=((), []))
    sizes = [len(as_text(item)) + 1 for item in items]
    left = room - (len(text) - sum(sizes))
    if items and max(sizes) <= left:
        end = offset + bisect_right(list(accumulate(sizes[offset:])), left)
        part = report | {"data": with_value(report["data"], path, items[offset:end])}
        if end >= len(items):
            return part
        advice = f"These are items {offset + 1} to {end} of {len(items)} fetched."
    else:
        end, advice = offset + room, "This is part of the JSON."
        part = {key: value for key, value in report.items() if key != "data"}
        part |= {"data_part": text[offset:end], "data_chars": len(text)}
        if end >= len(text):
            return part
    # The tool's cursor leads past all that was fetched, so it waits for the last part.
    page = {"more": True} | {key: value for key, value in report.get("page", {}).items() if key == "total"}
    advice += " get_result with next_offset gives more; `fields` makes a read smaller."
    return part | {"next_offset": end, "next": advice} | ({"page": page} if items else {})


def _lists(value: Any, path: Path) -> Iterator[tuple[Path, list[Any]]]:
    if isinstance(value, list):
        yield path, value
    elif isinstance(value, dict) and len(path) < _MAX_DEPTH:
        for key, member in value.items():
            yield from _lists(member, (*path, key))
