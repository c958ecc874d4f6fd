"""What a comparison reports, and where two JSON Schemas differ."""

import json
from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from routebus_contracts.base import Json
from routebus_contracts.strict import StrictModel

Severity = Literal["info", "compatible", "breaking", "security"]
SEVERITIES: tuple[Severity, ...] = ("info", "compatible", "breaking", "security")
REWORDED = "description_changed"

_VALUE_LENGTH = 300


class SchemaChange(StrictModel):
    """One semantic difference between two trusted schema snapshots."""

    path: str
    kind: str
    severity: Severity
    old: Any = None
    new: Any = None
    message: str = ""


class SchemaDiffReport(StrictModel):
    """Why two fingerprints differ. No report lets an old plan run against a new schema."""

    compatibility: Literal["identical", "compatible", "breaking", "security_review"]
    old_fingerprint: str
    new_fingerprint: str
    changes: list[SchemaChange] = Field(default_factory=list)

    @property
    def changed(self) -> bool:
        return bool(self.changes)


def canonical(value: Any) -> str:
    """Text that differs exactly when a fingerprint would. To Python, `1`, `1.0` and `True` are equal."""
    return json.dumps(value, sort_keys=True, ensure_ascii=False, default=str)


def shown(value: Any, length: int = 60) -> str:
    text = canonical(value)
    return text if len(text) <= length else f"{text[: length - 1]}…"


def some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def change(
    path: str, kind: str, severity: Severity, old: Any = None, new: Any = None, message: str = ""
) -> SchemaChange:
    """Long values are cut short, except where a person must read all of one to accept it."""
    message = message or f"{shown(old)} became {shown(new)}"
    if kind != REWORDED and severity != "security":
        old, new = (v if len(canonical(v)) <= _VALUE_LENGTH else shown(v, _VALUE_LENGTH) for v in (old, new))
    return SchemaChange(path=path, kind=kind, severity=severity, old=old, new=new, message=message)


_LISTED = 5
_ABSENT: Any = object()
_HOLD_NAMES = ("properties", "patternProperties", "dependentSchemas", "dependentRequired", "$defs")
_HOLD_VALUES = ("const", "default", "enum")
_WORDING = ("description", "title")

_Difference = tuple[tuple[str, ...], Any, Any]


def schema_changes(path: str, old: Json, new: Json, *, returned: bool = False) -> list[SchemaChange]:
    """Wording, new properties and widening at the top level break nothing. `returned`: no request uses it."""
    found: dict[tuple[str, str], list[SchemaChange]] = {}
    for difference in _differences((), old, new):
        item = _classified(path, *difference, returned)
        found.setdefault((item.kind, item.severity), []).append(item)
    return [item for alike in found.values() for item in _shortened(path, alike)]


def _differences(at: tuple[str, ...], old: Any, new: Any) -> Iterator[_Difference]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences((*at, str(key)), old.get(key, _ABSENT), new.get(key, _ABSENT))
    elif _are_parallel(old, new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _differences((*at, str(index)), *pair)
    elif old is _ABSENT or new is _ABSENT or canonical(old) != canonical(new):
        yield at, old, new


def _are_parallel(old: Any, new: Any) -> bool:
    lists = isinstance(old, list) and isinstance(new, list) and len(old) == len(new)
    return lists and all(isinstance(item, dict) for item in (*old, *new))


def _classified(path: str, at: tuple[str, ...], old: Any, new: Any, returned: bool) -> SchemaChange:
    where = ".".join((path, *at))
    before, after = (None if value is _ABSENT else value for value in (old, new))
    keyword = _last_keyword(at)
    if keyword in _WORDING and all(isinstance(value, str | None) for value in (before, after)):
        return change(where, REWORDED, "info", before, after, "reworded")
    if {"not", "if"}.isdisjoint(at):
        if keyword == "properties" and old is _ABSENT:
            return change(where, "property_added", "compatible", before, after, _told(old, new))
        if returned and keyword == "required" and _members(before or []) < _members(after or []):
            return change(where, "schema_narrowed", "compatible", before, after, _told(old, new))
    if len(at) == 1 and _is_widened(at[0], before, after):
        return change(where, "schema_widened", "compatible", before, after, _told(old, new))
    return change(where, "schema_changed", "breaking", before, after, _told(old, new))


def _last_keyword(at: tuple[str, ...]) -> str:
    """The keyword that `at` ends in or just below. A property may have the name of a keyword."""
    steps = iter(at)
    for keyword in steps:
        if keyword in _HOLD_NAMES:
            next(steps, None)
        elif keyword in _HOLD_VALUES:
            break
    return keyword


def _members(values: Any) -> set[str]:
    return set(map(canonical, values if isinstance(values, list) else [values]))


def _is_widened(keyword: str, old: Any, new: Any) -> bool:
    if keyword == "required":
        return _members(new or []) <= _members(old or [])
    if keyword == "enum":
        return isinstance(old, list) and isinstance(new, list) and _members(old) <= _members(new)
    widened = {name.replace('"integer"', '"number"') for name in _members(old)}
    return keyword == "type" and _members(new) in (widened, _members(old))


def _told(old: Any, new: Any) -> str:
    if old is _ABSENT or new is _ABSENT:
        return f"added: {shown(new)}" if old is _ABSENT else "removed"
    if not (isinstance(old, list) and isinstance(new, list)):
        return ""
    moves = {"gained": _members(new) - _members(old), "lost": _members(old) - _members(new)}
    told = [f"{verb} {some([item[:60] for item in sorted(items)])}" for verb, items in moves.items() if items]
    return "; ".join(told) or "reordered"


def _shortened(path: str, alike: list[SchemaChange]) -> list[SchemaChange]:
    if len(alike) <= _LISTED:
        return alike
    places = [item.path.removeprefix(f"{path}.") for item in alike]
    old, new = ({p: getattr(c, side) for p, c in zip(places, alike, strict=True)} for side in ("old", "new"))
    return [change(path, alike[0].kind, alike[0].severity, old, new, f"{len(alike)} places: {some(places)}")]
