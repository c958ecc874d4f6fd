"""Running a job: fingerprint, arguments, policy, approval, the call, output validation, projection."""

import copy
import inspect
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from routebus.base import tracing
from routebus.base.logs import log
from routebus.catalog.routes import Route
from routebus.config.load import Config
from routebus.execution.approvals import ApprovalBook
from routebus.execution.attempt import Attempt, NotYet
from routebus.execution.checks import Refusal, check_call, check_fingerprint, visible_route
from routebus.execution.ledger import Ended, Job, Ledger, Parked
from routebus.execution.results import result_of
from routebus.journal.recorder import Recorder
from routebus.journal.redaction import redact_arguments, scrub
from routebus.policy.authority import Authority
from routebus.policy.limits import Limiter, LimitReachedError
from routebus.policy.reload import LivePolicy
from routebus.registry.follow import Follower
from routebus.transports.invoker import Invoker
from routebus_contracts.events import ApprovalChanged, Checked
from routebus_contracts.executions import Approval, CallRequest, CallResult, Ruling
from routebus_contracts.specs import EndpointSpec, ToolSpec

Approver = Callable[[ToolSpec, EndpointSpec, CallRequest], bool | Awaitable[bool]]

_DEFAULT_TIMEOUT = 30.0
_LEASE_GRACE = 3.0
_WAIT_FOR_SLOT = 0.2


