"""The way to one tool: its share of connections, its retries and its breaker, whatever the transport."""

import asyncio
import random
import time
from contextlib import nullcontext
from typing import Any

import msgspec
from msgspec.structs import replace

from routebus.base.errors import RoutebusError
from routebus.config.tools import ToolConfig
from routebus.transports.breaker import Breaker
from routebus.transports.call import Call, CallError, Transport, describe
from routebus.transports.outcome import Outcome
from routebus.transports.secrecy import Secrets

MAX_ERROR_BODY_BYTES = 8_192
MAX_DEPTH = 100
"""Common JSON libraries stop at 128 or 255 levels, and every way out adds a few of its own."""
_MAX_MESSAGE_CHARACTERS = 2_000
_BACKOFF_SECONDS = 0.1
_MAX_BACKOFF_SECONDS = 5.0
# A caller's short deadline says nothing about the tool, and must not trip the breaker for everyone.
_FAIR_WAIT_SECONDS = 5.0


class Channel:
    """One for each credential of a tool. They share the tool's `slots`, and nothing else."""

    def __init__(
        self, transport: Transport, config: ToolConfig, secrets: Secrets, slots: asyncio.Semaphore
    ) -> None:
        self.transport = transport
        self.calls = 0
        self.breaker = Breaker(config.breaker_failures, config.breaker_seconds)
        self._config, self._secrets = config, secrets
        self._slots = slots

    async def invoke(self, call: Call, deadline: float) -> Outcome:
        self.calls += 1
        try:
            with self._secrets.guarding_logs():
                return self._presentable(await self._guarded(call, deadline))
        except RecursionError:
            return call.ended_by(CallError("bad_response", "the response is nested too deeply"))
        finally:
            self.calls -= 1

    async def _guarded(self, call: Call, deadline: float) -> Outcome:
        key = call.route.tool.key
        if deadline <= time.time():
            return call.ended_by(CallError("expired", "the deadline passed before the call could be sent"))
        resting = CallError("circuit_open", f"{key} keeps failing, so calls on it are paused; try again soon")
        if self.breaker.open:
            return call.ended_by(resting)
        try:
            patience = min(deadline - time.time(), self._config.timeout)
            async with asyncio.timeout(patience) if self._slots.locked() else nullcontext():
                await self._slots.acquire()
        except TimeoutError:
            return call.ended_by(CallError("busy", f"every connection to {key} is in use; try again soon"))
        healthy = None
        try:
            if not self.breaker.admit(call):
                return call.ended_by(resting)
            outcome = await self._retrying(call, min(deadline - time.time(), self._config.timeout))
            healthy = True
            return outcome
        except CallError as error:
            healthy = False if error.unwell else error.answered or None
            return call.ended_by(error)
        finally:
            self.breaker.record(call, healthy)
            self._slots.release()

    async def _retrying(self, call: Call, seconds: float) -> Outcome:
        ends = time.monotonic() + seconds
        for attempt in range(self._config.retries if call.read_only else 0):
            try:
                return await self._attempt(call, ends - time.monotonic())
            except CallError as error:
                if error.retry_after is None:
                    raise
                backoff = min(_BACKOFF_SECONDS * 2**attempt, _MAX_BACKOFF_SECONDS) * random.uniform(0.5, 1)
                wait = max(error.retry_after, backoff)
                if time.monotonic() + wait + _BACKOFF_SECONDS >= ends:
                    raise
            await asyncio.sleep(wait)
        return await self._attempt(call, ends - time.monotonic())

    async def _attempt(self, call: Call, seconds: float) -> Outcome:
        try:
            async with asyncio.timeout(seconds):
                return await self.transport.send(call)
        except CallError:
            raise
        except TimeoutError:
            fair = seconds >= min(_FAIR_WAIT_SECONDS, self._config.timeout / 2)
            what = "did not answer" if call.sent else "could not be reached"
            raise CallError("timeout", f"the tool {what} within {seconds:.1f} s", unwell=fair) from None
        except RoutebusError as error:
            raise CallError(error.code, str(error)) from None
        except Exception as error:
            if isinstance(error, UnicodeEncodeError) and not call.sent:
                raise CallError("invalid_arguments", "an argument holds text that is not Unicode") from None
            raise CallError("transport_error", describe(error)) from None

    def _presentable(self, outcome: Outcome) -> Outcome:
        """Secrets go first: cutting a text could leave half of one, which would no longer be found."""
        scrub, error = self._secrets.scrub, outcome.error
        data, warnings = scrub(outcome.data), [scrub(w)[:_MAX_MESSAGE_CHARACTERS] for w in outcome.warnings]
        if data is not outcome.data and data != outcome.data:
            warnings.append("a credential was removed from the response")
        if _too_deep(data):
            data = msgspec.json.encode(data).decode()
            warnings.append(
                f"the response is nested more than {MAX_DEPTH} deep; it is passed on as JSON text"
            )
        if error:
            message = scrub(error.message)[:_MAX_MESSAGE_CHARACTERS]
            error = error.model_copy(update={"message": message, "body": _limited(scrub(error.body))})
        return replace(
            outcome,
            data=data,
            error=error,
            warnings=warnings,
            headers=scrub(outcome.headers),
            content=scrub(outcome.content),
        )


def _too_deep(data: Any) -> bool:
    level: list[Any] = [[data]]
    for _ in range(MAX_DEPTH + 1):
        members = (member for node in level for member in (node.values() if type(node) is dict else node))
        if not (level := [member for member in members if type(member) in (dict, list)]):
            return False
    return True


def _limited(body: Any) -> Any:
    encoded = body.encode(errors="replace") if isinstance(body, str) else msgspec.json.encode(body)
    if len(encoded) <= MAX_ERROR_BODY_BYTES:
        return encoded.decode() if _too_deep(body) else body
    return encoded[:MAX_ERROR_BODY_BYTES].decode(errors="ignore") + f"… [cut at {MAX_ERROR_BODY_BYTES} bytes]"
