"""Events in words: one line each, and the details under it."""

from collections.abc import Iterable, Iterator

from routebus.text.selections import describe_source, describe_steps, describe_tests
from routebus_contracts.decisions import DecisionRequest, DecisionResult
from routebus_contracts.events import (
    AnyEvent,
    ApprovalChanged,
    Checked,
    Configured,
    FeedbackGiven,
    Finished,
    LookedUp,
    Planned,
    Refused,
    RegistryChanged,
    Shadowed,
)
from routebus_contracts.jsontext import to_json
from routebus_contracts.plans import ExecutionPlan, ToolCall
from routebus_contracts.questions import Analyze, Compare, Decide, Decided, Exchange, Failed

_EFFECTS = {"allow": "allows", "deny": "denies", "require_approval": "requires approval for"}
_PURPOSES = {None: "", "lookup": " for a look-up", "condition": " for a condition", "page": " for a page"}


def as_json(value: object) -> str:
    return to_json(value).decode()


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.1f} ms"


def chosen(request: DecisionRequest, result: DecisionResult) -> list[str]:
    """The labels of what a backend selected."""
    labels = {option.id: option.label or option.id for option in request.options}
    return [labels.get(selection.option_id, selection.option_id) for selection in result.selections]


def outcome_of(plan: ExecutionPlan | None) -> str:
    if plan is None:
        return "error"
    return ", ".join(call.route for call in plan.calls) or f"no route ({plan.no_route})"


def headline(event: AnyEvent) -> str:
    match event:
        case Planned():
            return f"{as_json(event.request.query)} -> {outcome_of(event.plan)}"
        case Refused():
            return f"{event.operation} refused: {event.error.message}"
        case Checked():
            return f"policy {_EFFECTS[event.effect]} {event.route}{_PURPOSES[event.purpose]}"
        case LookedUp(condition=True):
            verdict = "holds" if event.value else "does not hold"
            return f"the condition of {event.route} {verdict}: {describe_tests(event.lookup.where)}"
        case LookedUp():
            value = "" if event.value is None else f": {as_json(event.value)}"
            return f"looked up {describe_source(event.lookup)}{value}"
        case LookedUp():
            return f"{event.lookup.route} gave {as_json(event.value)} for {event.route}"
        case ApprovalChanged():
            return f"{event.route} is {event.state}" + (f" by {event.by}" if event.by else "")
        case Finished():
            how = "was settled as" if event.settled_by else "answered late:" if event.late else "ended"
            return f"{event.route} {how} {event.status}"
        case RegistryChanged():
            changes = [*(f"+{key}" for key in event.put), *(f"-{key}" for key in event.removed)]
            return f"version {event.registry_version} ({event.action}): {_some(changes)}"
        case Configured():
            return f"{event.kind} in force"
        case Shadowed():
            how = f"failed ({event.error})" if event.error else "answered"
            return f"shadow {event.backend} {how} in {milliseconds(event.seconds)}"
        case FeedbackGiven():
            right = f"; the right route is {event.route}" if event.route else ""
            return f"marked {'right' if event.correct else 'wrong'}{right}"


def details(event: AnyEvent, planned: Planned | None) -> Iterator[tuple[str, str]]:
    """Labelled lines. `planned` is the plan that the event belongs to, if the log still has it."""
    match event:
        case Planned():
            yield from _planned(event)
        case Checked():
            yield "rule", event.rule or "none matched, so the policy's switches decided"
            yield "reason", event.reason
            yield "arguments", as_json(event.arguments)
            yield "found by", event.search or ""
            yield "versions", f"registry {event.registry_version}, {event.policy_version}"
        case ApprovalChanged():
            yield "approval", event.approval_id
            yield "note", event.note
        case Finished():
            yield from _finished(event)
        case Configured():
            yield "content", as_json(event.content)
        case Shadowed(result=DecisionResult() as result) if planned:
            for exchange in planned.exchanges[event.exchange : event.exchange + 1]:
                if isinstance(exchange.question, Decide):
                    yield "chose", _some(chosen(exchange.question.request, result)) or "nothing (abstained)"


def _some(names: Iterable[str], most: int = 12) -> str:
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if len(listed) > most else "")


def _planned(event: Planned) -> Iterator[tuple[str, str]]:
    yield "only", _some(event.request.only)
    yield from map(_exchange, event.exchanges)
    if plan := event.plan:
        taken = {call.route for call in plan.calls}
        for candidate in plan.candidates:
            mark = "  (chosen)" if candidate.route in taken else ""
            yield "candidate", f"{candidate.score:8.3f}  {candidate.route}{mark}"
        yield "confidence", f"{plan.confidence:.2f}"
        for call in plan.calls:
            yield from _call(call)
        for span in plan.unplaced:
            yield "unplaced", f"{as_json(plan.query[span.start : span.end])} ({span.kind})"
        yield from (("warning", warning) for warning in plan.warnings)
    if event.error:
        yield "error", f"{event.error.code}: {event.error.message}"
    yield "redacted", _some(event.redacted)
    versions = (event.policy_version, event.settings_version, event.reach_version, event.ranking_version)
    yield "versions", ", ".join([f"registry {event.registry_version}", *filter(None, versions)])
    yield "took", milliseconds(event.seconds)


def _exchange(exchange: Exchange) -> tuple[str, str]:
    question, answer = exchange.question, exchange.answer
    label = {Analyze: "analyzer", Compare: "encoder", Decide: "backend"}[type(question)]
    said = "answered"
    if isinstance(answer, Failed):
        said = f"failed ({answer.kind}: {answer.message})"
    elif isinstance(question, Decide) and isinstance(answer, Decided):
        picked, offered = chosen(question.request, answer.result), len(question.request.options)
        said = f"chose {_some(picked)}" if picked else "abstained"
        said += f" among {offered} {question.surface} options"
        if who := [
            str(answer.result.metadata[k]) for k in ("model", "worker") if k in answer.result.metadata
        ]:
            said = f"{' on '.join(who)} {said}"
    return label, f"{said} in {milliseconds(exchange.seconds)}"


def _call(call: ToolCall) -> Iterator[tuple[str, str]]:
    yield "call", f"{call.route} {as_json(call.arguments)}"
    if call.explanation:
        selection = call.explanation.candidate_selection
        known = {"deterministic": "the ranking", "only": "the caller's `only`"}
        yield "decided by", known.get(selection, selection.replace("_", " "))
    yield from describe_steps(call.lookups, call.condition, call.select, call.all)
    yield "missing", _some(call.missing_required_arguments)
    yield "fields", _some(call.fields)


def _finished(event: Finished) -> Iterator[tuple[str, str]]:
    if error := event.error:
        yield "error", f"{error.code}: {error.message}"
    yield "rule", event.rule or ""
    yield from (("warning", warning) for warning in event.warnings)
    if event.response_bytes:
        yield "bytes", f"{event.response_bytes:,} received, {event.returned_bytes:,} returned"
    yield "settled by", event.settled_by or ""
    yield "note", event.note
    yield "took", milliseconds(event.seconds)
