"""An event with its place and time, and choosing among events."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from typing import get_args

from routebus.base.errors import InputError
from routebus_contracts.base import Message
from routebus_contracts.events import (
    AnyEvent,
    ApprovalChanged,
    CallEvent,
    Checked,
    FeedbackGiven,
    Finished,
    Planned,
    Refused,
)
from routebus_contracts.executions import ApprovalState, PolicyEffect, Status

STATUSES: tuple[str, ...] = (
    *("routed", "missing_arguments", "unplaced", "no_route", "error", "refused"),
    *get_args(PolicyEffect),
    *get_args(ApprovalState),
    *get_args(Status),
    *("correct", "wrong"),
)
_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}


class LogEntry(Message, kw_only=True):
    """`position` is the record's place in the store. Events that were written together share it."""

    position: int
    at: datetime
    writer: str
    event: AnyEvent


def kind_of(event: AnyEvent) -> str:
    return str(event.__struct_config__.tag)


def routes_of(event: AnyEvent) -> list[str]:
    if isinstance(event, Planned):
        return [call.route for call in event.plan.calls] if event.plan else []
    return [event.route] if isinstance(event, CallEvent | FeedbackGiven) and event.route else []


def status_of(event: AnyEvent) -> str:
    """One word of `STATUSES`; empty for events that are not about a request's fate."""
    match event:
        case Planned(plan=plan):
            if plan is None:
                return "error"
            if not plan.calls:
                return "no_route"
            return "routed" if plan.executable else "unplaced" if plan.unplaced else "missing_arguments"
        case Refused():
            return "refused"
        case Checked():
            return event.effect
        case ApprovalChanged():
            return event.state
        case Finished():
            return event.status
        case FeedbackGiven():
            return "correct" if event.correct else "wrong"
    return ""


def _decider(event: AnyEvent) -> str | None:
    if isinstance(event, ApprovalChanged):
        return event.by
    return event.settled_by if isinstance(event, Finished) else None


@dataclass(frozen=True)
class Filter:
    """Events from `since` and before `until`. `caller` and `route` are patterns, as in policy rules.

    `approver` is whoever decided an approval or settled a call.
    """

    since: datetime | None = None
    until: datetime | None = None
    caller: str | None = None
    route: str | None = None
    status: str | None = None
    approver: str | None = None

    def matches(self, entry: LogEntry) -> bool:
        event = entry.event
        return (
            (self.since is None or entry.at >= self.since)
            and (self.until is None or entry.at < self.until)
            and (self.caller is None or event.caller == self.caller or fnmatchcase(event.caller, self.caller))
            and (self.approver is None or _decider(event) == self.approver)
            and (self.status is None or status_of(event) == self.status)
            and (self.route is None or any(fnmatchcase(route, self.route) for route in routes_of(event)))
        )


EVERYTHING = Filter()


def parse_filter(
    since: str | None = None,
    until: str | None = None,
    caller: str | None = None,
    route: str | None = None,
    status: str | None = None,
) -> Filter:
    """A filter from what someone typed. A time is ISO 8601 (UTC unless it says otherwise) or an age."""
    if status is not None and status not in STATUSES:
        raise InputError(f"there is no status {status[:40]!r}; choose from {', '.join(STATUSES)}")
    where = Filter(_moment(since), _moment(until), caller, route, status)
    if where.since and where.until and where.since >= where.until:
        raise InputError("since must be earlier than until")
    return where


def _moment(text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        if age := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", text.strip()):
            return datetime.now(UTC) - timedelta(seconds=float(age[1]) * _SECONDS[age[2]])
        moment = datetime.fromisoformat(text.strip())
    except (ValueError, OverflowError):
        raise InputError(
            f"{text[:40]!r} is not a time; write 2026-03-01, 2026-03-01T14:30Z, or an age such as 15m or 7d"
        ) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
