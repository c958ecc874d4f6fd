"""The executor's requests: calls, results, approvals, and writes whose outcome is unknown."""

import time
from datetime import UTC, datetime
from typing import Protocol

from routebus.base.errors import (
    ConflictError,
    ForbiddenError,
    InProgressError,
    InputError,
    NotFoundError,
    UnplacedError,
)
from routebus.base.logs import request_id
from routebus.execution.checks import Refusal, visible_route
from routebus.execution.executor import Executor
from routebus.execution.ledger import Ended, Job
from routebus.execution.oversight import Oversight
from routebus.handlers.protocol import Handler, Handlers
from routebus.journal.redaction import redact_arguments
from routebus.policy.asking import asking
from routebus_contracts.base import Json, digest, new_id
from routebus_contracts.codec import CodecError, check_json
from routebus_contracts.executions import (
    Approval,
    Approvals,
    ApprovalsRequest,
    CallRequest,
    CallResult,
    Execution,
    ExecutionRequest,
    ResultRequest,
    Ruling,
    UnknownCall,
    UnknownCalls,
    UnknownRequest,
    split_call_id,
)
from routebus_contracts.subjects import ANONYMOUS

DEFAULT_SECONDS = 60.0
MAX_SECONDS = 3_600.0
MAX_LISTED = 500


class Runner(Protocol):
    """Where jobs run: on the work queue, or in this process."""

    async def start(self, job: Job, deadline: float) -> None:
        """See that the job is run; calls not begun by `deadline` are not sent."""

    async def finish(self, job: Job, deadline: float | None, until: float) -> Execution | None:
        """Start it too if there is a `deadline`, and wait for its state no later than `until`."""


def _until(deadline: float | None) -> float:
    now = time.time()
    return min(deadline, now + MAX_SECONDS) if deadline else now + DEFAULT_SECONDS


def _identity(calls: list[CallRequest]) -> str:
    return digest([[call.route, call.arguments, call.fields, *_steps(call)] for call in calls])


def _steps(call: CallRequest) -> list[Json]:
    """Nothing for a plain call, whose identity is part of ids that are stored."""
    keys = ("lookups", "condition", "select", "all", "cursor")
    steps = {key: value for key, value in call.model_dump().items() if key in keys}
    return [steps] if steps else []


