"""Where a service's metrics, traces and request log attach. With no observer, a hook is an empty loop."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from routebus.base.logs import request_id
from routebus_contracts.base import Message
from routebus_contracts.events import AnyEvent
from routebus_contracts.executions import ErrorReply

if TYPE_CHECKING:
    from nats.aio.msg import Msg


class Observer:
    """Called in the request's own task, so it must be quick and must not raise."""

    def answered(self, operation: str, caller: str, outcome: str, id: str, seconds: float) -> None:
        """`outcome` is "ok" or an error's code; `id` is the plan's or the execution's, if there is one."""

    def ended(self, id: str, route: str, status: str) -> None:
        """A call of the execution `id` has its outcome. `route` is empty unless it is a registered one."""

    def recorded(self, events: Sequence[AnyEvent], seconds: float) -> None:
        """The events are in the audit log, which took `seconds`."""

    def dequeued(self, seconds: float) -> None:
        """A message was taken from a queue for the first time, after `seconds` there."""

    def responded(self, route: str | None, status: int) -> None:
        """The gateway is sending an HTTP response."""


observers: list[Observer] = []


def answered(operation: str, caller: str, reply: Message, seconds: float) -> None:
    if observers:
        outcome = reply.error.code if type(reply) is ErrorReply else "ok"
        id = request_id.get() or getattr(reply, "id", "") or getattr(reply, "plan_id", "")
        for observer in observers:
            observer.answered(operation, caller, outcome, id, seconds)


def dequeued(message: "Msg") -> None:
    if observers and message.metadata.num_delivered == 1:
        seconds = max(time.time() - message.metadata.timestamp.timestamp(), 0)
        for observer in observers:
            observer.dequeued(seconds)
