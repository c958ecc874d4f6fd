"""An event with its place and time, and choosing among events."""

from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase
from typing import get_args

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
    *("routed", "missing_arguments", "no_route", "error", "refused"),
    *get_args(PolicyEffect),
    *get_args(ApprovalState),
    *get_args(Status),
    *("correct", "wrong"),
)


class Entry(Message, kw_only=True):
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
            return "no_route" if not plan.calls else "routed" if plan.executable else "missing_arguments"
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


@dataclass(frozen=True)
class Filter:
    """Events from `since` and before `until`. `route` is a pattern, as in policy rules."""

    since: datetime | None = None
    until: datetime | None = None
    caller: str | None = None
    route: str | None = None
    status: str | None = None

    def matches(self, entry: Entry) -> bool:
        event = entry.event
        return (
            (self.since is None or entry.at >= self.since)
            and (self.until is None or entry.at < self.until)
            and (self.caller is None or event.caller == self.caller)
            and (self.status is None or status_of(event) == self.status)
            and (self.route is None or any(fnmatchcase(route, self.route) for route in routes_of(event)))
        )


EVERYTHING = Filter()