@dataclass
class Executor:
    config: Config
    policy: LivePolicy
    follower: Follower
    ledger: Ledger
    limiter: Limiter
    invoker: Invoker
    recorder: Recorder
    max_result_bytes: int | None = None
    approver: Approver | None = None
    _sending: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self.approvals = ApprovalBook(self.ledger, self.config.executor.owner)

    async def run(self, job: Job, deadline: float, *, redelivered: bool = False) -> None:
        """Take the job as far as it can go. Any number of executors may do this at once, and again."""
        all_ok, found_ended = True, []
        for index in range(len(job.calls)):
            authority = self.policy.current
            attempt = Attempt(job, index, self.ledger, self.recorder, authority.version)
            if result := await attempt.earlier():
                found_ended.append(attempt)
            elif not (result := await self._try(attempt, authority, deadline, all_ok)):
                break
            all_ok = all_ok and result.status == "ok"
        # Their executor may have died before auditing. This comes last, so that waiting repeats no event.
        for attempt in found_ended if redelivered else ():
            await attempt.audit_again()

    async def _try(
        self, attempt: Attempt, authority: Authority, deadline: float, all_ok: bool
    ) -> CallResult | None:
        """`None` while the call is parked."""
        route = None
        try:
            approval = await self.approvals.get(attempt.id)
            if approval and approval.state == "pending":
                return None
            if approval:
                attempt.unrecorded.append(_changed(attempt, approval))
                _require_approved(approval)
            snapshot = await self.follower.current()
            route = visible_route(attempt.call.route, snapshot, authority, attempt.job.caller)
            check_fingerprint(route, approval.schema_fingerprint if approval else None)
            check_call(attempt.call, route)
            ruling = authority.rule_on(route, attempt.job.caller, attempt.call.arguments)
            checked = self._checked(attempt, route, ruling, authority, snapshot.version)
            if ruling.effect == "deny":
                attempt.unrecorded.append(checked)
                raise Refusal("denied", "policy_denied", ruling.reason, ruling.rule)
            read_only = bool(authority.operation(route).read_only)
            if not (all_ok or read_only):
                raise Refusal(
                    "not_sent", "earlier_call_failed", "an earlier call of this plan did not end ok"
                )
            if time.time() >= deadline:
                raise Refusal("not_sent", "expired", "the deadline passed before the call could be sent")
            if ruling.effect == "require_approval" and not approval:
                await self._park(attempt, route, checked)
                return await self._try(attempt, authority, deadline, all_ok) if self.approver else None
            return await self._send(attempt, route, checked, authority, deadline, read_only)
        except Refusal as refusal:
            return await self._refuse(attempt, route, authority, refusal)

    async def _refuse(
        self, attempt: Attempt, route: Route | None, authority: Authority, refusal: Refusal
    ) -> CallResult:
        try:
            await attempt.record()
        except Refusal as unrecorded:
            refusal = unrecorded
        result = CallResult(route=attempt.call.route, status=refusal.status, error=refusal.problem)
        return await attempt.end_unclaimed(self._ending(attempt, route, authority, result, rule=refusal.rule))

    def _checked(
        self, attempt: Attempt, route: Route, ruling: Ruling, authority: Authority, version: int
    ) -> Checked:
        arguments, redacted = redact_arguments(route, attempt.call.arguments, authority.routes)
        return Checked(
            **attempt.context,
            arguments=arguments,
            redacted=redacted,
            schema_fingerprint=route.fingerprint,
            registry_version=version,
            effect=ruling.effect,
            rule=ruling.rule,
            reason=ruling.reason,
        )

    async def _park(self, attempt: Attempt, route: Route, checked: Checked) -> None:
        now = datetime.now(UTC)
        approval = Approval(
            id=attempt.id,
            execution_id=attempt.job.id,
            caller=attempt.job.caller,
            route=route.id,
            arguments=checked.arguments,
            schema_fingerprint=route.fingerprint,
            rule=checked.rule,
            requested_at=now,
            expires_at=now + timedelta(seconds=self.config.executor.approval_seconds),
        )
        await attempt.record(checked, _changed(attempt, approval))
        mine = Parked(approval=approval)
        if await self.ledger.create("approval", attempt.id, mine) is mine and self.approver:
            approved = await _ask(self.approver, route, attempt.call)
            await self.approvals.decide(
                attempt.id, "approved" if approved else "rejected", "the callback", ""
            )

    async def _send(
        self,
        attempt: Attempt,
        route: Route,
        checked: Checked,
        authority: Authority,
        deadline: float,
        read_only: bool,
    ) -> CallResult:
        declared, caller = self.config.tools.get(route.tool.key), attempt.job.caller
        # A write gets its whole timeout even past the caller's deadline: cutting it short leaves it unknown.
        stop = time.time() + (declared.timeout if declared else _DEFAULT_TIMEOUT)
        stop = min(stop, deadline) if read_only else stop
        async with self._room_for(route.tool.key, caller, authority, stop + _LEASE_GRACE):
            await attempt.record(checked)
            if not read_only and (theirs := await attempt.claim(stop + _LEASE_GRACE)):
                return theirs
            with tracing.span("call", "client"):
                outcome = await self.invoker.invoke(
                    route, attempt.call.arguments, caller=caller, read_only=read_only, deadline=stop
                )
        result, size = result_of(
            outcome,
            route,
            attempt.call.fields,
            strict=self.config.executor.strict or bool(declared and declared.strict),
            read_only=read_only,
            max_bytes=self.max_result_bytes and self.max_result_bytes // len(attempt.job.calls),
        )
        ended = self._ending(
            attempt, route, authority, result, response_bytes=outcome.size, returned_bytes=size
        )
        return await (attempt.end_unclaimed if read_only else attempt.end_claimed)(ended)

    @asynccontextmanager
    async def _room_for(
        self, tool: str, caller: str, authority: Authority, until: float
    ) -> AsyncIterator[None]:
        # No tool may fill this executor, or one that hangs would starve the others.
        if self._sending[tool] >= max(self.config.executor.concurrency // 2, 1):
            raise NotYet(_WAIT_FOR_SLOT)
        self._sending[tool] += 1
        try:
            async with self.limiter.running(authority.policy.limits, caller, tool, until):
                yield
        except LimitReachedError:
            raise NotYet(_WAIT_FOR_SLOT) from None
        finally:
            self._sending[tool] -= 1

    def _ending(
        self,
        attempt: Attempt,
        route: Route | None,
        authority: Authority,
        result: CallResult,
        **details: object,
    ) -> Ended:
        ended = attempt.ending(result, **details)
        if route:
            event, context = ended.event, (route, attempt.call.arguments, authority.routes)
            event.warnings = scrub(event.warnings, *context)
            if event.error:
                event.error.message = scrub(event.error.message, *context)
        # A route that is not registered is only the caller's text.
        log.info("call.ended", request_id=attempt.job.id, route=route and route.id, status=result.status)
        return ended


def _changed(attempt: Attempt, approval: Approval) -> ApprovalChanged:
    return ApprovalChanged(
        **attempt.context,
        approval_id=approval.id,
        state=approval.state,
        by=approval.decided_by,
        note=approval.note,
    )


def _require_approved(approval: Approval) -> None:
    if approval.state == "rejected":
        why = f": {approval.note}" if approval.note else ""
        raise Refusal("denied", "approval_rejected", f"{approval.decided_by} rejected it{why}", approval.rule)
    if approval.state == "expired":
        raise Refusal("denied", "approval_expired", "nobody approved it in time", approval.rule)


async def _ask(approver: Approver, route: Route, call: CallRequest) -> bool:
    """Only a literal `True` approves. The callback gets copies, so it cannot change what it approves."""
    try:
        tool = route.tool.model_copy(deep=True)
        answer = approver(tool, tool.endpoint(route.endpoint.name), copy.deepcopy(call))
        return (await answer if inspect.isawaitable(answer) else answer) is True
    except Exception as error:
        log.warning("approval.callback_failed", error=type(error).__name__)
        return False
