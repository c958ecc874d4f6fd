"""Masking what is sensitive in look-ups and selections.

A test's value is as sensitive as the argument that it helps to find, or as an argument of its field's name.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from routebus.catalog.records import with_value
from routebus.catalog.routes import Route
from routebus.catalog.snapshot import Snapshot
from routebus.config.planning import RouteSettings
from routebus.journal.sensitive import (
    MASK,
    Found,
    configured,
    marked,
    mask_arguments,
    mask_names,
    secret_names,
)
from routebus_contracts.plans import ToolCall
from routebus_contracts.selections import Lookup, Where

Routes = Mapping[str, RouteSettings]


def _is_sensitive(route: Route, path: Sequence[str], routes: Routes) -> bool:
    return bool(path and mask_arguments(route, with_value({}, tuple(path), "value"), routes)[1])


def _names_a_secret(field: str, among: Sequence[Route | None], routes: Routes) -> bool:
    spelled = {field, *field.split(".")}
    return bool(mask_names(dict.fromkeys(spelled, "value"), set())[1]) or any(
        not spelled.isdisjoint([*configured(route, routes), *(secret_names(route) if marked(route) else ())])
        for route in filter(None, among)
    )


def is_hidden(lookup: Lookup, route: Route, snapshot: Snapshot, routes: Routes) -> bool:
    """Whether the value that `lookup` finds for a call of `route` is sensitive."""
    among = [route, snapshot.route(lookup.route)]
    return _is_sensitive(route, lookup.argument, routes) or _names_a_secret(lookup.field, among, routes)


def redact_lookup(
    lookup: Lookup, route: Route, snapshot: Snapshot, routes: Routes, hidden: str = ""
) -> tuple[Lookup, Found]:
    """`route` is the call's. `hidden` names the sensitive argument that an outer look-up serves."""
    read = snapshot.route(lookup.route)
    hidden = hidden or (".".join(lookup.argument) if _is_sensitive(route, lookup.argument, routes) else "")
    arguments, found = mask_arguments(read, lookup.arguments, routes) if read else (lookup.arguments, [])
    tests, more = redact_tests(lookup.where, route, snapshot, routes, read, hidden)
    return replace(lookup, arguments=arguments, where=tests), [*found, *more]


def redact_tests(
    tests: Sequence[Where],
    route: Route,
    snapshot: Snapshot,
    routes: Routes,
    read: Route | None = None,
    hidden: str = "",
) -> tuple[list[Where], Found]:
    masked: list[Where] = []
    found: Found = []
    for test in tests:
        fields = (test.field, *test.or_fields)
        name = hidden or next((f for f in fields if _names_a_secret(f, [route, read], routes)), "")
        value, lookup = test.value, test.lookup
        if name and value is not None:
            found.append((name, value))
            value = MASK
        if lookup:
            lookup, more = redact_lookup(lookup, route, snapshot, routes, name)
            found += more
        masked.append(replace(test, value=value, lookup=lookup))
    return masked, found


def redact_steps(call: ToolCall, snapshot: Snapshot, routes: Routes) -> tuple[ToolCall, Found]:
    """A planned call's look-ups, condition and selection."""
    found: Found = []
    if not (call.lookups or call.condition or call.select) or not (route := snapshot.route(call.route)):
        return call, found

    def masked(lookup: Lookup) -> Lookup:
        lookup, more = redact_lookup(lookup, route, snapshot, routes)
        found.extend(more)
        return lookup

    if select := call.select:
        tests, more = redact_tests(select.where, route, snapshot, routes)
        found.extend(more)
        select = replace(select, where=tests)
    lookups, condition = (
        [masked(lookup) for lookup in call.lookups],
        call.condition and masked(call.condition),
    )
    return replace(call, lookups=lookups, condition=condition, select=select), found


def with_values(call: ToolCall, change: Callable[[Any], Any]) -> ToolCall:
    """The call with `change` made to every value in its look-ups and tests. Routes and fields stay."""

    def in_tests(tests: list[Where]) -> list[Where]:
        return [replace(t, value=change(t.value), lookup=t.lookup and in_lookup(t.lookup)) for t in tests]

    def in_lookup(lookup: Lookup) -> Lookup:
        arguments = {name: change(value) for name, value in lookup.arguments.items()}
        return replace(lookup, arguments=arguments, where=in_tests(lookup.where))

    return replace(
        call,
        lookups=[in_lookup(lookup) for lookup in call.lookups],
        condition=call.condition and in_lookup(call.condition),
        select=call.select and replace(call.select, where=in_tests(call.select.where)),
    )
