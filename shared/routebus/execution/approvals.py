"""Parked calls and the single verdict on each."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime
from typing import Literal

from routebus.base.errors import ConflictError, ForbiddenError, NotFoundError
from routebus.execution.ledger import Ledger, Parked, Verdict
from routebus_contracts.executions import Approval
from routebus_contracts.subjects import ANONYMOUS


class ApprovalBook:
    def __init__(self, ledger: Ledger, owner: str | None = None) -> None:
        self._ledger = ledger
        self._own_approvers = (ANONYMOUS, owner)
        self._closed: set[str] = set()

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

    async def open(self) -> AsyncIterator[Approval]:
        """Approvals whose call has not ended: pending ones, and decided ones that nobody has resumed."""
        ids = await self._ledger.ids("approval")
        self._closed &= ids
        for approval_id in ids - self._closed:
            if await self._ledger.ended(approval_id):
                self._closed.add(approval_id)
            elif approval := await self.get(approval_id):
                yield approval


def _with_verdict(approval: Approval, verdict: Verdict | None) -> Approval:
    if verdict is None:
        return approval
    return approval.model_copy(
        update={"state": verdict.state, "decided_by": verdict.by, "note": verdict.note}
    )
