"""Parked calls and the single verdict on each."""

import asyncio
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from typing import Literal

from routebus.base.errors import ConflictError, ForbiddenError, NotFoundError
from routebus.execution.ledger import Ledger, Parked, Verdict
from routebus.journal.abridged import abridged
from routebus_contracts.executions import Approval
from routebus_contracts.subjects import ANONYMOUS

_READ_AT_ONCE = 16


class ApprovalBook:
    def __init__(self, ledger: Ledger, owner: str | None = None) -> None:
        self._ledger = ledger
        self._own_approvers = (ANONYMOUS, owner)
        self._closed: set[str] = set()
        self._pending: dict[str, Approval] = {}
        self._reading = asyncio.Lock()

    async def get(self, approval_id: str) -> Approval | None:
        """The approval as it stands. Expiry is a verdict like any other, so it cannot race with approving."""
        if not (parked := await self._ledger.get("approval", approval_id, Parked)):
            return None
        verdict, now = await self._ledger.get("verdict", approval_id, Verdict), datetime.now(UTC)
        if not verdict and now >= parked.approval.expires_at:
            verdict = await self._ledger.create("verdict", approval_id, Verdict(state="expired", at=now))
        return _with_verdict(parked.approval, verdict)

    async def decide(
        self, approval_id: str, state: Literal["approved", "rejected"], by: str, note: str
    ) -> Approval:
        if not (approval := await self.get(approval_id)):
            raise NotFoundError(f"there is no approval {approval_id}; see `routebus approvals list`")
        if state == "approved" and by == approval.caller and by not in self._own_approvers:
            raise ForbiddenError(f"{by} made this call, so someone else must approve it")
        mine = Verdict(state=state, by=by, note=note, at=datetime.now(UTC))
        standing = await self._ledger.create("verdict", approval_id, mine)
        if standing is not mine:
            by_whom = f" by {standing.by}" if standing.by else ""
            raise ConflictError(
                f"{approval_id} is already {standing.state}{by_whom}; see `routebus result {approval_id}`"
            )
        return _with_verdict(approval, mine)

    async def lapse(self, approval_id: str) -> Approval | None:
        """For a call that has ended without this approval. `None` if it was never parked."""
        if not (parked := await self._ledger.get("approval", approval_id, Parked)):
            return None
        mine = Verdict(state="expired", note="its call had ended", at=datetime.now(UTC))
        return _with_verdict(parked.approval, await self._ledger.create("verdict", approval_id, mine))

    async def pending(self) -> list[Approval]:
        """Oldest first, with long arguments abridged. Each is read from the ledger only once."""
        await self._catch_up()
        now = datetime.now(UTC)
        return sorted(
            (approval for approval in self._pending.values() if approval.expires_at > now), key=place_of
        )

    async def unfinished(self) -> AsyncIterator[Approval]:
        """Decided or expired approvals whose call has not ended."""
        decided, now = await self._catch_up(), datetime.now(UTC)
        self._closed &= decided
        overdue = {id for id, approval in self._pending.items() if approval.expires_at <= now}
        for approval_id in (decided - self._closed) | overdue:
            if approval_id in decided and await self._ledger.ended(approval_id):
                self._closed.add(approval_id)
            elif approval := await self.get(approval_id):
                yield approval

    async def _catch_up(self) -> set[str]:
        """The ids of those that are decided."""
        async with self._reading:
            parked = await self._ledger.ids("approval")
            decided = parked & await self._ledger.ids("verdict")
            self._pending = {
                id: approval for id, approval in self._pending.items() if id in parked and id not in decided
            }
            new = list(parked - decided - self._pending.keys())
            for start in range(0, len(new), _READ_AT_ONCE):
                reads = (
                    self._ledger.get("approval", id, Parked) for id in new[start : start + _READ_AT_ONCE]
                )
                for found in filter(None, await asyncio.gather(*reads)):
                    self._pending[found.approval.id] = brief(found.approval)
            return decided


def brief(approval: Approval) -> Approval:
    """An abridged argument is named in `redacted`."""
    arguments, names = abridged(approval.arguments)
    return (
        approval.model_copy(update={"arguments": arguments, "redacted": [*approval.redacted, *names]})
        if names
        else approval
    )


def place_of(approval: Approval) -> str:
    """Orders approvals by age, and says where a page of them ended."""
    return f"{approval.requested_at.timestamp():020.6f}-{approval.id}"


def _with_verdict(approval: Approval, verdict: Verdict | None) -> Approval:
    if verdict is None:
        return approval
    return approval.model_copy(
        update={"state": verdict.state, "decided_by": verdict.by, "note": verdict.note}
    )
