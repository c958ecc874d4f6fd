"""Reads that pass straight through the executor that is asked, with no job, queue or claim.

Those guard against a second send, which a read does not mind. Its ruling is still on record before it is
sent, and its outcome before anyone hears of it. Only the copy that can be fetched again follows the answer.

| key on the shelf | holds | until |
| --- | --- | --- |
| `reading.<execution>` | a sign that a slow read's executor is alive | seconds after it was last renewed |
| `read.<execution>` | how the read ended | its result's time is up |
"""

import asyncio
import time
from collections.abc import Coroutine
from contextlib import suppress
from itertools import starmap
from typing import Any

from msgspec.structs import replace

from routebus.base.errors import InProgressError, UnavailableError
from routebus.execution.attempt import Attempt
from routebus.execution.ledger import Ended, Job, LedgerRecord, decode
from routebus.store.protocol import Shelf
from routebus_contracts.executions import CallRequest, CallResult
from routebus_contracts.jsontext import to_json

_SLOW_SECONDS, _RENEW_SECONDS, _ALIVE_SECONDS = 0.4, 1.0, 4.0
_POLL_SECONDS = 0.1
_BEHIND_SECONDS = 0.03
_MOST_BEHIND = 256
_PAUSES_FOR_COPY = (0, 0.05, 0.1, 0.3)


class Passed(LedgerRecord, kw_only=True):
    """`job` has no arguments. `ended` is missing while the read is under way.

    The shelf counts its time from the storing, which is after the answer, so `expires` says when it is up.
    """

    job: Job
    ended: Ended | None = None
    expires: float | None = None


def _bare(job: Job) -> Job:
    return replace(job, calls=[CallRequest(route=call.route) for call in job.calls])


class PassingAttempt(Attempt):
    passed: Passed | None = None

    async def end_unclaimed(self, ended: Ended) -> CallResult:
        # No queue would bring it back to be audited, so nothing may be fetchable before it is.
        await self._audit(ended.event)
        ended = replace(ended, read=True)
        plain = self._ledger.belongings.is_plain(ended.result, self.scrub)
        self.passed = Passed(job=_bare(self.job), ended=ended if plain else await self._shelved(ended))
        return ended.result


class PassingReads:
    def __init__(self, shelf: Shelf, keep_seconds: float) -> None:
        self._shelf, self._keep_seconds = shelf, keep_seconds
        self._unshelved: dict[str, bytes] = {}
        self._shelver: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[Any]] = set()

    async def run(self, job: Job, read: Coroutine[Any, Any, Passed | None], until: float) -> Passed | None:
        """The read goes on when its asker stops waiting."""
        reading = self._start(self._kept(read))
        slow = asyncio.get_running_loop().call_later(
            _SLOW_SECONDS, lambda: self._start(self._show_alive(job, reading))
        )
        reading.add_done_callback(lambda _: slow.cancel())
        await asyncio.wait([reading], timeout=until - time.time())
        if not reading.done():
            raise in_progress(job)
        passed: Passed | None = reading.result()
        return passed

    async def find(self, id: str, until: float) -> Passed | None:
        """Waits until then for one that is under way. `None` if there is none, or its executor has died."""
        pause = _POLL_SECONDS
        while True:
            alive = await self._shelf.get(f"reading.{id}")
            if stored := self._unshelved.get(id) or await self._shelf.get(f"read.{id}"):
                passed = decode(stored, Passed)
                return None if passed.expires and time.time() >= passed.expires else passed
            if not alive or time.time() >= until:
                return decode(alive, Passed) if alive else None
            await asyncio.sleep(min(pause, until - time.time()))
            pause = min(pause * 1.5, _RENEW_SECONDS / 2)

    async def find_lately_ended(self, id: str) -> Passed | None:
        """`find` for one that another executor may have answered just now, and is still storing."""
        for pause in _PAUSES_FOR_COPY:
            await asyncio.sleep(pause)
            if passed := await self.find(id, 0):
                return passed
        return None

    async def drain(self) -> None:
        while self._tasks:
            await asyncio.wait(self._tasks)

    async def _kept(self, read: Coroutine[Any, Any, Passed | None]) -> Passed | None:
        if not (passed := await read):
            return None
        passed.expires = time.time() + self._keep_seconds
        # A caller that must come back for parts, or to have a secret erased, may reach any executor.
        if (passed.ended and passed.ended.kept) or len(self._unshelved) >= _MOST_BEHIND:
            await self._shelve(passed.job.id, to_json(passed))
        else:
            self._unshelved[passed.job.id] = to_json(passed)
            self._shelver = self._shelver or self._start(self._shelve_behind())
        return passed

    async def _shelve_behind(self) -> None:
        try:
            while self._unshelved:
                await asyncio.sleep(_BEHIND_SECONDS)
                await asyncio.gather(*starmap(self._shelve, list(self._unshelved.items())))
        finally:
            self._shelver = None

    async def _shelve(self, id: str, stored: bytes) -> None:
        try:
            with suppress(UnavailableError):  # the caller that is waiting still gets it
                await self._shelf.put(f"read.{id}", stored, self._keep_seconds)
        finally:
            self._unshelved.pop(id, None)

    def _start(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    async def _show_alive(self, job: Job, reading: asyncio.Task[Any]) -> None:
        sign = to_json(Passed(job=_bare(job)))
        while not reading.done():
            with suppress(UnavailableError):
                await self._shelf.put(f"reading.{job.id}", sign, _ALIVE_SECONDS)
            await asyncio.wait([reading], timeout=_RENEW_SECONDS)


def in_progress(job: Job) -> InProgressError:
    return InProgressError(f"{job.id} has not ended yet; fetch it with `routebus result {job.id}`")
