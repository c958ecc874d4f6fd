"""Errors and warnings as the log holds them: without what a tool said, which may be data or a secret."""

import re

from routebus.catalog.routes import Route
from routebus.catalog.schemas import objects_in, reachable
from routebus_contracts.executions import Problem

_QUOTING = {
    "tool_error": "the tool reported an error",
    "transport_error": "the call broke off",
    "connection_lost": "the connection was lost",
    "unreachable": "the tool could not be reached",
    "lookup_failed": "a look-up failed",
    "incomplete": "a list could not be read to its end",
    "invalid_response": "the response strays from its schema",
}
_OURS = re.compile(r"the function raised \w+|the tool answered \d{3}[ A-Za-z-]*")
_STRAY = "the response strays from its schema at "
_CAUSED = ("the call took effect, but its answer is lost", "the list may not be whole")


def logged_error(error: Problem) -> Problem:
    message = error.message
    if plain := _QUOTING.get(error.code):
        message = ours[0] if (ours := _OURS.match(message)) else plain
    return Problem(code=error.code, message=message, status=error.status)


def logged_warnings(warnings: list[str], route: Route) -> list[str]:
    """A map's keys are data, so a place keeps only the names that the schema declares."""
    logged = []
    for warning in warnings:
        if warning.startswith(_STRAY):
            declared = _declared(route) | {"its top"}
            places = (place.split(".") for place in warning.removeprefix(_STRAY).split(", "))
            named = (".".join(step if step in declared else "*" for step in place) for place in places)
            warning = _STRAY + ", ".join(named)
        logged.append(next((start for start in _CAUSED if warning.startswith(start)), warning))
    return logged


def _declared(route: Route) -> set[str]:
    schema = route.endpoint.output_schema
    nodes = objects_in([schema, reachable(schema, route.shared)])
    return {name for node in nodes if isinstance(names := node.get("properties"), dict) for name in names}
