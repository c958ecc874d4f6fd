"""Outcomes as a model reads them: what happened, and in `next` what to do about it."""

import re
from collections.abc import Awaitable

from routebus.base.errors import BusyError, DeadlineError, InProgressError, InputError, RoutebusError
from routebus_contracts.base import Json
from routebus_contracts.executions import CONDITION_NOT_MET, CallResult, Execution, Problem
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
    "not_found": "Nothing was sent. Tell the user what was not found; do not put another in its place.",
    "ambiguous": "Nothing was sent. Ask the user which of the matches is meant.",
    "invalid_cursor": "Nothing was sent. Give only the route and its page.next, or read the list anew.",
    CONDITION_NOT_MET: "Nothing was sent, as asked: the condition does not hold. Do not call without it.",
}
_COMMAND = re.compile(r"[;:] [^;:`]*`routebus [^`]*`[^;]*")


def as_text(report: object) -> str:
    return to_json(report).decode()


def is_error(report: Json) -> bool:
    """Waiting is no error: a model that sees one is inclined to call again."""
    if report.get("error", {}).get("code") == CONDITION_NOT_MET:
        return False
    return report.get("status", "ok") not in ("ok", "planned", "pending_approval", "in_progress")


def refusal(error: RoutebusError) -> Json:
    """For a request that was turned away, or that could have no effect."""
    if isinstance(error, InputError):
        advice = "Correct the request and try again."
    else:
        advice = "Wait, then try again." if isinstance(error, BusyError) else "Tell the user, or try later."
    return {"status": "error", "error": _problem(error.problem), "next": advice}


def failure(error: RoutebusError) -> Json:
    """For a request that may have run a call."""
    if not isinstance(error, InProgressError | DeadlineError):
        return refusal(error)
    status = "in_progress" if isinstance(error, InProgressError) else "unknown"
    named = {"id": found[0]} if (found := re.search(r"exec-[0-9a-f]+", str(error))) else {}
    return {"status": status, **named, "error": _problem(error.problem), "next": _BY_STATUS[status]}


async def outcome(executing: Awaitable[Execution], call: int | None = None) -> Json:
    try:
        return report_on(await executing, call)
    except RoutebusError as error:
        return failure(error)


def report_on(execution: Execution, call: int | None = None) -> Json:
    """On the call that decides the execution's fate, or on number `call`, from 1."""
    results = execution.results
    if call is not None and not 1 <= call <= len(results):
        return refusal(InputError(f"call must be from 1 to {len(results)}"))
    result = results[call - 1] if call else execution.decisive
    report = _reported(result) | {"id": execution.id}
    if execution.repeated:
        report["repeated"] = True
    advice = _BY_CODE.get(result.error.code) if result.error and result.status == "not_sent" else None
    if advice := advice or _BY_STATUS.get(result.status):
        report["next"] = advice
    elif result.page and result.page.more:
        report["next"] = "This may be only part of the list."
    if len(results) > 1:
        others = ({"call": n} | _reported(r) for n, r in enumerate(results, 1) if r is not result)
        report |= {"call": 1 + [r is result for r in results].index(True), "other_calls": list(others)}
        if summary := execution.partly_done:
            own = report.get("next", "").replace("Nothing was sent", "This call was not sent")
            report["next"] = f"The request is {summary}. Do not repeat what was done. {own}".strip()
    return report


def _reported(result: CallResult) -> Json:
    report = {
        "status": result.status,
        "route": result.route,
        "approval_id": result.approval_id,
        "arguments": result.arguments or None,
        "data": result.data,
        "content": result.content or None,
        "page": result.page and result.page.model_dump(),
        "headers": {name: value for name, value in result.headers.items() if name != "link"} or None,
        "error": result.error and _problem(result.error),
        "warnings": [without_commands(warning) for warning in result.warnings] or None,
    }
    return {key: value for key, value in report.items() if value is not None}


def _problem(problem: Problem) -> Json:
    return problem.model_dump() | {"message": without_commands(problem.message)}


def without_commands(message: str) -> str:
    """Messages give people a command to run. A model has its own tools, which `next` names."""
    return _COMMAND.sub("", message)
