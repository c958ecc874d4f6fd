"""Keeping long arguments out of the log, which would hold each several times and for good."""

from typing import Any

import msgspec
from msgspec.structs import replace

from routebus_contracts.base import Json, digest
from routebus_contracts.events import Planned
from routebus_contracts.questions import Analyzed

MAX_ARGUMENT_BYTES = 32 * 1024
"""Above the longest request in words, so a value that was read from one stays whole."""

_START = 200


def abridged(arguments: Json) -> tuple[Json, list[str]]:
    """Each long argument as its start, its size and its digest; and the names of those."""
    cut = {name: short for name, value in arguments.items() if (short := _shortened(value))}
    return arguments | cut if cut else arguments, list(cut)


def _shortened(value: Any) -> str | None:
    if len(encoded := msgspec.json.encode(value)) <= MAX_ARGUMENT_BYTES:
        return None
    start = value[:_START] if isinstance(value, str) else encoded[:_START].decode(errors="ignore")
    return f"{start}… [{len(encoded):,} bytes, digest {digest(value)}]"


def abridged_plan(event: Planned) -> Planned:
    arguments, names = abridged(event.request.arguments)
    if not names:
        return event
    exchanges = [
        replace(e, answer=Analyzed(intent=replace(intent, arguments=abridged(intent.arguments)[0])))
        if isinstance(e.answer, Analyzed) and (intent := e.answer.intent)
        else e
        for e in event.exchanges
    ]
    plan = event.plan and replace(
        event.plan, calls=[replace(call, arguments=abridged(call.arguments)[0]) for call in event.plan.calls]
    )
    request, redacted = replace(event.request, arguments=arguments), sorted({*event.redacted, *names})
    return replace(event, request=request, plan=plan, exchanges=exchanges, redacted=redacted)
