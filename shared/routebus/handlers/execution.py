"""The executor's requests: calls, results, approvals, and writes whose outcome is unknown."""

import time
from bisect import bisect_right
from collections.abc import Awaitable
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from functools import partial
from itertools import accumulate
from typing import Protocol

from msgspec.structs import replace

from routebus.base.errors import (
    BusyError,
    ConflictError,
    ForbiddenError,
    InputError,
    NotFoundError,
    UnplacedError,
)
from routebus.base.logs import request_id
from routebus.catalog.routes import Route
from routebus.catalog.snapshot import Snapshot
from routebus.execution.approvals import brief, place_of
from routebus.execution.checks import Refusal, visible_route
from routebus.execution.executor import Executor
from routebus.execution.intake import WITHDRAWN, Intake, earlier_job, note_receipt, steps, unsent
from routebus.execution.ledger import Ended, Job
from routebus.execution.oversight import Oversight
from routebus.execution.passing import Passed, PassingReads, in_progress
from routebus.execution.searches import Searches
from routebus.handlers.delivery import delivered, without_data
from routebus.handlers.protocol import Handler, Handlers
from routebus.journal.abridged import abridged
from routebus.journal.redaction import redact_arguments
from routebus.journal.sensitive import mask_names
from routebus.policy.asking import asking
from routebus.policy.authority import Authority
from routebus_contracts.codec import CodecError, check_json
from routebus_contracts.executions import (
    Approval,
    Approvals,
    ApprovalsRequest,
    CallRequest,
    CallResult,
    Delivery,
    Execution,
    ExecutionRequest,
    ResultRequest,
    Ruling,
    UnknownCall,
    UnknownCalls,
    UnknownRequest,
    split_call_id,
)
from routebus_contracts.jsontext import to_json
from routebus_contracts.subjects import ANONYMOUS

DEFAULT_SECONDS = 60.0
MAX_SECONDS = 3_600.0
MAX_LISTED = 500
_PAGE_BYTES = 512 * 1024
_LAST_MOMENT = 0.25
_TIME_TO_REPLY = 5.0


class Runner(Protocol):
    """Where jobs run: on the work queue, or in this process."""

    def waiting_for(self, job: Job) -> AbstractContextManager[None]:
        """Counts a caller among those who wait on the job's tool."""

    def require_room(self) -> None:
        """Raises if the store is full."""

    def admit(self, job: Job) -> None:
        """Raises if there is no room for a new job."""

    async def start(self, job: Job, deadline: float) -> None:
        """See that the job is run; calls not begun by `deadline` are not sent."""

    async def finish(self, job: Job, deadline: float | None, until: float) -> Delivery | None:
        """Start it too if there is a `deadline`, and wait for its state no later than `until`."""


def _until(deadline: float | None) -> float:
    now = time.time()
    return min(deadline, now + MAX_SECONDS) if deadline else now + DEFAULT_SECONDS


def _answer_by(deadline: float, wait: float | None) -> float:
    """A call that its deadline ends is given a moment to say so."""
    return min(deadline + _LAST_MOMENT, time.time() + (wait or MAX_SECONDS))


