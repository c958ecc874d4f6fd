"""A call's arguments, beginning with those that the caller and then the analyzer gave."""

from collections.abc import Iterable, Mapping
from typing import Any

from routebus.catalog.routes import Route
from routebus.planning.job import PlanJob
from routebus.planning.placement.sheet import Binding
from routebus_contracts.codec import CodecError, check_json
from routebus_contracts.plans import ArgumentSource


def bind(job: PlanJob, route: Route, *, advised: bool = True) -> Binding:
    binding, writes = Binding(), job.writes(route)
    if job.request.arguments:
        _bind_callers(binding, route, job.request.arguments)
    preferred = job.intent.preferred_endpoints
    # Values proposed for one endpoint must not end up in a write to another.
    if advised and job.intent.arguments and not (writes and preferred and route.id not in preferred):
        proposed = {k: v for k, v in job.intent.arguments.items() if k not in job.request.arguments}
        _bind_analyzers(binding, route, proposed)
    return binding


def _bind_callers(binding: Binding, route: Route, arguments: Mapping[str, Any]) -> None:
    places = _places(route, arguments)
    is_open = route.input_schema["additionalProperties"] is not False
    for name, value in arguments.items():
        if name in places or is_open:
            binding.put(places.get(name, name), value, ArgumentSource(origin="caller"))
        else:
            binding.spare.append(name)


def _bind_analyzers(binding: Binding, route: Route, proposed: Mapping[str, Any]) -> None:
    places = _places(route, proposed)
    for name, value in proposed.items():
        place = places.get(name)
        if place in binding.values:
            continue
        if place and _is_json(value) and route.accepts(place, value):
            binding.put(place, value, ArgumentSource(origin="analyzer"))
        else:
            binding.refused.append(name)


def _places(route: Route, names: Iterable[str]) -> dict[str, str]:
    """The parameter for each name: its own, else the only one with that alias, if nothing else claims it."""
    places = {name: name for name in names if name in route.parameters}
    claims: dict[str, list[str]] = {}
    for name in names:
        if name not in places:
            owners = [p.name for p in route.parameters.values() if name in p.aliases]
            if len(owners) == 1 and owners[0] not in places:
                claims.setdefault(owners[0], []).append(name)
    return places | {aliases[0]: owner for owner, aliases in claims.items() if len(aliases) == 1}


def _is_json(value: object) -> bool:
    try:
        check_json(value)
    except CodecError:
        return False
    return True
