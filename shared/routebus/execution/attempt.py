"""One try at one call, and the claim protocol that keeps a write from being sent twice.

Whatever happens to a call, its `claim` key is created first. So a duplicate that would refuse the call
cannot contradict another executor that is already sending it.
"""

import time
from contextlib import suppress
from typing import Any

from routebus.base.errors import AuditUnavailableError
from routebus.execution.checks import Refusal
from routebus.execution.ledger import Claim, Ended, Job, Ledger, LedgerRecord
from routebus.journal.recorder import Recorder
from routebus_contracts.events import AnyEvent, Finished
from routebus_contracts.executions import CallResult, Problem

_RECHECK_SECONDS = 1.0


class NotYet(Exception):
    """Try the job again after `seconds`."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class Attempt:
    def __init__(self, job: Job, index: int, ledger: Ledger, recorder: Recorder, policy_version: str) -> None:
        self.job = job
        self.index, self.call = index, job.calls[index]
        self.id = job.call_id(index)
        self._ledger = ledger
        self._recorder = recorder
        self._started = time.monotonic()
        self.unrecorded: list[AnyEvent] = []
        self.context: dict[str, Any] = {
            "id": job.id,
            "caller": job.caller,
            "plan_id": job.plan_id,
            "index": index,
            "route": self.call.route[:1_000],
            "policy_version": policy_version,
        }

    def ending(self, result: CallResult, **details: Any) -> Ended:
        """`details` go into the event; it never holds the data or an upstream error's body."""
        error = result.error and result.error.model_copy(update={"body": None})
        seconds = time.monotonic() - self._started
        shown: dict[str, Any] = {"error": error, "warnings": result.warnings, "seconds": seconds}
        return Ended(result=result, event=Finished(**self.context, status=result.status, **(shown | details)))

    async def record(self, *events: AnyEvent) -> None:
        """Put the policy, what is unrecorded and these on record before acting, or refuse the call."""
        events, self.unrecorded = (*self.unrecorded, *events), []
        try:
            await self._recorder.policy()
            await self._recorder.record(*events)
        except AuditUnavailableError as error:
            raise Refusal("not_sent", error.code, str(error)) from None

    async def audit_again(self) -> None:
        if ended := await self._ledger.ended(self.id):
            await self._audited(ended)

    async def earlier(self) -> CallResult | None:
        """How the call ended, if anyone has claimed it."""
        claim = await self._ledger.get("claim", self.id, Claim)
        return await self._defer_to(claim) if claim else None

    async def claim(self, lease_until: float) -> CallResult | None:
        """`None` grants the right to send, once. Otherwise the call is someone else's."""
        mine = Claim(lease_until=lease_until)
        standing = await self._ledger.create("claim", self.id, mine)
        return None if standing is mine else await self._defer_to(standing)

    async def end_unclaimed(self, ended: Ended) -> CallResult:
        """End a call for which no write was sent."""
        mine = Claim(ended=ended)
        standing = await self._ledger.create("claim", self.id, mine)
        return await self._audited(ended) if standing is mine else await self._defer_to(standing)

    async def end_claimed(self, ended: Ended) -> CallResult:
        standing = await self._store_outcome(ended)
        if standing is ended:
            return await self._audited(ended)
        await self._recorder.record(ended.event.model_copy(update={"late": True}))
        return standing.result

    async def _defer_to(self, claim: Claim) -> CallResult:
        if ended := claim.ended or await self._ledger.get("outcome", self.id, Ended):
            return ended.result
        if (left := claim.lease_until - time.time()) > 0:
            raise NotYet(min(left, _RECHECK_SECONDS))
        message = (
            "its executor stopped before recording an outcome, so it may have taken effect and will not be "
            f"sent again; check the tool, then `routebus unknown settle {self.id}`"
        )
        problem = Problem(code="executor_lost", message=message)
        mine = self.ending(CallResult(route=self.call.route, status="unknown", error=problem))
        standing = await self._store_outcome(mine)
        return await self._audited(mine) if standing is mine else standing.result

    async def _store_outcome(self, ended: Ended) -> Ended:
        if ended.result.status == "unknown":
            await self._ledger.create("unknown", self.id, LedgerRecord())
        return await self._ledger.create("outcome", self.id, ended)

    async def _audited(self, ended: Ended) -> CallResult:
        error = ended.result.error
        # A call refused because the log is full cannot have that refusal logged.
        excused = (AuditUnavailableError,) if error and error.code == AuditUnavailableError.code else ()
        with suppress(*excused):
            await self._recorder.record(ended.event)
        return ended.result
