"""Holding a response to its endpoint's output: checked against the schema, cut to the fields asked for."""

from collections.abc import Iterable, Iterator
from typing import Any

from routebus.catalog.records import Path, declared_paths, locate, records_at
from routebus.catalog.routes import Route

MAX_WARNINGS = 10
_PLACES_NAMED = 3
_SAMPLE = 50
_ABOUT_WHOLE_LISTS = ("minItems", "contains", "minContains")
"""Keywords that a sample may fail although its list passes."""
_ABSENT = object()
_TOO_DEEP = "the response could not be checked against its schema: it is nested too deeply"

# A key maps to the part of its value that is wanted; None wants all of it.
_Wanted = dict[str, "_Wanted | None"]
_Stray = tuple[tuple[str | int, ...], str]


def check_output(route: Route, data: Any) -> list[str]:
    """One line for each place where `data` strays; the items of a list count as one place."""
    try:
        places = _by_place(_strays(route, data))
    except (ValueError, RecursionError):
        return [_TOO_DEEP]
    lines = [
        f"{f'response field {place}' if place else 'the response'} strays from its schema: {how[:160]}"
        for place, how in places.items()
    ]
    return lines[:MAX_WARNINGS] + ["the response strays from its schema in more places"] * (
        len(lines) > MAX_WARNINGS
    )


def warn_of_strays(route: Route, data: Any, returned: Any) -> list[str]:
    """One short line at most, about the parts of `data` that are in `returned` whole."""
    try:
        places = sorted(_by_place(s for s in _strays(route, data) if _at(returned, s[0]) is _at(data, s[0])))
    except (ValueError, RecursionError):
        return [_TOO_DEEP]
    named = ", ".join(place.removeprefix("*.")[:40] or "its top" for place in places[:_PLACES_NAMED])
    others = " and elsewhere" * (len(places) > _PLACES_NAMED)
    return [f"the response strays from its schema at {named}{others}"] if places else []


def _strays(route: Route, data: Any) -> Iterator[_Stray]:
    if data is None or not route.endpoint.output_schema or route.output_checker.accepts(data):
        return iter(())
    # Listing every fault of a long list costs far more than finding that there is one.
    sampled = list(route.output_checker.problems(_sample(data), ignoring=_ABOUT_WHOLE_LISTS))
    return iter(sampled) if sampled else route.output_checker.problems(data)


def _sample(value: Any) -> Any:
    if isinstance(value, list):
        return [_sample(item) for item in value[:_SAMPLE]]
    return {key: _sample(item) for key, item in value.items()} if isinstance(value, dict) else value


def _at(value: Any, path: Iterable[str | int]) -> Any:
    for step in path:
        try:
            value = value[step]
        except (LookupError, TypeError):
            return _ABSENT
    return value


def _by_place(strays: Iterable[_Stray]) -> dict[str, str]:
    places: dict[str, str] = {}
    for path, how in strays:
        places.setdefault(".".join("*" if isinstance(step, int) else step for step in path)[:120], how)
        if len(places) > MAX_WARNINGS:
            break
    return places


def project(route: Route, data: Any, fields: list[str], listed: Path | None = None) -> Any:
    """`data` with only `fields`, in its own shape. `listed` is where its records are, if it is a list.

    What has none of the fields is kept whole.
    """
    declared = declared_paths(route)
    if not fields or (declared and declared.keys() <= set(fields)):
        return data
    records = [] if listed is None else records_at(data, listed)
    wanted: _Wanted = {}
    for name in fields:
        if listed is not None and (inner := locate(route, name, listed, records)):
            _want(wanted, ".".join((*listed, inner)))
        else:
            _want(wanted, locate(route, name, (), [data]) or declared.get(name, name))
    if listed and not records:
        _want(wanted, ".".join(listed))
    kept, found = _keep(data, wanted)
    return kept if found else data


def _want(wanted: _Wanted, path: str) -> None:
    *parents, last = path.split(".")
    for step in parents:
        if (below := wanted.setdefault(step, {})) is None:
            return
        wanted = below
    wanted[last] = None


def _keep(value: Any, wanted: _Wanted | None) -> tuple[Any, bool]:
    """The wanted part of `value`, and whether it had one."""
    if wanted is None or not isinstance(value, dict | list):
        return value, True
    if isinstance(value, list):
        items = [_keep(item, wanted) for item in value]
        if items and not any(found for _, found in items):
            return value, False
        return [item for item, _ in items], True
    kept = {}
    for key, item in value.items():
        below: Any = wanted
        for step in key.split("."):
            if not (below := below.get(step, False)):
                break
        if below is not False:
            part, found = _keep(item, below)
            kept[key] = part if found else item
    return kept, bool(kept)
