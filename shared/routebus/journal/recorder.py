"""Writing events, with the policy and settings that they name."""

import asyncio
import time
from contextlib import suppress
from typing import Literal

from msgspec.structs import replace

from routebus.base import hooks
from routebus.base.errors import AuditUnavailableError, RoutebusError
from routebus.base.logs import request_id
from routebus.journal.abridged import abridged
from routebus.journal.log import AuditLog
from routebus.policy.reload import LivePolicy
from routebus_contracts.base import Json, new_id
from routebus_contracts.events import AnyEvent, Checked, Configured, Refused


def _abridged(event: AnyEvent) -> AnyEvent:
    if not isinstance(event, Checked):
        return event
    arguments, names = abridged(event.arguments)
    return replace(event, arguments=arguments, redacted=sorted({*event.redacted, *names})) if names else event


class Recorder:
    """With no log, as for `--catalog`, nothing is stored."""

    def __init__(self, log: AuditLog | None, policy: LivePolicy) -> None:
        self.log = log
        self._policy = policy
        self._announcing = asyncio.Lock()
        self._announced: dict[str, str] = {}

    async def record(self, *events: AnyEvent) -> None:
        if self.log:
            started = time.perf_counter()
            await self.log.record(*map(_abridged, events))
            for observer in hooks.observers:
                observer.recorded(events, time.perf_counter() - started)

    async def policy(self) -> None:
        authority = self._policy.current
        await self.announce("policy", authority.version, authority.content)

    async def announce(
        self, kind: Literal["policy", "settings", "reach"], version: str, content: Json
    ) -> None:
        if self._announced.get(kind) == version:
            return
        async with self._announcing:
            if self._announced.get(kind) != version:
                await self.record(
                    Configured(id=version, caller=self._policy.author, kind=kind, content=content)
                )
                self._announced[kind] = version

    async def refusal(self, operation: str, caller: str, error: RoutebusError) -> None:
        """Audit a request that was turned away. Nothing ran, so a full log does not change the answer."""
        if error.recorded:
            return
        request_id.set(id := new_id("refusal"))
        with suppress(AuditUnavailableError):
            await self.record(
                Refused(
                    id=id,
                    caller=caller,
                    policy_version=self._policy.current.version,
                    operation=operation,
                    error=error.problem,
                )
            )

    async def follow_policy(self) -> None:
        """Run until cancelled, reloading the policy and recording each version."""
        while True:
            with suppress(
                AuditUnavailableError
            ):  # the next request tries again, and is refused if it must be
                await self.policy()
            await self._policy.changed()
