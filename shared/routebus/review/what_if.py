"""What a proposed change would have done to recorded traffic."""

from collections.abc import Iterator
from contextlib import aclosing
from typing import Literal, NamedTuple, get_args

from routebus.catalog.snapshot import Snapshot
from routebus.journal.filters import EVERYTHING, Filter
from routebus.planning.version import RANKING_VERSION
from routebus.policy.authority import Authority
from routebus.review.bounded_memory import Recent
from routebus.review.history import History, MissingHistoryError
from routebus.review.proposal import Proposal
from routebus.review.replay import Recording, Replanned, plan_again
from routebus.review.wording import as_json, outcome_of
from routebus_contracts.base import Json, Message
from routebus_contracts.callers import Caller
from routebus_contracts.events import Checked, Planned

Kind = Literal[
    "broken",
    "newly_denied",
    "newly_allowed",
    "needs_approval",
    "rerouted",
    "arguments_changed",
    "needs_model",
]
KINDS: tuple[Kind, ...] = get_args(Kind)
MAX_EXAMPLES = 3

_CALLS_KEPT = 20_000


class Example(Message, kw_only=True):
    id: str
    caller: str
    request: str
    detail: str


class Change(Message, kw_only=True):
    """Requests that would change in the same way."""

    kind: Kind
    before: str
    after: str
    count: int = 0
    examples: list[Example] = []


class WhatIf(Message, kw_only=True):
    """`requests` counts plans, and calls that no plan made. `unavailable` ones could not be tried."""

    requests: int = 0
    changed: int = 0
    redacted: int = 0
    unavailable: int = 0
    counts: dict[Kind, int] = {}
    changes: list[Change] = []


class _Finding(NamedTuple):
    kind: Kind
    before: str
    after: str
    detail: str = ""


class _World(NamedTuple):
    snapshot: Snapshot
    authority: Authority


async def what_if(history: History, proposal: Proposal, where: Filter = EVERYTHING) -> WhatIf:
    report = WhatIf(counts=dict.fromkeys(KINDS, 0))
    changes: dict[tuple[str, ...], Change] = {}
    # A planned call is checked again when it runs, and once more if it waited for approval.
    judged: Recent[int, bool] = Recent(_CALLS_KEPT)
    async with aclosing(history.decisions(where)) as events:
        async for event in events:
            calls = [hash(call) for call in _calls(event)]
            if isinstance(event, Checked) and calls[0] in judged:
                continue
            for call in calls:
                judged.put(call, True)
            try:
                findings = await _findings(event, history, proposal)
            except MissingHistoryError:
                report.unavailable += 1
                continue
            report.requests += 1
            report.changed += bool(findings)
            report.redacted += bool(event.redacted)
            for finding in findings:
                report.counts[finding.kind] += 1
                _group(changes, finding, event)
    report.changes = sorted(changes.values(), key=lambda change: (KINDS.index(change.kind), -change.count))
    return report


def _calls(event: Planned | Checked) -> list[tuple[str, ...]]:
    context = event.caller, event.policy_version
    if isinstance(event, Checked):
        return [(event.plan_id or event.id, *context, event.route, as_json(event.arguments))]
    calls = event.plan.calls if event.plan else []
    return [(event.id, *context, call.route, as_json(call.arguments)) for call in calls if call.executable]


def _group(changes: dict[tuple[str, ...], Change], finding: _Finding, event: Planned | Checked) -> None:
    change = changes.setdefault(
        finding[:3], Change(kind=finding.kind, before=finding.before, after=finding.after)
    )
    change.count += 1
    if len(change.examples) < MAX_EXAMPLES:
        request = event.request.query if isinstance(event, Planned) else as_json(event.arguments)
        example = Example(
            id=event.id, caller=event.caller, request=request[:200], detail=finding.detail[:400]
        )
        change.examples.append(example)