class Executing:
    def __init__(self, executor: Executor, runner: Runner) -> None:
        self._executor = executor
        self._ledger = executor.ledger
        self._runner = runner
        self.searches = Searches()
        self.passing = PassingReads(executor.ledger.shelf, executor.config.executor.result_seconds)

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
                check_json(steps(call))
        except CodecError as error:
            raise InputError(str(error)) from None
        follower, deadline = self._executor.follower, _until(request.deadline)
        current = follower.current()
        mine = Job(
            id="",
            caller=caller,
            groups=asking(caller).groups,
            plan_id=request.plan_id,
            search=self.searches.link(caller, request.calls[0].route, request.search),
            calls=request.calls,
            accepted_at=datetime.now(UTC),
            deadline=deadline,
        )
        intake = Intake(self._ledger, self._account(caller), request)
        with self._runner.waiting_for(mine):
            if passed := await self._pass(request, replace(mine, id=intake.name), current):
                return await self._passed(passed, request.whole)
            snapshot = await current
            routes = [snapshot.route(call.route) for call in request.calls]
            writes, mine.registry_version = any(map(self._writes, routes)), snapshot.version
            if request.cancel and not writes:  # a read that is under way has no claim to say so
                return Delivery(id="")
            while True:
                job = await intake.job(mine, writes, partial(self._accept, routes, request.cancel))
                request_id.set(job.id)
                if request.cancel and job.deadline == deadline:
                    await self._executor.withdraw(
                        job, "cancelled", "its caller cancelled it before it was sent"
                    )
                until = _answer_by(deadline, request.wait)
                if request.cancel:
                    state = await self._ledger.state(job)
                elif job.token == mine.token:
                    state = await self._begin(job, until)
                else:
                    state = await self._state(job, deadline, until)
                if not state or not await intake.start_over(job, state, deadline):
                    break
        if request.cancel or not state:
            return Delivery(id=job.id)
        return delivered(state, job, whole=request.whole, repeated=intake.joined(job))

    def _writes(self, route: Route | None) -> bool:
        return route is not None and not self._executor.policy.current.operation(route).read_only

    async def _pass(self, request: ExecutionRequest, job: Job, current: Awaitable[Snapshot]) -> Passed | None:
        """A key or a plan promises the same answer again, and look-ups are stored, so those need a job."""
        call, *more = request.calls
        keyed = request.idempotency_key and not request.keyless
        if keyed or request.cancel or request.plan_id or more or call.lookups or call.condition:
            return None
        until = _answer_by(job.deadline, request.wait)
        # The read is prepared while the registry's leader is asked, and anew if there has been a change.
        snapshot = await current if request.resent else self._executor.follower.latest
        while True:
            if (route := snapshot.route(call.route)) and not self._writes(route):
                request_id.set(job.id)
                if request.resent:
                    return await self.passing.find(job.id, until)
                job.registry_version, admit = snapshot.version, partial(self._admit, [route], job)
                read = self._executor.pass_read(job, snapshot, current, admit)
                if passed := await self.passing.run(job, read, until):
                    return passed
            if snapshot is (snapshot := await current):
                return None

    async def _passed(self, passed: Passed, whole: bool) -> Execution:
        if not passed.ended:
            raise in_progress(passed.job)
        return delivered(await self._ledger.delivery(passed.job, [passed.ended]), passed.job, whole=whole)

    async def _passed_result(self, passed: Passed, request: ResultRequest) -> Execution:
        kept, belongings = passed.ended and passed.ended.kept, self._ledger.belongings
        if request.receipt:
            if kept:
                await belongings.erase_secret(kept)
            return Delivery(id=passed.job.id)
        if request.part is None:
            return await self._passed(passed, request.whole)
        if not kept:
            raise NotFoundError(f"{request.id} has no response in parts")
        return Delivery(id=passed.job.id, part=await belongings.part(kept, request.part))

    async def result(self, caller: str, request: ResultRequest) -> Execution:
        deadline = _until(request.deadline)
        if request.asked:
            return await self._earlier(caller, request.asked, request, deadline)
        if request.id is None:
            raise InputError("a result needs the id of an execution or of a call")
        execution_id, index = split_call_id(request.id) or (request.id, 0)
        job = await self._ledger.get("job", execution_id, Job)
        passed = None if job else await self.passing.find_lately_ended(execution_id)
        if passed and self._made(caller, passed.job.caller):
            if not passed.ended:
                passed = await self.passing.find(execution_id, _answer_by(deadline, request.wait))
            if passed:
                return await self._passed_result(passed, request)
        own = job is not None and self._made(caller, job.caller)
        if job is None or not (own or await self._decided(caller, job)):
            raise NotFoundError(f"{caller} has no execution {request.id}; it may be past its retention")
        if own and request.receipt:
            await self._receive(job, request.made_at)
            return Delivery(id=job.id)
        if own and request.part is not None:
            if not ((ended := await self._ledger.standing(job.call_id(index))) and ended.kept):
                raise NotFoundError(f"{request.id} has no response in parts")
            return Delivery(id=job.id, part=await self._ledger.belongings.part(ended.kept, request.part))
        # Looking never starts a call. Past the deadline, running the job only closes what was abandoned.
        abandoned = job.deadline if job.deadline < time.time() else None
        state = await self._state(job, abandoned, _answer_by(deadline, request.wait))
        return delivered(state, job, whole=request.whole) if own else without_data(state, whole=request.whole)

    async def _earlier(self, caller: str, asked: str, request: ResultRequest, deadline: float) -> Execution:
        """A repeat is not planned again: the catalog, the tools' health and the time may all have changed."""
        key = request.idempotency_key
        if not (job := await earlier_job(self._ledger, self._account(caller), key, asked)):
            return Delivery(id="")
        request_id.set(job.id)
        with self._runner.waiting_for(job):
            state = await self._state(job, deadline, _answer_by(deadline, request.wait))
        if unsent(state, *(WITHDRAWN if key else ())):
            return Delivery(id="")
        state.calls = [replace(call, arguments=abridged(call.arguments)[0]) for call in job.calls]
        state.registry_version = job.registry_version
        return delivered(state, job, whole=request.whole, repeated=key is None)

    async def _receive(self, job: Job, made_at: float | None) -> None:
        await note_receipt(self._ledger, job, made_at)
        ends = [await self._ledger.standing(job.call_id(index)) for index in range(len(job.calls))]
        for ended in ends if all(ends) else ():
            if ended and ended.kept:
                await self._ledger.belongings.erase_secret(ended.kept)

    def _made(self, caller: str, maker: str) -> bool:
        return self._account(caller) == self._account(maker)

    async def _decided(self, caller: str, job: Job) -> bool:
        approvals = [await self._executor.approvals.get(job.call_id(n)) for n in range(len(job.calls))]
        return any(approval and approval.decided_by == caller for approval in approvals)

    def _seen_by(self, caller: str, job: Job, state: Delivery) -> Execution:
        return delivered(state, job, whole=False) if self._made(caller, job.caller) else without_data(state)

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
            return await self._page(
                [a for a in await book.pending() if oversight.may_decide(a)], request.after, oversight
            )
        if request.action == "void":
            return await self._void(caller, oversight, _until(request.deadline))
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
        if approved:
            self._runner.require_room()
        approval = await book.decide(request.id, "approved" if approved else "rejected", caller, request.note)
        request_id.set(approval.execution_id)
        job = await self._job(approval.execution_id)
        execution = await self._finish(job, _resume_by(approval), _until(request.deadline))
        return Approvals(
            approvals=[brief(oversight.shown(approval))], execution=self._seen_by(caller, job, execution)
        )

    async def _page(self, pending: list[Approval], after: str, oversight: Oversight) -> Approvals:
        """Whoever decides sees every argument whole, unless that one approval is more than a reply holds."""
        page, room = Approvals(total=len(pending)), min(_PAGE_BYTES, self._ledger.shelf.max_bytes // 2)
        for approval in (approval for approval in pending if place_of(approval) > after):
            if approval.redacted and (whole := await self._executor.approvals.get(approval.id)):
                approval = whole if len(to_json(whole)) < self._ledger.shelf.max_bytes - 2**14 else approval
            room -= len(to_json(approval))
            if page.approvals and (room < 0 or len(page.approvals) == MAX_LISTED):
                page.next = place_of(page.approvals[-1])
                break
            page.approvals.append(oversight.shown(approval))
        return page

    async def _void(self, caller: str, oversight: Oversight, deadline: float) -> Approvals:
        """As many as there is time for. `next` says that there are more."""
        book, voided = self._executor.approvals, Approvals()
        waiting = [*await book.pending(), *[approval async for approval in book.unfinished()]]
        for approval in filter(oversight.may_decide, waiting):
            if time.time() > deadline - _TIME_TO_REPLY and voided.total:
                voided.next = approval.id
                break
            job, index = await self._job(approval.execution_id), int(approval.id.rpartition("-")[2])
            if approval.state != "rejected" and await self._executor.void(job, index, caller):
                voided.total += 1
                await self._executor.withdraw(
                    job, "restored", "an earlier call of its plan was voided after a restore"
                )
        return voided

    async def resume_decided(self) -> None:
        """Close expired approvals, and resume those whose executor died just after the verdict."""
        async for approval in self._executor.approvals.unfinished():
            if job := await self._ledger.get("job", approval.execution_id, Job):
                await self._runner.start(job, _resume_by(approval))

    async def unknown(self, caller: str, request: UnknownRequest) -> UnknownCalls:
        oversight = await self._oversight(caller)
        if request.id is None:
            ids = await self._ledger.ids("unknown") - await self._ledger.ids("settled")
            calls = [call for id in ids if (call := await self._unknown_call(id, oversight))]
            oldest = sorted(calls, key=lambda call: call.accepted_at)[:MAX_LISTED]
            fitting = bisect_right(list(accumulate(len(to_json(call)) for call in oldest)), _PAGE_BYTES)
            return UnknownCalls(calls=oldest[: max(fitting, 1)], total=len(calls))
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

    async def _admit(self, routes: list[Route | None], job: Job) -> None:
        self._runner.admit(job)
        authority = self._executor.policy.current
        if limits := authority.policy.limits:
            tools = [route.tool.key for route in routes if route]
            await self._executor.limiter.charge(limits, authority.with_groups(job.who), tools)

    async def _accept(self, routes: list[Route | None], cancelled: bool, job: Job) -> Job:
        """Room and limits come first, so a refused call does not use up its idempotency key."""
        authority, belongings = self._executor.policy.current, self._ledger.belongings
        if not cancelled:
            await self._admit(routes, job)
        redacted = [_redacted(call, route, authority) for call, route in zip(job.calls, routes, strict=True)]
        if redacted != job.calls:
            seconds = self._executor.config.executor.retention_days * 86_400
            job = replace(job, calls=redacted, withheld=await belongings.keep_calls(job.calls, seconds))
        standing = await self._ledger.create("job", job.id, job)
        if job.withheld and standing is not job:
            await belongings.erase_calls(job.withheld)
        return standing

    async def _begin(self, job: Job, until: float) -> Delivery:
        try:
            return await self._finish(job, job.deadline, until)
        except BusyError:
            await self._executor.withdraw(job, "queue_full", "the executors' queue was full")
            if unsent(await self._ledger.state(job)):
                raise
        return await self._finish(job, None, until)

    async def _state(self, job: Job, deadline: float | None, until: float) -> Delivery:
        """The job's state now, once anything that is due has been done."""
        for index in range(len(job.calls)):
            if approval := await self._executor.approvals.get(job.call_id(index)):
                deadline = _resume_by(approval)
        return await self._ledger.state(job) or await self._finish(job, deadline, until)

    async def _finish(self, job: Job, deadline: float | None, until: float) -> Delivery:
        if execution := await self._runner.finish(job, deadline, until):
            return execution
        raise in_progress(job)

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
            arguments=ended.result.arguments or abridged(shown)[0],
            accepted_at=job.accepted_at,
        )


def _resume_by(approval: Approval) -> float:
    """An approved call may start for as long as its approval lasts, whatever was down meanwhile."""
    return approval.expires_at.timestamp() + DEFAULT_SECONDS


def _redacted(call: CallRequest, route: Route | None, authority: Authority) -> CallRequest:
    if route:
        return replace(call, arguments=redact_arguments(route, call.arguments, authority.routes)[0])
    return replace(call, arguments=mask_names(call.arguments, set())[0])
