"""An execution's state as its asker gets it."""

from msgspec.structs import replace

from routebus.execution.ledger import Job
from routebus_contracts.base import Json
from routebus_contracts.executions import CallResult, Delivery, Execution, Problem

_REPEATED = (
    "this is the outcome of your earlier, identical call, whose answer you never got; nothing more was sent. "
    "To make the call once more, repeat it now"
)


def delivered(state: Delivery, job: Job, *, whole: bool, repeated: bool = False) -> Execution:
    """With `whole`, the asker fetches parts and sends a receipt. Without, large data is an error."""
    results = state.results
    if repeated:
        results = [replace(result, warnings=[*result.warnings, _REPEATED]) for result in results]
    if whole:
        return replace(state, results=results, repeated=repeated, receipt=state.receipt or job.awaited)
    large = [
        _too_large(r, job.call_id(n), state.parts[n], n in state.reads) if state.parts[n] else r
        for n, r in enumerate(results)
    ]
    return replace(state.execution, results=large, repeated=repeated)


def _too_large(result: CallResult, call_id: str, parts: int, read: bool) -> CallResult:
    message = (
        f"the call ended {result.status}, but its response does not fit one message; "
        f"ask for the result {call_id} with each part from 0 to {parts - 1}"
    )
    # A write that took effect stays "ok": calling it failed would invite a repeat.
    return replace(
        result, status="failed" if read else result.status, error=Problem(code="too_large", message=message)
    )


def without_data(state: Delivery, *, whole: bool = False) -> Execution:
    """Deciding on a call is no right to read what it returns."""
    hidden: Json = {"data": None, "content": [], "page": None, "headers": {}, "arguments": None}
    results = [replace(r, error=r.error and replace(r.error, body=None), **hidden) for r in state.results]
    return (Delivery if whole else Execution)(id=state.id, plan_id=state.plan_id, results=results)
