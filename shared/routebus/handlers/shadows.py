"""Putting a finished plan's decisions to a backend that has no authority, and recording what it says."""

import asyncio
import time
from contextlib import suppress

from routebus.base.errors import AuditUnavailableError
from routebus.journal.recorder import Recorder
from routebus.models.sync_or_async import settled
from routebus.planning.drivers import Answerer, Deciding
from routebus_contracts.events import Planned, Shadowed
from routebus_contracts.questions import Decide, Decided, Failed

MAX_UNANSWERED = 256
"""Beyond this many, a shadow that has fallen behind is not asked."""

# Other metadata may quote the request, and these events are stored without redaction.
_KEPT = ("worker", "model", "seconds")


class Shadow:
    def __init__(self, name: str, decide: Deciding, recorder: Recorder) -> None:
        self._name, self._answer, self._recorder = name, Answerer(decide=decide), recorder
        self._asking: set[asyncio.Task[None]] = set()

    def follow(self, planned: Planned) -> None:
        """Call it once the plan is made and stored, so that a shadow can neither change nor delay it."""
        for number, exchange in enumerate(planned.exchanges):
            if isinstance(exchange.question, Decide) and len(self._asking) < MAX_UNANSWERED:
                task = asyncio.create_task(self._ask(planned, number))
                self._asking.add(task)
                task.add_done_callback(self._asking.discard)

    async def drain(self) -> None:
        await asyncio.gather(*self._asking)

    async def _ask(self, planned: Planned, number: int) -> None:
        started = time.perf_counter()
        unhurried = planned.request.model_copy(update={"deadline": None})
        answer = await settled(self._answer(unhurried, planned.exchanges[number].question))
        result = answer.result if isinstance(answer, Decided) else None
        if result:
            result.metadata = {key: result.metadata[key] for key in _KEPT if key in result.metadata}
        event = Shadowed(
            id=planned.id,
            caller=planned.caller,
            policy_version=planned.policy_version,
            backend=self._name,
            exchange=number,
            result=result,
            error=answer.kind if isinstance(answer, Failed) else None,
            seconds=time.perf_counter() - started,
        )
        with suppress(AuditUnavailableError):
            await self._recorder.record(event)
