"""What a comparison of two specs reports."""

import json
from typing import Any, Literal

from pydantic import Field

from routebus_contracts.base import StrictModel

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
