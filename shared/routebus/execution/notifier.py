"""Delivering notices to one webhook, at least once.

A call does nothing for its notices. They are read off the ledger afterwards: every approval, verdict and
unknown outcome with no `notified` mark is still owed, whoever stored it and whatever crashed since.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import cast

import httpx2

from routebus.base.errors import ConfigError
from routebus.base.logs import log
from routebus.catalog.reach import origin
from routebus.config.notify import NoticeType, Webhook
from routebus.config.secrets import reveal
from routebus.execution.ledger import Job, Kind, Ledger, LedgerRecord, Parked, Verdict
from routebus.execution.notices import Notice, NoticedCall, body_of, headers_for, signing_key
from routebus.policy.reload import LivePolicy
from routebus.store.protocol import Slots
from routebus.transports.call import CallError
from routebus.transports.http.connections import Connections
from routebus_contracts.base import digest
from routebus_contracts.executions import split_call_id

SOURCES: tuple[Kind, ...] = ("approval", "verdict", "unknown")
_SWEEP_SECONDS = 15.0
_SEND_SECONDS = 10.0
_MAX_BACKOFF_SECONDS = 60.0
_FAILURES_A_ROUND = 3
_DAY = 86_400


class Notifier:
    def __init__(self, hook: Webhook, console: str, ledger: Ledger, slots: Slots, policy: LivePolicy) -> None:
        self._hook, self._console = hook, console
        self._ledger, self._slots, self._policy = ledger, slots, policy
        self._name = digest([hook.url, hook.format, hook.operation, hook.caller])[:12]
        self._woken = asyncio.Event()
        self._passed: set[str] = set()
        self._failures: dict[str, int] = {}
        self._backoff = 0.0
        self.error: str | None = None
        try:
            self._destination()
        except ConfigError as error:  # calls go on without it, and their notices wait
            self.error = str(error)
            log.error("notice.misconfigured", error=self.error)

    def wake(self) -> None:
        self._woken.set()

    async def turn(self) -> None:
        """Deliver what is owed, then wait until there may be more."""
        self._woken.clear()
        await self._deliver_owed()
        self._backoff = min(self._backoff * 2 or 1, _MAX_BACKOFF_SECONDS) if self._failures else 0
        with suppress(TimeoutError):
            await asyncio.wait_for(self._woken.wait(), self._backoff or _SWEEP_SECONDS)

    async def enrol(self) -> float:
        """When this hook was first configured. Marks expire, so one that carries the time is made daily."""
        prefix = f"{self._name}.since."
        marks = [m.removeprefix(prefix) for m in await self._ledger.ids("notified") if m.startswith(prefix)]
        now = time.time()
        since = min((int(mark.partition(".")[0]) for mark in marks), default=int(now * 1000))
        if (today := f"{since}.{int(now // _DAY)}") not in marks:
            await self._ledger.create("notified", prefix + today, LedgerRecord())
        return since / 1000

    async def _deliver_owed(self) -> None:
        failed = 0
        async with aclosing(Connections()) as connections:
            async for mark, notice in self._owed():
                # The slot keeps executors from all sending it. A holder that dies only delays it.
                hold = await self._slots.take(f"notice.{mark}", time.time() + _SEND_SECONDS + 1)
                if hold.ticket is None:
                    self._failures.setdefault(mark, 0)
                    continue
                try:
                    if await self._ledger.get("notified", mark, LedgerRecord):
                        continue
                    self.error = await self._send(connections, notice)
                    if self.error is None:
                        await self._ledger.create("notified", mark, LedgerRecord())
                        self._failures.pop(mark, None)
                        continue
                finally:
                    await self._slots.release(hold.ticket)
                log.warning("notice.failed", id=notice.id, hook=self._hook.url, error=self.error)
                self._failures[mark] = self._failures.get(mark, 0) + 1
                if (failed := failed + 1) == _FAILURES_A_ROUND:
                    return

    async def _owed(self) -> AsyncIterator[tuple[str, Notice]]:
        """A call's notices come in order. Those that have failed least go first, so none blocks the rest."""
        since, told = await self.enrol(), await self._ledger.ids("notified")
        marks = {
            f"{self._name}.{kind}.{id}": (kind, id) for kind in SOURCES for id in await self._ledger.ids(kind)
        }
        self._passed &= marks.keys()
        owed = [mark for mark in marks if mark not in told and mark not in self._passed]
        self._failures = {mark: self._failures[mark] for mark in owed if mark in self._failures}
        tries = {marks[mark][1]: count for mark, count in self._failures.items()}
        held_up: set[str] = set()
        for mark in sorted(owed, key=lambda mark: tries.get(marks[mark][1], 0)):
            kind, id = marks[mark]
            if id in held_up:
                continue
            if notice := await self._notice(mark, kind, id, since):
                yield mark, notice
                if mark in self._failures:
                    held_up.add(id)

    async def _notice(self, mark: str, kind: Kind, id: str, since: float) -> Notice | None:
        hook, ledger = self._hook, self._ledger
        execution_id, index = split_call_id(id) or (id, 0)
        job, parked = await ledger.get("job", execution_id, Job), await ledger.get("approval", id, Parked)
        verdict = parked and await ledger.get("verdict", id, Verdict)
        if not job:
            self._passed.add(mark)
            return None
        call = NoticedCall(
            id=id, caller=job.caller, route=job.calls[index].route, url=f"{self._console}/#approvals/{id}"
        )
        if parked:
            approval = parked.approval
            call.request, call.rule, call.approvers = approval.request, approval.rule, approval.approvers
        if kind == "approval" and parked:
            call.expires_at = parked.approval.expires_at
            notice = Notice(type="approval.pending", timestamp=parked.approval.requested_at, data=call)
        elif kind == "verdict" and verdict:
            call.decided_by, call.note = verdict.by, verdict.note
            notice = Notice(
                type=cast(NoticeType, f"approval.{verdict.state}"), timestamp=verdict.at, data=call
            )
        else:
            if not (ended := await ledger.ended(id)):
                self._failures.setdefault(mark, 0)  # the mark is stored just before the outcome
                return None
            if ended.result.status != "unknown" or await ledger.get("settled", id, LedgerRecord):
                self._passed.add(mark)
                return None
            notice = Notice(type="call.unknown", timestamp=datetime.now(UTC), data=call)
        # A new hook hears of what still needs a person, but not of what was over before it came.
        if (
            (kind != "unknown" and verdict and verdict.at.timestamp() < since)
            or notice.type not in hook.events
            or not fnmatchcase(call.route, hook.operation)
            or not self._policy.current.among([hook.caller], job.who)
        ):
            self._passed.add(mark)
            self._failures.pop(mark, None)
            return None
        return notice

    def _destination(self) -> tuple[str, bytes | None]:
        """Read on each use, so that either can be rotated with no restart."""
        url = reveal(self._hook.url)
        if origin(url) is None:
            raise ConfigError(f"{self._hook.url} must hold an http:// or https:// URL with no password")
        return url, signing_key(reveal(self._hook.secret)) if self._hook.secret else None

    async def _send(self, connections: Connections, notice: Notice) -> str | None:
        """Why it was not delivered; never in words that hold the URL."""
        body = body_of(notice, self._hook.format)
        try:
            url, key = self._destination()
            headers = headers_for(notice.id, int(time.time()), body, key)
            request = httpx2.Request("POST", url, content=body, headers=headers)
            async with asyncio.timeout(_SEND_SECONDS), connections.exchange(request, None) as answer:
                return None if answer.is_success else f"it answered {answer.status_code}"
        except (ConfigError, CallError) as error:
            return str(error)
        except (httpx2.InvalidURL, TimeoutError) as error:
            return f"it did not answer ({type(error).__name__})"
