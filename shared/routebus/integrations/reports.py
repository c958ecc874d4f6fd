"""Outcomes as a model reads them: what happened, and in `next` what to do about it."""

import re
from collections.abc import Awaitable

from routebus.base.errors import BusyError, DeadlineError, InProgressError, InputError, RoutebusError
from routebus_contracts.base import Json
from routebus_contracts.executions import Execution
from routebus_contracts.jsontext import to_json

_BY_STATUS = {
    "failed": "The tool answered with an error. Read it before trying again.",
    "denied": "This call is not allowed. Do not retry it or work around it; tell the user.",
    "pending_approval": "Not sent yet: a person must approve it. Tell the user; do not call it again.",
    "not_sent": "Nothing was sent. Tell the user if you cannot mend the cause.",
    "unknown": "It may have taken effect. Do not repeat it; check with a read, or tell the user.",
    "in_progress": "It is still running. Do not call it again.",
}
_BY_CODE = {
    "invalid_arguments": "Nothing was sent. Correct the arguments and call again.",
    "unknown_field": "Nothing was sent. Choose among the route's output fields, or leave fields out.",
    "unknown_route": "Nothing was sent. Use a tool that was offered to you.",
    "stale": "Nothing was sent. The tool has changed; look it up again.",
}


def as_text(report: Json) -> str:
    return to_json(report).decode()


def is_error(report: Json) -> bool:
    """Waiting is no error: a model that sees one is inclined to call again."""
    return report.get("status", "ok") not in ("ok", "pending_approval", "in_progress")


def refusal(error: RoutebusError) -> Json:
    """For a request that was turned away, or that could have no effect."""
    if isinstance(error, InputError):
        advice = "Correct the request and try again."
    else:
        advice = "Wait, then try again." if isinstance(error, BusyError) else "Tell the user, or try later."
    return {"status": "error", "error": error.problem.model_dump(), "next": advice}


async def outcome(executing: Awaitable[Execution]) -> Json:
    """The report on an execution. One of several calls has its first that is not `ok`, or its last."""
    try:
        execution = await executing
    except (InProgressError, DeadlineError) as error:
        status = "in_progress" if isinstance(error, InProgressError) else "unknown"
        named = {"id": found[0]} if (found := re.search(r"exec-[0-9a-f]+", str(error))) else {}
        return {"status": status, **named, "error": error.problem.model_dump(), "next": _BY_STATUS[status]}
    except RoutebusError as error:
        return refusal(error)
    result = next((r for r in execution.results if r.status != "ok"), execution.results[-1])
    advice = _BY_CODE.get(result.error.code) if result.error and result.status == "not_sent" else None
    report = {
        "status": result.status,
        "route": result.route,
        "id": execution.id,
        "approval_id": result.approval_id,
        "data": result.data,
        "error": result.error and result.error.model_dump(),
        "warnings": result.warnings or None,
        "next": advice or _BY_STATUS.get(result.status),
    }
    return {key: value for key, value in report.items() if value is not None}
