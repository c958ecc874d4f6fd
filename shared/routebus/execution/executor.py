"""Running a job: fingerprint, arguments, policy, approval, the call, output validation, projection."""

import asyncio
import copy
import inspect
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from routebus.base import hooks, tracing
from routebus.base.errors import ConflictError
from routebus.base.logs import log
from routebus.catalog.routes import Route
from routebus.catalog.snapshot import Snapshot
from routebus.config.load import Config
from routebus.config.personal import NoCredentialError
from routebus.execution.approvals import ApprovalBook
from routebus.execution.attempt import Attempt, NotYet
from routebus.execution.checks import Refusal, check_fingerprint
from routebus.execution.lanes import Lanes, LaneTaken
from routebus.execution.ledger import Claim, Ended, Job, Ledger, Parked
from routebus.execution.oversight import words_of
from routebus.execution.pages.turning import Position
from routebus.execution.passing import Passed, PassingAttempt
from routebus.execution.preparing import Prepared, prepare
from routebus.execution.reads import Reader
from routebus.execution.results import Answer
from routebus.journal.recorder import Recorder
from routebus.journal.redaction import scrubber
from routebus.journal.tool_text import logged_error, logged_warnings
from routebus.policy.authority import Authority
from routebus.policy.limits import Limiter, LimitReachedError
from routebus.policy.reload import LivePolicy
from routebus.registry.follow import Follower
from routebus.transports.budget import Budget
from routebus.transports.call import MAX_RESPONSE_BYTES
from routebus.transports.invoker import Invoker
from routebus.transports.outcome import Outcome
from routebus_contracts.callers import Caller
from routebus_contracts.events import ApprovalChanged, Checked
from routebus_contracts.executions import LATER_CALL_REFUSED, Approval, CallRequest, CallResult
from routebus_contracts.specs import EndpointSpec, ToolSpec

Approver = Callable[[ToolSpec, EndpointSpec, CallRequest], bool | Awaitable[bool]]

_DEFAULT_TIMEOUT = 30.0
_DEFAULT_CONNECTIONS = 64
_MAX_RESULT_BYTES = MAX_RESPONSE_BYTES * 3 // 2  # as JSON, and binary data in Base64
_LEASE_GRACE = 3.0
_WAIT_FOR_SLOT = 0.2
_TIME_TO_ANSWER = 0.25
_TIME_TO_REFUSE = 5.0


