"""The write-once record of executions. A call's id is `<execution id>-<index>`.

| key | holds |
| --- | --- |
| `job.<execution>` | the accepted request, with sensitive arguments redacted |
| `job.<name>` | the execution that a key leads to |
| `approval.<call>`, `verdict.<call>` | a parked call, and the one decision on it |
| `claim.<call>` | the right to send; or at once the outcome, where no write was sent |
| `outcome.<call>` | how a claimed write ended |
| `unknown.<call>`, `settled.<call>` | a mark for listing, and an operator's finding |
| `found.<call>-<n>`, `found.<execution>-if<digest>` | a look-up's value, and a condition's verdict |
| `cursor.<cursor>` | where a list goes on; it holds arguments, so it is on the shelf |
| `notified.<hook>.<kind>.<call>` | a mark that a webhook has had its notice |
"""

from collections.abc import Callable, Collection
from datetime import datetime
from typing import Literal, TypeVar

import msgspec

from routebus.base.errors import StorageFormatError
from routebus.execution.belongings import Belongings, Kept
from routebus.store.protocol import Shelf, Store
from routebus_contracts.base import Message, new_id
from routebus_contracts.callers import Caller
from routebus_contracts.events import Finished
from routebus_contracts.executions import Approval, CallRequest, CallResult, Delivery, Problem
from routebus_contracts.jsontext import from_json, to_json

FORMAT = 2
_CURSOR_SECONDS = 86_400
_GONE = "its response is no longer kept (executor.result_seconds)"


class LedgerRecord(Message, kw_only=True):
    """`token` makes each attempt's record distinct, so that its writer can tell whether it won."""

    format: int = FORMAT
    token: str = msgspec.field(default_factory=lambda: new_id("try"))


class Named(LedgerRecord, kw_only=True):
    """A job reads as this too, and leads to itself."""

    id: str


class Job(LedgerRecord, kw_only=True):
    """With `withheld`, `calls` are redacted and must not be sent. `awaited` asks its caller for a receipt.

    `origin` is the name of the request that made it; `identity` and `asked` are digests of that request.
    """

    id: str
    caller: str
    groups: tuple[str, ...] = ()
    plan_id: str | None = None
    search: str | None = None
    calls: list[CallRequest]
    accepted_at: datetime
    deadline: float
    registry_version: int = 0
    withheld: Kept | None = None
    origin: str | None = None
    identity: str | None = None
    asked: str | None = None
    awaited: bool = False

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
    """The event is kept with the result, so that any executor can audit it after a crash.

    With `kept`, `result` has nothing that the tool said. `read` means that no write was sent.
    """

    result: CallResult
    event: Finished
    kept: Kept | None = None
    read: bool = False


class Claim(LedgerRecord, kw_only=True):
    lease_until: float = 0.0
    ended: Ended | None = None


R = TypeVar("R", bound=LedgerRecord)
Kind = Literal[
    "job", "approval", "verdict", "claim", "outcome", "unknown", "settled", "found", "cursor", "notified"
]


class Ledger:
    def __init__(self, store: Store, shelf: Shelf) -> None:
        self._store, self.shelf = store, shelf
        self.belongings = Belongings(shelf)
        self._watchers: list[tuple[Collection[Kind], Callable[[], None]]] = []

    def watch(self, kinds: Collection[Kind], wake: Callable[[], None]) -> None:
        """Call `wake` whenever this process stores a record of these kinds."""
        self._watchers.append((kinds, wake))

    async def create(self, kind: Kind, id: str, record: R) -> R:
        """The record that stands: `record` itself if this write won."""
        stored = to_json(record)
        if kind == "cursor":
            await self.shelf.put(f"{kind}.{id}", stored, _CURSOR_SECONDS)
            return record
        standing = await self._store.create(f"{kind}.{id}", stored)
        for kinds, wake in self._watchers:
            if kind in kinds:
                wake()
        return record if standing == stored else decode(standing, type(record))

    async def get(self, kind: Kind, id: str, shape: type[R]) -> R | None:
        stored = await (self.shelf if kind == "cursor" else self._store).get(f"{kind}.{id}")
        return None if stored is None else decode(stored, shape)

    async def ids(self, kind: Kind) -> set[str]:
        return {key.partition(".")[2] for key in await self._store.keys(kind)}

    async def ended(self, call_id: str) -> Ended | None:
        claim = await self.get("claim", call_id, Claim)
        return (claim.ended or await self.get("outcome", call_id, Ended)) if claim else None

    async def standing(self, call_id: str) -> Ended | None:
        """How it ended, or what was found out later if that was unknown."""
        ended = await self.ended(call_id)
        if ended and ended.result.status == "unknown":
            return await self.get("settled", call_id, Ended) or ended
        return ended

    async def named(self, name: str) -> str | None:
        return found.id if (found := await self.get("job", name, Named)) else None

    async def name(self, name: str, execution_id: str) -> str:
        return (await self.create("job", name, Named(id=execution_id))).id

    async def result(self, ended: Ended, *, whole: bool = False) -> CallResult:
        """With the response, while that is kept."""
        if not ended.kept:
            return ended.result
        if result := await self.belongings.result(ended.kept, whole=whole):
            return result
        if ended.read and ended.result.status == "ok":
            problem = Problem(code="result_expired", message=f"{_GONE}; read it again, as a new call")
            return CallResult(route=ended.result.route, status="failed", error=problem)
        return msgspec.structs.replace(ended.result, warnings=[*ended.result.warnings, _GONE])

    async def state(self, job: Job) -> Delivery | None:
        """Every call's current result; `None` while one is waiting its turn or running."""
        ends: list[Ended] = []
        while len(ends) < len(job.calls) and (ended := await self.standing(job.call_id(len(ends)))):
            ends.append(ended)
        call_id = job.call_id(len(ends))
        if len(ends) < len(job.calls) and (
            not await self.get("approval", call_id, Parked) or await self.get("verdict", call_id, Verdict)
        ):
            return None
        return await self.delivery(job, ends)

    async def delivery(self, job: Job, ends: list[Ended]) -> Delivery:
        """The calls after those that have ended are waiting for an approval."""
        rest, call_id = job.calls[len(ends) :], job.call_id(len(ends))
        state = Delivery(
            id=job.id, plan_id=job.plan_id, reads=[n for n, ended in enumerate(ends) if ended.read]
        )
        for ended in ends:
            state.results.append(result := await self.result(ended))
            gone = _GONE in result.warnings or result.status != ended.result.status
            state.parts.append(ended.kept.parts if ended.kept and not gone else 0)
            state.receipt |= bool(ended.kept and ended.kept.secret and not rest)
        problem = Problem(
            code="approval_required", message=f"it waits for a person to decide on the approval {call_id}"
        )
        for call in rest:
            state.results.append(
                CallResult(route=call.route, status="pending_approval", error=problem, approval_id=call_id)
            )
            state.parts.append(0)
        return state


def decode(stored: bytes, shape: type[R]) -> R:
    try:
        record = from_json(stored, shape)
    except msgspec.DecodeError as error:
        raise StorageFormatError(f"a ledger record cannot be read: {error}") from None
    if record.format > FORMAT:
        raise StorageFormatError(f"the ledger is in format {record.format}; upgrade Routebus")
    return record
