"""The write-once record of executions. A call's id is `<execution id>-<index>`.

| key | holds |
| --- | --- |
| `job.<execution>` | the accepted request |
| `approval.<call>`, `verdict.<call>` | a parked call, and the one decision on it |
| `claim.<call>` | the right to send; or at once the outcome, where no write was sent |
| `outcome.<call>` | how a claimed write ended |
| `unknown.<call>`, `settled.<call>` | a mark for listing, and an operator's finding |
| `found.<call>-<n>`, `found.<execution>-if<digest>` | a look-up's value, and a condition's verdict |
| `cursor.<cursor>` | where a list goes on |
| `notified.<hook>.<kind>.<call>` | a mark that a webhook has had its notice |
"""

from collections.abc import Callable, Collection
from datetime import datetime
from typing import Literal, TypeVar

import msgspec

from routebus.base.errors import StorageFormatError
from routebus.store.protocol import Store
from routebus_contracts.base import Message, new_id
from routebus_contracts.callers import Caller
from routebus_contracts.events import Finished
from routebus_contracts.executions import Approval, CallRequest, CallResult, Execution, Problem
from routebus_contracts.jsontext import from_json, to_json

FORMAT = 2


class LedgerRecord(Message, kw_only=True):
    """`token` makes each attempt's record distinct, so that its writer can tell whether it won."""

    format: int = FORMAT
    token: str = msgspec.field(default_factory=lambda: new_id("try"))


class Job(LedgerRecord, kw_only=True):
    id: str
    caller: str
    groups: tuple[str, ...] = ()
    plan_id: str | None = None
    calls: list[CallRequest]
    accepted_at: datetime
    deadline: float

    @property
    def who(self) -> Caller:
        """The caller as it was when it asked. An approved call goes out as this, whoever approved it."""
        return Caller(self.caller, self.groups)

    def call_id(self, index: int) -> str:
        return f"{self.id}-{index}"


class Parked(LedgerRecord, kw_only=True):
    approval: Approval


class Verdict(LedgerRecord, kw_only=True):
    state: Literal["approved", "rejected", "expired"]
    by: str | None = None
    note: str = ""
    at: datetime


class Ended(LedgerRecord, kw_only=True):
    """The event is kept with the result, so that any executor can audit it after a crash."""

    result: CallResult
    event: Finished


class Claim(LedgerRecord, kw_only=True):
    lease_until: float = 0.0
    ended: Ended | None = None


R = TypeVar("R", bound=LedgerRecord)
Kind = Literal[
    "job", "approval", "verdict", "claim", "outcome", "unknown", "settled", "found", "cursor", "notified"
]


class Ledger:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._watchers: list[tuple[Collection[Kind], Callable[[], None]]] = []

    def watch(self, kinds: Collection[Kind], wake: Callable[[], None]) -> None:
        """Call `wake` whenever this process stores a record of these kinds."""
        self._watchers.append((kinds, wake))

    async def create(self, kind: Kind, id: str, record: R) -> R:
        """The record that stands: `record` itself if this write won."""
        stored = to_json(record)
        standing = await self._store.create(f"{kind}.{id}", stored)
        for kinds, wake in self._watchers:
            if kind in kinds:
                wake()
        return record if standing == stored else _decode(standing, type(record))

    async def get(self, kind: Kind, id: str, shape: type[R]) -> R | None:
        stored = await self._store.get(f"{kind}.{id}")
        return None if stored is None else _decode(stored, shape)

    async def ids(self, kind: Kind) -> set[str]:
        return {key.partition(".")[2] for key in await self._store.keys(kind)}

    async def ended(self, call_id: str) -> Ended | None:
        claim = await self.get("claim", call_id, Claim)
        return (claim.ended or await self.get("outcome", call_id, Ended)) if claim else None

    async def state(self, job: Job) -> Execution | None:
        """Every call's current result; `None` while one is waiting its turn or running."""
        results: list[CallResult] = []
        for index in range(len(job.calls)):
            call_id = job.call_id(index)
            if ended := await self.ended(call_id):
                if ended.result.status == "unknown":
                    ended = await self.get("settled", call_id, Ended) or ended
                results.append(ended.result)
                continue
            parked = await self.get("approval", call_id, Parked)
            if not parked or await self.get("verdict", call_id, Verdict):
                return None
            message = f"it waits for a person to decide on the approval {call_id}"
            problem = Problem(code="approval_required", message=message)
            results += [
                CallResult(route=call.route, status="pending_approval", error=problem, approval_id=call_id)
                for call in job.calls[index:]
            ]
            break
        return Execution(id=job.id, plan_id=job.plan_id, results=results)


def _decode(stored: bytes, shape: type[R]) -> R:
    try:
        record = from_json(stored, shape)
    except msgspec.DecodeError as error:
        raise StorageFormatError(f"a ledger record cannot be read: {error}") from None
    if record.format > FORMAT:
        raise StorageFormatError(f"the ledger is in format {record.format}; upgrade Routebus")
    return record
