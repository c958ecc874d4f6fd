"""One try at one call, and the claim protocol that keeps a write from being sent twice.

Whatever happens to a call, its `claim` key is created first. So a duplicate that would refuse the call
cannot contradict another executor that is already sending it.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

from msgspec.structs import replace

from routebus.base.errors import AuditUnavailableError, StoreFullError, UnavailableError
from routebus.execution.belongings import Kept
from routebus.execution.checks import Refusal
from routebus.execution.ledger import Claim, Ended, Job, Ledger, LedgerRecord
from routebus.journal.recorder import Recorder
from routebus.store.streams import NoAnswerError
from routebus_contracts.events import AnyEvent, ApprovalChanged, Finished
from routebus_contracts.executions import CallResult, Problem

T = TypeVar("T")

_RECHECK_SECONDS = 1.0
_LAST_WORD_SECONDS = 3.0
_LOST = "executor_lost"
_NOT_KEPT = Kept(name="lost")


class NotYet(Exception):
    """Try the job again after `seconds`."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class Attempt:
    """While `persists` says so, what only this process knows is offered to the store again and again."""

    def __init__(
        self,
        job: Job,
        index: int,
        ledger: Ledger,
        recorder: Recorder,
        policy_version: str,
        *,
        keep_seconds: float,
        persists: Callable[[], bool],
    ) -> None:
        self.keep_seconds, self._persists = keep_seconds, persists
        self.scrub: Callable[[Any], Any] = lambda value: value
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
            "search": job.search,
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
        earlier, self.unrecorded = self.unrecorded, []
        try:
            await self._recorder.policy()
            await self._recorder.record(*earlier, *events)
        except AuditUnavailableError as error:
            self.unrecorded += [event for event in earlier if isinstance(event, ApprovalChanged)]
            raise Refusal("not_sent", error.code, str(error)) from None

    async def audit_again(self) -> None:
        if ended := await self._ledger.ended(self.id):
            await self._audit(ended.event)

    async def earlier(self) -> CallResult | None:
        """How the call ended, if anyone has claimed it."""
        claim = await self._ledger.get("claim", self.id, Claim)
        return await self._defer_to(claim) if claim else None

    async def claimed(self) -> bool:
        return await self._ledger.get("claim", self.id, Claim) is not None

    async def claim(self, lease_until: float) -> CallResult | None:
        """`None` grants the right to send, once. Otherwise the call is someone else's."""
        mine = Claim(lease_until=lease_until)
        # A claim that was stored unbeknown to us would end as unknown, though nothing was sent.
        standing = await self._insist(lambda: self._ledger.create("claim", self.id, mine), NoAnswerError)
        return None if standing is mine else await self._defer_to(standing)

    async def end_unclaimed(self, ended: Ended) -> CallResult:
        """End a call for which no write was sent."""
        mine = Claim(ended=await self._shelved(replace(ended, read=True)))
        standing = await self._insist(lambda: self._ledger.create("claim", self.id, mine), NoAnswerError)
        if standing is not mine:
            return await self._defer_to(standing)
        await self._audit(ended.event)
        return ended.result

    async def end_claimed(self, ended: Ended) -> CallResult:
        mine = replace(ended, kept=_NOT_KEPT)

        async def store() -> Ended:
            nonlocal mine
            if mine.kept == _NOT_KEPT:  # room for the outcome may have come with room for the response
                mine = await self._shelved(ended)
            return await self._store_outcome(mine)

        standing = await self._insist(store, UnavailableError)
        if standing.token == ended.token:
            await self._audit(ended.event)
            return ended.result
        # Someone gave up on us and declared it unknown. What we know settles that.
        late = replace(mine, event=replace(ended.event, late=True))
        await self._audit(late.event)
        if ended.result.status != "unknown":
            await self._insist(lambda: self._ledger.create("settled", self.id, late), UnavailableError)
        return standing.result

    async def withdraw(self, code: str, message: str) -> None:
        """End it as not sent, unless it is claimed."""
        ended = self.ending(
            CallResult(route=self.call.route, status="not_sent", error=Problem(code=code, message=message))
        )
        mine = Claim(ended=ended)
        if await self._ledger.create("claim", self.id, mine) is mine:
            await self._audit(ended.event)

    async def declare_unknown(self, code: str, why: str) -> Ended:
        message = (
            f"{why}, so it may have taken effect and will not be sent again; "
            f"check the tool, then `routebus unknown settle {self.id}`"
        )
        problem = Problem(code=code, message=message)
        mine = self.ending(CallResult(route=self.call.route, status="unknown", error=problem))
        if (standing := await self._insist(lambda: self._store_outcome(mine), NoAnswerError)) is mine:
            await self._audit(mine.event)
        return standing

    async def _defer_to(self, claim: Claim) -> CallResult:
        give_up = time.monotonic() + _LAST_WORD_SECONDS
        while not (ended := claim.ended or await self._ledger.get("outcome", self.id, Ended)):
            if (left := claim.lease_until - time.time()) > 0:
                raise NotYet(min(left, _RECHECK_SECONDS))
            # The lease may have run out while the store was away, and its holder be waiting just as we were.
            if time.monotonic() > give_up:
                ended = await self.declare_unknown(_LOST, "its executor stopped before recording an outcome")
                break
            await asyncio.sleep(_RECHECK_SECONDS / 2)
        # Only a later call can need the data.
        return (
            await self._ledger.result(ended, whole=True)
            if self.index + 1 < len(self.job.calls)
            else ended.result
        )

    async def _shelved(self, ended: Ended) -> Ended:
        """What the ledger keeps for days: no more than the log does."""
        result, event = ended.result, ended.event
        bare = replace(result, data=None, content=[], headers={}, error=event.error, warnings=event.warnings)
        if bare == result:
            return ended
        calls, belongings = len(self.job.calls), self._ledger.belongings
        try:
            kept = await self._insist(
                lambda: belongings.keep(result, calls, self.keep_seconds, self.scrub), NoAnswerError
            )
        except StoreFullError:
            kept = _NOT_KEPT
        return replace(ended, result=bare, kept=kept)

    async def _store_outcome(self, ended: Ended) -> Ended:
        if ended.result.status == "unknown":
            await self._ledger.create("unknown", self.id, LedgerRecord())
        return await self._ledger.create("outcome", self.id, ended)

    async def _audit(self, event: Finished) -> None:
        if event.error and event.error.code == AuditUnavailableError.code and not self.unrecorded:
            # A call refused because the log is full cannot have that refusal logged.
            with suppress(AuditUnavailableError):
                await self._recorder.record(event)
        else:
            await self._insist(lambda: self._recorder.record(*self.unrecorded, event), AuditUnavailableError)
            self.unrecorded = []

    async def _insist(self, store: Callable[[], Awaitable[T]], passing: type[Exception]) -> T:
        while True:
            try:
                return await store()
            except passing:
                if not self._persists():
                    raise
            await asyncio.sleep(_RECHECK_SECONDS / 4)
