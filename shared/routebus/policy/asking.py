"""What is known of the caller whose request is being served, beyond its name."""

from contextvars import ContextVar

from routebus_contracts.callers import Caller

verified: ContextVar[Caller | None] = ContextVar("routebus_verified", default=None)
"""Set for one request by whatever carried it, and never from the request's body."""


def asking(name: str) -> Caller:
    caller = verified.get()
    return caller if caller and caller.name == name else Caller(name)