@dataclass
class Executor:
    config: Config
    policy: LivePolicy
    follower: Follower
    ledger: Ledger
    limiter: Limiter
    invoker: Invoker
    recorder: Recorder
    approver: Approver | None = None
    persistent: bool = False
    """Whether it waits out a store that is away, for as long as it is not being stopped."""

    def __post_init__(self) -> None:
        self.approvals = ApprovalBook(self.ledger, self.config.executor.owner)
        self.lanes = Lanes(self.config.executor.concurrency, self._connections)
        self._budget = Budget()

    def _connections(self, tool: str) -> int:
        return declared.connections if (declared := self.config.tools.get(tool)) else _DEFAULT_CONNECTIONS

    def _attempt(self, job: Job, index: int, authority: Authority, kind: type[Attempt] = Attempt) -> Attempt:
        settings = self.config.executor
        # A later call may need this one's data after waiting for approval.
        seconds = settings.result_seconds + settings.approval_seconds * (index + 1 < len(job.calls))
        return kind(
            job,
            index,
            self.ledger,
            self.recorder,
            authority.version,
            keep_seconds=seconds,
            persists=lambda: self.persistent and not self.lanes.closed,
        )

    async def run(self, job: Job, deadline: float, *, redelivered: bool = False) -> None:
        """Take the job as far as it can go. Any number of executors may do this at once, and again."""
        withheld, belongings = job.withheld, self.ledger.belongings
        if withheld and (calls := await belongings.calls(withheld)):
            job = replace(job, calls=calls, withheld=None)
        results: list[CallResult] = []
        found_ended = []
        for index in range(len(job.calls)):
            attempt = self._attempt(job, index, self.policy.current)
            if result := await attempt.earlier():
                found_ended.append(attempt)
            elif not (result := await self._in_turn(job, index, deadline, results)):
                break
            results.append(result)
        if withheld and len(results) == len(job.calls):
            await belongings.erase_calls(withheld)
        # Their executor may have died before auditing. This comes last, so that waiting repeats no event.
        for attempt in found_ended if redelivered else ():
            await attempt.audit_again()

    async def pass_read(
        self, job: Job, snapshot: Snapshot, current: Awaitable[Snapshot], admit: Callable[[], Awaitable[None]]
    ) -> Passed | None:
        """Make one read here and now.

        `None`, with nothing done, if it is refused or would have to wait, or if `snapshot` is outdated.
        """
        await asyncio.sleep(0)  # lets the question to the registry leave first
        authority = self.policy.current
        attempt = self._attempt(job, 0, authority, PassingAttempt)
        assert isinstance(attempt, PassingAttempt)
        reader = self._reader(attempt, authority, job.deadline, snapshot)
        try:
            route = reader.route(attempt.call.route)
            self._require_credential(route, job.who, authority)
            call = await prepare(reader, self.ledger, route, [])
        except Refusal:
            return None
        who, tool = authority.with_groups(job.who), route.tool.key
        counted = any(limit.concurrency and limit.allowances(who, tool) for limit in authority.policy.limits)
        if counted or call.ruling.effect != "allow" or not reader.is_read(route):
            return None
        if await current is not snapshot or self.policy.current is not authority:
            return None
        with suppress(LaneTaken):
            async with self.lanes.turn(tool), self._budget.share():
                await admit()
                stop = min(self._timed_out(route), job.deadline)
                try:
                    await attempt.record(call.checked)
                    outcome = await self._invoke(attempt, authority, route, call.here.at, True, stop)
                    await attempt.end_unclaimed(await self._answered(attempt, call, authority, outcome))
                except Refusal as refusal:
                    await self._refuse(attempt, route, authority, refusal)
        return attempt.passed

    async def withdraw(self, job: Job, code: str, message: str) -> None:
        """End, as not sent, the calls that nobody has claimed. The last goes first, so that none can slip."""
        for index in reversed(range(len(job.calls))):
            await (attempt := self._attempt(job, index, self.policy.current)).withdraw(code, message)
            if await self.approvals.get(attempt.id):
                with suppress(ConflictError):
                    await self.approvals.decide(attempt.id, "rejected", job.caller, message)
                await self._close_stray_approval(attempt)
        if job.withheld:
            await self.ledger.belongings.erase_calls(job.withheld)

    async def void(self, job: Job, index: int, by: str) -> bool:
        """For an approval in a restored store, which cannot know what became of it after the backup."""
        attempt, mine = (
            self._attempt(job, index, self.policy.current),
            Claim(lease_until=time.time() + _LEASE_GRACE),
        )
        if await self.ledger.create("claim", attempt.id, mine) is not mine:
            return False
        await attempt.declare_unknown("restored", "it was waiting in a backup that has been restored")
        with suppress(ConflictError):
            approval = await self.approvals.decide(attempt.id, "rejected", by, "voided after a restore")
            await self.recorder.record(_changed(attempt, approval))
        return True

    async def _in_turn(
        self, job: Job, index: int, deadline: float, earlier: list[CallResult]
    ) -> CallResult | None:
        """A call that had to wait is checked anew: policy, the tool and its condition may have changed."""

        async def once() -> CallResult | None:
            authority = self.policy.current
            async with self._budget.share():
                return await self._try(self._attempt(job, index, authority), authority, deadline, earlier)

        try:
            return await once()
        except LaneTaken as taken:
            tool = taken.tool
        with suppress(LaneTaken):
            async with self.lanes.turn(tool, _last_start(job, deadline)):
                return await self._attempt(job, index, self.policy.current).earlier() or await once()
        with suppress(LaneTaken):
            if not self.lanes.closed:
                return await once()
        raise NotYet(_WAIT_FOR_SLOT)

    async def _try(
        self, attempt: Attempt, authority: Authority, deadline: float, earlier: list[CallResult]
    ) -> CallResult | None:
        """`None` while the call is parked."""
        route = approval = None
        try:
            approval, snapshot = await asyncio.gather(self.approvals.get(attempt.id), self.follower.current())
            if approval and approval.state == "pending":
                return None
            if approval:
                attempt.unrecorded.append(_changed(attempt, approval))
                attempt.keep_seconds += self.config.executor.approval_seconds  # its caller may be away
                _require_approved(approval)
            if attempt.job.withheld:
                raise Refusal("not_sent", "expired", "its sensitive arguments are no longer kept")
            reader = self._reader(attempt, authority, deadline, snapshot)
            route = reader.route(attempt.call.route)
            check_fingerprint(route, approval.schema_fingerprint if approval else None)
            read_only = reader.is_read(route)
            if not (read_only or all(result.served for result in earlier)):
                raise Refusal(
                    "not_sent", "earlier_call_failed", "an earlier call of this plan did not end ok"
                )
            self._require_credential(route, attempt.job.who, authority)
            call = await prepare(reader, self.ledger, route, earlier)
            if time.time() >= deadline:
                raise Refusal("not_sent", "expired", "the deadline passed before the call could be sent")
            parking = call.ruling.effect == "require_approval" and not approval
            await call.resolver.check_condition(attempt.call.arguments, final=not parking)
            if not (read_only or reader.wrote(earlier)):
                await self._check_later_calls(attempt, authority, deadline, earlier)
            if parking:
                await self._park(attempt, call)
                await self._close_stray_approval(attempt)
                return await self._try(attempt, authority, deadline, earlier) if self.approver else None
            try:
                return await self._send(attempt, call, authority, deadline, read_only)
            except (LaneTaken, NotYet):
                if time.time() < _last_start(attempt.job, deadline) or await attempt.claimed():
                    raise
                raise Refusal(
                    "not_sent", "expired", f"{route.tool.key} was too busy to take it in time"
                ) from None
        except Refusal as refusal:
            result = await self._refuse(attempt, route, authority, refusal)
        if not approval:
            await self._close_stray_approval(attempt)
        return result

    async def _close_stray_approval(self, attempt: Attempt) -> None:
        """A call can be parked, or approved, just as it is refused or withdrawn. Its verdict is logged."""
        claim = await self.ledger.get("claim", attempt.id, Claim)
        if claim and claim.ended and (approval := await self.approvals.lapse(attempt.id)):
            attempt.unrecorded = [_changed(attempt, approval)]
            await attempt.audit_again()

    async def _check_later_calls(
        self, first: Attempt, authority: Authority, deadline: float, earlier: list[CallResult]
    ) -> None:
        """All or none: a plan's first write is refused if a later call is, as far as can be told yet."""
        for index in range(first.index + 1, len(first.job.calls)):
            later, route = self._attempt(first.job, index, authority), None
            try:
                if not (result := await later.earlier()):
                    reader = self._reader(later, authority, deadline, await self.follower.current())
                    route = reader.route(later.call.route)
                    self._require_credential(route, later.job.who, authority)
                    call = await prepare(reader, self.ledger, route, earlier)
                    await call.resolver.check_condition(later.call.arguments, final=False)
            except Refusal as refusal:
                result = await self._refuse(later, route, authority, refusal)
            if result and not result.served:
                message = f"call {index + 1} of this plan cannot be sent, so none of its writes was"
                raise Refusal("not_sent", LATER_CALL_REFUSED, message)

    def _reader(self, attempt: Attempt, authority: Authority, deadline: float, snapshot: Snapshot) -> Reader:
        async def send(route: Route, at: Position, checked: Checked) -> Outcome:
            return await self._read(attempt, authority, route, at, checked, deadline)

        return Reader(attempt, authority, snapshot, self.config.routes, send)

    def _require_credential(self, route: Route, caller: Caller, authority: Authority) -> None:
        """Nobody should be asked to approve a call that could not be sent."""
        tool = route.tool.key
        try:
            self.invoker.holder(tool, Caller(caller.name, authority.groups_on(tool, caller)))
        except NoCredentialError as error:
            raise Refusal("not_sent", error.code, str(error)) from None

    async def _refuse(
        self, attempt: Attempt, route: Route | None, authority: Authority, refusal: Refusal
    ) -> CallResult:
        try:
            await attempt.record()
        except Refusal as unrecorded:
            refusal = unrecorded
        result = CallResult(route=attempt.call.route, status=refusal.status, error=refusal.problem)
        return await attempt.end_unclaimed(self._ending(attempt, route, authority, result, rule=refusal.rule))

    async def _park(self, attempt: Attempt, call: Prepared) -> None:
        now, route, checked = datetime.now(UTC), call.route, call.checked
        approval = Approval(
            id=attempt.id,
            execution_id=attempt.job.id,
            caller=attempt.job.caller,
            route=route.id,
            arguments=checked.arguments,
            schema_fingerprint=route.fingerprint,
            rule=checked.rule,
            approvers=call.ruling.approvers,
            policy_version=call.ruling.policy_version,
            groups=attempt.job.groups,
            redacted=checked.redacted,
            request=await words_of(attempt.job, self.recorder),
            looked_up=call.resolver.meanings(),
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
        self, attempt: Attempt, call: Prepared, authority: Authority, deadline: float, read_only: bool
    ) -> CallResult:
        route = call.route
        # A write gets its whole timeout even past the caller's deadline: cutting it short leaves it unknown.
        stop = min(self._timed_out(route), deadline) if read_only else self._timed_out(route)
        async with self._room_for(route.tool.key, attempt.job.who, authority, stop + _LEASE_GRACE):
            await attempt.record(call.checked)
            if not read_only and (theirs := await attempt.claim(stop + _LEASE_GRACE)):
                return theirs
            outcome = await self._invoke(attempt, authority, route, call.here.at, read_only, stop)
        ended = await self._answered(attempt, call, authority, outcome)
        return await (attempt.end_unclaimed if read_only else attempt.end_claimed)(ended)

    async def _answered(
        self, attempt: Attempt, call: Prepared, authority: Authority, outcome: Outcome
    ) -> Ended:
        declared = self.config.tools.get(call.route.tool.key)
        answer = Answer(
            call,
            self.ledger,
            strict=self.config.executor.strict or bool(declared and declared.strict),
            max_bytes=_MAX_RESULT_BYTES,
        )
        result = await answer.result(outcome)
        sizes = {"response_bytes": answer.response_bytes, "returned_bytes": answer.returned_bytes}
        return self._ending(attempt, call.route, authority, result, **sizes)

    async def _read(
        self,
        attempt: Attempt,
        authority: Authority,
        route: Route,
        at: Position,
        checked: Checked,
        deadline: float,
    ) -> Outcome:
        """It waits here for room: giving the job back would lose the pages read so far."""
        caller, tool = attempt.job.who, route.tool.key
        try:
            await self.limiter.charge(authority.policy.limits, authority.with_groups(caller), [tool])
        except LimitReachedError as error:
            raise Refusal("not_sent", error.code, str(error)) from None
        while (stop := min(self._timed_out(route), deadline - _TIME_TO_ANSWER)) > time.time():
            try:
                async with self.lanes.turn(tool, deadline - _TIME_TO_ANSWER):
                    stop = min(self._timed_out(route), deadline - _TIME_TO_ANSWER)
                    async with self._room_for(tool, caller, authority, stop + _LEASE_GRACE):
                        await attempt.record(checked)
                        return await self._invoke(attempt, authority, route, at, True, stop)
            except LaneTaken:
                break
            except NotYet as wait:
                await asyncio.sleep(wait.seconds)
        raise Refusal("not_sent", "expired", "the deadline passed before it could be read")

    def _timed_out(self, route: Route) -> float:
        declared = self.config.tools.get(route.tool.key)
        return time.time() + (declared.timeout if declared else _DEFAULT_TIMEOUT)

    async def _invoke(
        self, attempt: Attempt, authority: Authority, route: Route, at: Position, read_only: bool, stop: float
    ) -> Outcome:
        with tracing.span("call", "client"):
            return await self.invoker.invoke(
                route,
                at.arguments,
                caller=attempt.job.caller,
                groups=authority.groups_on(route.tool.key, attempt.job.who),
                read_only=read_only,
                deadline=stop,
                onward=at.onward,
            )

    @asynccontextmanager
    async def _room_for(
        self, tool: str, caller: Caller, authority: Authority, until: float
    ) -> AsyncIterator[None]:
        limits, who = authority.policy.limits, authority.with_groups(caller)
        try:
            async with self.lanes.turn(tool), self.limiter.running(limits, who, tool, until):
                yield
        except LimitReachedError:
            raise NotYet(_WAIT_FOR_SLOT) from None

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
            event = ended.event
            scrub = attempt.scrub = scrubber(route, attempt.call.arguments, authority.routes)
            event.warnings = scrub(logged_warnings(event.warnings, route))
            if event.error:
                event.error = logged_error(event.error)
                event.error.message = scrub(event.error.message)
        # A route that is not registered is only the caller's text.
        for observer in hooks.observers:
            observer.ended(attempt.job.id, route.id if route else "", result.status)
        return ended


def _last_start(job: Job, deadline: float) -> float:
    """A call that is still waiting ends a little early, so that its caller learns that nothing was sent."""
    return deadline - min(max(deadline - job.accepted_at.timestamp(), 0) / 5, _TIME_TO_REFUSE)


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
