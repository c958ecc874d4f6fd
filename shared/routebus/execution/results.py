"""From what a tool answered to what the caller gets."""

import msgspec

from routebus.catalog.responses import check_output, project
from routebus.catalog.routes import Route
from routebus.transports.outcome import Outcome
from routebus_contracts.executions import CallResult, Problem


def result_of(
    outcome: Outcome, route: Route, fields: list[str], *, strict: bool, read_only: bool, max_bytes: int | None
) -> tuple[CallResult, int]:
    """The result, and the size of its data."""
    result = CallResult(
        route=route.id, status=outcome.status, error=outcome.error, warnings=[*outcome.warnings]
    )
    if outcome.status != "ok" or outcome.data is None:
        return result, 0
    strays = check_output(route, outcome.data)
    if strict and strays:
        effect = "" if read_only else " (the call itself took effect)"
        message = f"the response strays from its schema{effect}: {'; '.join(strays)}"
        result.status, result.error = "failed", Problem(code="invalid_response", message=message)
        return result, 0
    result.warnings += strays
    data = project(route, outcome.data, fields)
    size = len(msgspec.json.encode(data))
    if max_bytes is not None and size > max_bytes:
        message = (
            f"the response has {size:,} bytes and the bus carries {max_bytes:,}; "
            "ask for fewer fields or a smaller page, or raise max_payload on the NATS server"
        )
        # A write that took effect stays "ok": calling it failed would invite a repeat.
        result.status, result.error = (
            "failed" if read_only else "ok",
            Problem(code="too_large", message=message),
        )
        return result, 0
    result.data = data
    return result, size