class Executing:
    def __init__(self, executor: Executor, runner: Runner) -> None:
        self._executor = executor
        self._ledger = executor.ledger
        self._runner = runner

    @property
    def handlers(self) -> Handlers:
        return {
            "exec": Handler(ExecutionRequest, self.execute),
            "result": Handler(ResultRequest, self.result),
            "explain": Handler(ExecutionRequest, self.explain),
            "approvals": Handler(ApprovalsRequest, self.approvals),
            "unknown": Handler(UnknownRequest, self.unknown),
        }

    def _account(self, caller: str) -> str:
        """What was done with no login is the owner's, so its keys still guard their writes."""
        return ANONYMOUS if caller == self._executor.config.executor.owner else caller

    async def execute(self, caller: str, request: ExecutionRequest) -> Execution:
        if request.unplaced:
            raise UnplacedError("no call serves some words of this plan's request, so nothing was sent")
        try:
            for call in request.calls:
                check_json(call.arguments)
                check_json(_steps(call))
        except CodecError as error:
            raise InputError(str(error)) from None
        identity, deadline = _identity(request.calls), _until(request.deadline)
        key = (
            request.idempotency_key or (request.plan_id and [request.plan_id, identity]) or new_id("request")
        )
        mine = Job(
            id=f"exec-{digest([self._account(caller), key])[:24]}",
            caller=caller,
            groups=asking(caller).groups,
            plan_id=request.plan_id,
            calls=request.calls,
            accepted_at=datetime.now(UTC),
            deadline=deadline,
        )
        request_id.set(mine.id)
        job = await self._ledger.get("job", mine.id, Job) or await self._accept(mine)
        if job is mine:
            return await self._finish(job, deadline, deadline)
        if _identity(job.calls) != identity:
            raise ConflictError(
                "this idempotency key was used for another call; use a new key for a new call"
            )
        return await self._state(job, deadline, deadline)

    async def result(self, caller: str, request: ResultRequest) -> Execution:
        execution_id, _ = split_call_id(request.id) or (request.id, 0)
        job = await self._ledger.get("job", execution_id, Job)
        if job is None or not (self._made(caller, job.caller) or await self._decided(caller, job)):
            raise NotFoundError(f"{caller} has no execution {request.id}; it may be past its retention")
        # Looking never starts a call. Past the deadline, running the job only closes what was abandoned.
        execution = await self._state(
            job, job.deadline if job.deadline < time.time() else None, _until(request.deadline)
        )
        return self._seen_by(caller, job, execution)

    def _made(self, caller: str, maker: str) -> bool:
        return self._account(caller) == self._account(maker)

    async def _decided(self, caller: str, job: Job) -> bool:
        approvals = [await self._executor.approvals.get(job.call_id(n)) for n in range(len(job.calls))]
        return any(approval and approval.decided_by == caller for approval in approvals)

    def _seen_by(self, caller: str, job: Job, execution: Execution) -> Execution:
        """Deciding on a call is no right to read what it returns."""
        if self._made(caller, job.caller):
            return execution
        return execution.model_copy(update={"results": [_without_data(r) for r in execution.results]})

    async def _oversight(self, caller: str) -> Oversight:
        executor = self._executor
        snapshot = await executor.follower.current()
        return Oversight(asking(caller), executor.policy.current, snapshot, executor.config.executor.owner)

    async def explain(self, caller: str, request: ExecutionRequest) -> Ruling:
        call, authority, who = request.calls[0], self._executor.policy.current, asking(caller)
        try:
            route = visible_route(call.route, await self._executor.follower.current(), authority, who)
        except Refusal as refusal:
            raise NotFoundError(str(refusal)) from None
        return authority.rule_on(route, who, call.arguments)

    async def approvals(self, caller: str, request: ApprovalsRequest) -> Approvals:
        book, oversight = self._executor.approvals, await self._oversight(caller)
        if request.action == "list":
            pending = [a async for a in book.open() if a.state == "pending" and oversight.may_decide(a)]
            oldest = sorted(pending, key=lambda a: a.requested_at)[:MAX_LISTED]
            return Approvals(approvals=[oversight.shown(approval) for approval in oldest], total=len(pending))
        if request.id is None:
            raise InputError(f"{request.action} needs the approval's id")
        if not (approval := await book.get(request.id)):
            raise NotFoundError(f"there is no approval {request.id}; see `routebus approvals list`")
        approved = request.action == "approve"
        # A caller may look at its own call and withdraw it, and whoever decided may look again.
        involved = self._made(caller, approval.caller) or approval.decided_by == caller
        if not (oversight.may_decide(approval) or (involved and not approved)):
            approvers = " or ".join(oversight.approvers(approval))
            raise ForbiddenError(f"{request.id} is for {approvers} to decide, and not for {caller}")
        if request.action == "show":
            job = await self._job(approval.execution_id)
            state = await self._ledger.state(job)
            return Approvals(
                approvals=[oversight.shown(approval)], execution=state and self._seen_by(caller, job, state)
            )
        approval = await book.decide(request.id, "approved" if approved else "rejected", caller, request.note)
        request_id.set(approval.execution_id)
        job = await self._job(approval.execution_id)
        execution = await self._finish(job, _resume_by(approval), _until(request.deadline))
        return Approvals(
            approvals=[oversight.shown(approval)], execution=self._seen_by(caller, job, execution)
        )

    async def resume_decided(self) -> None:
        """Close expired approvals, and resume those whose executor died just after the verdict."""
        async for approval in self._executor.approvals.open():
            if approval.state != "pending" and (
                job := await self._ledger.get("job", approval.execution_id, Job)
            ):
                await self._runner.start(job, _resume_by(approval))

    async def unknown(self, caller: str, request: UnknownRequest) -> UnknownCalls:
        oversight = await self._oversight(caller)
        if request.id is None:
            ids = await self._ledger.ids("unknown") - await self._ledger.ids("settled")
            calls = [call for id in ids if (call := await self._unknown_call(id, oversight))]
            oldest = sorted(calls, key=lambda call: call.accepted_at)[:MAX_LISTED]
            return UnknownCalls(calls=oldest, total=len(calls))
        call, ended = await self._unknown_call(request.id, oversight), await self._ledger.ended(request.id)
        if not (call and ended):
            raise NotFoundError(f"{request.id} is not a call that ended unknown; see `routebus unknown list`")
        if request.status is None:
            raise InputError("settling needs a status: ok, failed or not_sent")
        finding = {"status": request.status, "error": None, "settled_by": caller, "note": request.note}
        mine = Ended(
            result=CallResult(route=call.route, status=request.status, warnings=[f"settled by {caller}"]),
            event=ended.event.model_copy(update=finding),
        )
        standing = await self._ledger.create("settled", request.id, mine)
        if standing.result.status != request.status:
            by = standing.event.settled_by
            raise ConflictError(f"{request.id} is already settled as {standing.result.status} by {by}")
        await self._executor.recorder.record(standing.event)
        return UnknownCalls(calls=[call])

    async def _accept(self, job: Job) -> Job:
        """Limits are charged first, so a refused call does not use up its idempotency key."""
        if limits := self._executor.policy.current.policy.limits:
            snapshot = await self._executor.follower.current()
            tools = [route.tool.key for call in job.calls if (route := snapshot.route(call.route))]
            await self._executor.limiter.charge(
                limits, self._executor.policy.current.with_groups(job.who), tools
            )
        return await self._ledger.create("job", job.id, job)

    async def _state(self, job: Job, deadline: float | None, until: float) -> Execution:
        """The job's state now, once anything that is due has been done."""
        for index in range(len(job.calls)):
            if approval := await self._executor.approvals.get(job.call_id(index)):
                deadline = _resume_by(approval)
        return await self._ledger.state(job) or await self._finish(job, deadline, until)

    async def _finish(self, job: Job, deadline: float | None, until: float) -> Execution:
        if execution := await self._runner.finish(job, deadline, until):
            return execution
        raise InProgressError(f"{job.id} has not ended yet; fetch it with `routebus result {job.id}`")

    async def _job(self, execution_id: str) -> Job:
        if job := await self._ledger.get("job", execution_id, Job):
            return job
        raise NotFoundError(f"{execution_id} is past its retention")

    async def _unknown_call(self, call_id: str, oversight: Oversight) -> UnknownCall | None:
        parts, ended = split_call_id(call_id), await self._ledger.ended(call_id)
        job = parts and await self._ledger.get("job", parts[0], Job)
        if not (parts and job and ended and ended.result.status == "unknown"):
            return None
        call = job.calls[parts[1]]
        if not oversight.may_settle(call.route, await self._executor.approvals.get(call_id)):
            return None
        route = (await self._executor.follower.current()).route(call.route)
        shown = (
            redact_arguments(route, call.arguments, self._executor.policy.current.routes)[0] if route else {}
        )
        return UnknownCall(
            id=call_id,
            execution_id=job.id,
            caller=job.caller,
            route=call.route,
            arguments=ended.result.arguments or shown,
            accepted_at=job.accepted_at,
        )


def _resume_by(approval: Approval) -> float:
    """An approved call may start for as long as its approval lasts, whatever was down meanwhile."""
    return approval.expires_at.timestamp() + DEFAULT_SECONDS


def _without_data(result: CallResult) -> CallResult:
    error = result.error and result.error.model_copy(update={"body": None})
    return result.model_copy(
        update={"data": None, "content": [], "error": error, "page": None, "headers": {}, "arguments": None}
    )