async def _findings(event: Planned | Checked, history: History, proposal: Proposal) -> list[_Finding]:
    then = _World(await history.snapshot(event.registry_version), await history.authority(event))
    now = _World(proposal.snapshot(then.snapshot), proposal.authority(then.authority))
    caller = Caller(event.caller, event.groups)
    if isinstance(event, Checked):
        call = event.route, event.arguments
        return [*_validity(*call, then, now)] or [*_rulings(*call, caller, then, now)]
    recorded = await history.inputs(event)
    before = after = Replanned(event.plan, event.error)
    routing: list[_Finding] = []
    if proposed := proposal.inputs(event, recorded):
        # Both sides must come from this code and the same words, or the change gets the blame.
        if event.redacted or event.ranking_version != RANKING_VERSION:
            before = plan_again(event, recorded, Recording(event.exchanges))
        answers = proposal.answers(event, recorded, proposed)
        after = plan_again(event, proposed, answers)
        routing = [*_routing(before, after, now.snapshot, answers.unanswered)]
    calls = before.plan.calls if before.plan else []
    rulings = [
        finding
        for call in calls
        if call.executable
        for finding in _rulings(call.route, call.arguments, caller, then, now)
    ]
    # A plan that loses its route to a hiding rule is denied, and nothing besides.
    hidden = any((r := now.snapshot.route(c.route)) and now.authority.hidden_by(r, caller) for c in calls)
    return rulings if hidden and not after.calls else rulings + routing


def _routing(before: Replanned, after: Replanned, snapshot: Snapshot, unanswered: bool) -> Iterator[_Finding]:
    old, new = outcome_of(before.plan), outcome_of(after.plan)
    worked = bool(before.plan and before.plan.executable)
    if gone := [route for route, _ in before.calls if snapshot.route(route) is None]:
        yield _Finding("broken", old, new, f"{gone[0]} would no longer exist")
    elif unanswered:
        yield _Finding("needs_model", old, "?", f"a model would be asked anew; without it, {new}")
    elif before.calls and not after.calls:
        why = after.error.message if after.error else "; ".join(after.plan.warnings if after.plan else [])
        yield _Finding("broken", old, new, why)
    elif old != new and after.calls:
        yield _Finding("rerouted", old, new)
    elif worked and after.plan and not after.plan.executable:
        missing = [name for call in after.plan.calls for name in call.missing_required_arguments]
        yield _Finding("broken", old, f"{new} without {', '.join(missing)}", "a required argument is missing")
    elif before.calls != after.calls:
        then, now = (" ".join(as_json(arguments) for _, arguments in p.calls) for p in (before, after))
        yield _Finding("arguments_changed", old, new, f"{then} would be {now}")


def _validity(route_id: str, arguments: Json, then: _World, now: _World) -> Iterator[_Finding]:
    old, new = then.snapshot.route(route_id), now.snapshot.route(route_id)
    if old and new is None:
        yield _Finding("broken", route_id, "no such route", f"{route_id} would no longer exist")
    elif old and new and new is not old and not new.input_checker.accepts(arguments):
        # A redacted value may fit neither schema.
        known = {(tuple(path), how) for path, how in old.input_checker.problems(arguments)}
        found = [
            (path, how)
            for path, how in new.input_checker.problems(arguments)
            if (tuple(path), how) not in known
        ]
        if found:
            detail = "; ".join(f"{'.'.join(map(str, path))}: {how}" if path else how for path, how in found)
            yield _Finding("broken", route_id, "invalid arguments", detail)


def _rulings(route_id: str, arguments: Json, caller: Caller, then: _World, now: _World) -> Iterator[_Finding]:
    old, new = then.snapshot.route(route_id), now.snapshot.route(route_id)
    if not (old and new):
        return
    was, ruling = (
        then.authority.rule_on(old, caller, arguments),
        now.authority.rule_on(new, caller, arguments),
    )
    if was.effect == ruling.effect:
        return
    kind: Kind = "newly_allowed"
    if ruling.effect == "deny":
        kind = "newly_denied"
    elif was.effect == "allow":
        kind = "needs_approval"
    by = f" by rule {ruling.rule}" if ruling.rule else ""
    yield _Finding(kind, f"{route_id}: {was.effect}", f"{ruling.effect}{by}", ruling.reason)
