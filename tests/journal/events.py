"""Ready-made events, and reading a whole log."""

from routebus.journal.export import json_lines
from routebus.journal.filters import EVERYTHING
from routebus_contracts.events import Finished, Refused
from routebus_contracts.executions import Problem


def refusal(id, message="no", caller="alice"):
    return Refused(id=id, caller=caller, operation="plan", error=Problem(code="bad_request", message=message))


def ending(id, **fields):
    return Finished(id=id, **{"caller": "alice", "route": "shop.get_order", "status": "ok"} | fields)


async def events_in(reader, where=EVERYTHING):
    return [entry.event async for entry in reader.entries(where)]


async def exported(reader, where=EVERYTHING):
    return [line async for line in json_lines(reader, where)]
