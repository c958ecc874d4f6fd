"""Plans and executions, for people."""

from routebus.text.selections import describe_steps
from routebus_contracts.executions import CallResult, Execution, Page
from routebus_contracts.plans import ExecutionPlan, ToolCall
from routebus_services.cli.output import DENIED, DONE, FAILED, compact, emit, plain, say, table, warn

_FIELDS_SHOWN = 12
_STYLES = {"ok": "bold green", "denied": "bold red", "failed": "bold red"}
_NO_ROUTE = {
    "no_candidates": "no tool on offer matches the request",
    "low_confidence": "no tool matches it well enough",
    "abstained": "the decision backend chose none",
    "missing_evidence": "no matching tool has the evidence asked for",
    "decision_failed": "the decision backend failed",
    "unasked_write": "the best match is a write that the request does not ask for",
}


def show_plan(plan: ExecutionPlan, as_json: bool = False, *, candidates: bool = True) -> None:
    if as_json:
        return emit(plan)
    if plan.no_route:
        say(plain("no route:", "bold yellow"), _NO_ROUTE[plan.no_route])
    if plan.unplaced and plan.calls:
        say(plain("not the whole request:", "bold yellow"), "the call so far is")
    for call in plan.calls:
        _show_call(plan, call)
    for span in plan.unplaced:
        say(plain(f"no call serves “{plan.query[span.start : span.end]}” ({span.kind})", "yellow"))
    if plan.unplaced and plan.calls:
        say("Reword the request, or make the whole call yourself with `routebus call`.")
        say(f"`routebus tools show {plan.calls[0].route}` lists what this route takes.")
    say(
        plain(f"{plan.id}, confidence {plan.confidence:.2f}, registry version {plan.registry_version}", "dim")
    )
    if plan.candidates and candidates:
        say()
        table(["candidate", "score"], ((found.route, f"{found.score:.3f}") for found in plan.candidates))
    for warning in plan.warnings:
        if "is missing required arguments" not in warning and not warning.startswith(
            "no route:"
        ):  # said above
            warn(f"warning: {warning}")
    return None


def _show_call(plan: ExecutionPlan, call: ToolCall) -> None:
    say(plain(call.route, "bold cyan"))
    sources = call.explanation.argument_sources if call.explanation else {}
    for name, value in call.arguments.items():
        source = sources.get(name)
        read = plan.query[source.start : source.end] if source and source.origin == "request" else ""
        say(f"  {name} = {compact(value)}", *([plain(f"from “{read}”", "dim")] if read else []))
    for name in call.missing_required_arguments:
        if plan.unplaced:  # giving the value could complete a call that nobody wanted
            continue
        supplier = f", or get it from {call.suppliers[name]}" if name in call.suppliers else ""
        say(plain(f"  {name} is missing: add --arg {name}=VALUE{supplier}", "yellow"))
    for label, text in describe_steps(call.lookups, call.condition, call.select, call.all):
        say(f"  {label}: {text}")
    if call.fields:
        more = len(call.fields) - _FIELDS_SHOWN
        say(f"  fields: {', '.join(call.fields[:_FIELDS_SHOWN])}{f' and {more} more' * (more > 0)}")


def show_execution(execution: Execution, as_json: bool = False) -> int:
    """Returns the exit code, which the call that stopped the plan decides."""
    if as_json:
        emit(execution)
    else:
        for result in execution.results:
            _show_result(result)
        if summary := execution.partly_done:
            say(plain(summary, "bold yellow"))
        say(plain(execution.id, "dim"))
    status = "ok" if execution.decisive.served else execution.decisive.status
    return {"ok": DONE, "denied": DENIED, "pending_approval": DENIED}.get(status, FAILED)


def _show_result(result: CallResult) -> None:
    say(plain(result.status, _STYLES.get(result.status, "bold yellow")), result.route)
    if result.error:
        say(f"  {result.error.message}")
    for body in (
        result.error and result.error.body,
        result.data,
        *(b.get("text", b) for b in result.content),
    ):
        if body is not None:
            say(body if isinstance(body, str) else compact(body, indent=2))
    if location := result.headers.get("location"):
        say(f"  location: {location}")
    if result.page and result.page.more:
        say(plain(_rest(result.route, result.page), "yellow"))
    for warning in result.warnings:
        warn(f"warning: {warning}")


def _rest(route: str, page: Page) -> str:
    extent = f"this is part of {page.total:,} records" if page.total else "there may be more"
    return f"{extent}; `routebus call {route} --cursor {page.next}` goes on" if page.next else extent
