"""Which job a request stands for: a new one, the one that its key names, or one whose answer was never got.

A write with no key leaves marks on the shelf, under digests of what was called and of what was asked. Until
its caller sends a receipt, an identical request finds the marks and joins that job. So does one that
was made no later than the request that got the answer, however late it arrives.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from routebus.base.errors import ConflictError
from routebus.execution.ledger import Job, Ledger
from routebus_contracts.base import Json, digest, new_id
from routebus_contracts.executions import CallRequest, Execution, ExecutionRequest

REPEAT_SECONDS = 600.0
_PAUSES_FOR_RECEIPT = (0.02, 0.08, 0.2, 0.4)
WITHDRAWN = ("cancelled", "queue_full")
_RECEIPT_SECONDS = REPEAT_SECONDS + 3_700  # longer than any mark


def identity(calls: list[CallRequest]) -> str:
    return digest([[call.route, call.arguments, call.fields, *steps(call)] for call in calls])


def steps(call: CallRequest) -> list[Json]:
    """Nothing for a plain call, whose identity is part of ids that are stored."""
    if not (call.lookups or call.all) and (call.condition, call.select, call.cursor) == (None, None, None):
        return []
    keys = ("lookups", "condition", "select", "all", "cursor")
    found = {key: value for key, value in call.model_dump().items() if key in keys}
    return [found]


def _name(*parts: object) -> str:
    return f"exec-{digest(list(parts))[:24]}"


def unsent(execution: Execution | None, *codes: str) -> bool:
    """Whether every call ended with nothing sent; with `codes`, whether one of those is why."""
    results = execution.results if execution else []
    why = not codes or any(result.error and result.error.code in codes for result in results)
    return why and {result.status for result in results} == {"not_sent"}


class Intake:
    """One request's way to its job. `name` is where its key leads; `start_over` makes it lead further."""

    def __init__(self, ledger: Ledger, account: str, request: ExecutionRequest) -> None:
        self._ledger, self._account, self._request = ledger, account, request
        self._identity = identity(request.calls)
        planned = request.plan_id and [request.plan_id, self._identity]
        self._key = request.idempotency_key or planned or new_id("request")
        if request.keyless and request.idempotency_key:
            # A read may pass without a job to say that its key is taken, so its id must be its own.
            self._key = [request.idempotency_key, self._identity]
        self._reusable = bool(planned or (request.idempotency_key and not request.keyless))
        self.name = _name(account, self._key)

    async def job(self, mine: Job, writes: bool, accept: Callable[[Job], Awaitable[Job]]) -> Job:
        request = self._request
        marked = request.keyless and writes
        new = None
        if not (id := await self._ledger.named(self.name)):
            # A key that outlives its job gets a new id, under which no claim of the old job can remain.
            # Nor may a mark hold the name, which can yet come to lead elsewhere.
            id = new = new_id("exec") if self._reusable or marked else self.name
            if marked and not request.cancel:
                id = await self._follow_marks(id, mine.deadline)
            if id != self.name:
                id = await self._ledger.name(self.name, id)
        # The key is not stored, so a secret argument cannot be guessed from these.
        sealed, asked = (
            digest([self._key, self._identity]),
            request.asked and digest([self._key, request.asked]),
        )
        mine = replace(mine, id=id, origin=self.name, identity=sealed, asked=asked, awaited=marked)
        job = (id != new and await self._ledger.get("job", id, Job)) or await accept(mine)
        if job.origin is None:
            same = identity(job.calls) == self._identity
        else:
            same = self.joined(job) or job.identity == sealed or (asked is not None and job.asked == asked)
        if not same:
            raise ConflictError(
                "this idempotency key was used for another call; use a new key for a new call"
            )
        return job

    def joined(self, job: Job) -> bool:
        return job.origin not in (None, self.name)

    async def start_over(self, job: Job, execution: Execution, deadline: float) -> bool:
        """An earlier request that sent nothing is no answer to this one. A resend has its job's deadline."""
        again = unsent(execution) if self.joined(job) else unsent(execution, *WITHDRAWN)
        if again and self.joined(job):
            again = not _overtaken(self._request.made_at, await _receipt(self._ledger, job.id))
        if again := again and job.deadline != deadline:
            self.name = _name(self.name)
        return again

    async def _follow_marks(self, id: str, deadline: float) -> str:
        seconds, shelf = REPEAT_SECONDS + max(deadline - time.time(), 0), self._ledger.shelf
        for what in filter(None, (self._identity, self._request.asked)):
            mark, stale = _mark(self._account, what), None
            while (found := await shelf.swap(mark, stale, id.encode(), seconds)) != id.encode():
                if await _unanswered(self._ledger, found.decode(), self._request.made_at):
                    id = found.decode()
                    break
                stale = found
        return id


def _mark(account: str, what: str) -> str:
    return f"unanswered.{digest([account, what])[:32]}"


async def _receipt(ledger: Ledger, id: str) -> float | None:
    """When the request was made that got the job's answer."""
    return float(stored) if (stored := await ledger.shelf.get(f"answered.{id}")) else None


def _overtaken(made_at: float | None, receipt: float | None) -> bool:
    return made_at is not None and receipt is not None and made_at <= receipt


async def _unanswered(ledger: Ledger, id: str, made_at: float | None = None) -> bool:
    """Whether the caller lacked the job's answer when it made a request."""
    if (receipt := await _receipt(ledger, id)) is not None:
        return _overtaken(made_at, receipt)
    job = await ledger.get("job", id, Job)
    if not (state := job and await ledger.state(job)):
        return True
    if unsent(state):
        return False
    # A receipt is sent after the answer, so a quick repeat from elsewhere can overtake it.
    for pause in _PAUSES_FOR_RECEIPT:
        await asyncio.sleep(pause)
        if (receipt := await _receipt(ledger, id)) is not None:
            return _overtaken(made_at, receipt)
    return True


async def earlier_job(ledger: Ledger, account: str, key: str | None, asked: str) -> Job | None:
    """The job that these very words led to, under this key or with no answer got."""
    if key is None:
        id = (await ledger.shelf.get(_mark(account, asked)) or b"").decode()
        return await ledger.get("job", id, Job) if id and await _unanswered(ledger, id) else None
    name = _name(account, key)
    while (named := await ledger.named(name)) and (job := await ledger.get("job", named, Job)):
        if not unsent(await ledger.state(job), *WITHDRAWN):
            return job if job.asked == digest([key, asked]) else None
        name = _name(name)
    return None


async def note_receipt(ledger: Ledger, job: Job, made_at: float | None) -> None:
    if job.awaited:
        await ledger.shelf.swap(f"answered.{job.id}", None, repr(made_at or 0.0).encode(), _RECEIPT_SECONDS)
