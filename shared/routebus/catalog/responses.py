"""Holding a response to its endpoint's output: checked against the schema, cut to the fields asked for."""

from collections.abc import Iterable
from typing import Any

from routebus.catalog.routes import Route

MAX_WARNINGS = 10
_SAMPLE = 50
_ABOUT_WHOLE_LISTS = ("minItems", "contains", "minContains")
"""Keywords that a sample may fail although its list passes."""

# A key maps to the part of its value that is wanted; None wants all of it.
_Wanted = dict[str, "_Wanted | None"]


def check_output(route: Route, data: Any) -> list[str]:
    """One warning for each place where `data` strays; the items of a list count as one place."""
    if data is None or not route.endpoint.output_schema:
        return []
    try:
        if route.output_checker.accepts(data):
            return []
        # Listing every fault of a long list costs far more than finding that there is one.
        found = _by_place(route.output_checker.problems(_sample(data), ignoring=_ABOUT_WHOLE_LISTS))
        return found or _by_place(route.output_checker.problems(data))
    except (ValueError, RecursionError):
        return ["the response could not be checked against its schema: it is nested too deeply"]


def _sample(value: Any) -> Any:
    if isinstance(value, list):
        return [_sample(item) for item in value[:_SAMPLE]]
    return {key: _sample(item) for key, item in value.items()} if isinstance(value, dict) else value


def _by_place(problems: Iterable[tuple[tuple[str | int, ...], str]]) -> list[str]:
    warnings: dict[str, None] = {}
    for path, message in problems:
        place = ".".join("*" if isinstance(step, int) else step for step in path)[:120]
        subject = f"response field {place}" if place else "the response"
        warnings[f"{subject} strays from its schema: {message[:160]}"] = None
        if len(warnings) > MAX_WARNINGS:
            return [*list(warnings)[:MAX_WARNINGS], "the response strays from its schema in more places"]
    return list(warnings)


def project(route: Route, data: Any, fields: list[str]) -> Any:
    """`data` with only `fields`, in its own shape. What has another shape than declared is kept whole."""
    declared = {field.name: field.path or [field.name] for field in route.endpoint.output_fields}
    if not fields or (declared and declared.keys() <= set(fields)):
        return data
    wanted: _Wanted = {}
    for name in fields:
        _want(wanted, declared.get(name, [name]))
    kept, found = _keep(data, wanted)
    return kept if found else data


def _want(wanted: _Wanted, path: list[str]) -> None:
    for step in path[:-1]:
        if (below := wanted.setdefault(step, {})) is None:
            return
        wanted = below
    wanted[path[-1]] = None


def _keep(value: Any, wanted: _Wanted | None) -> tuple[Any, bool]:
    """The wanted part of `value`, and whether it had one."""
    if wanted is None:
        return value, True
    if isinstance(value, list) and "*" in wanted:
        items = [_keep(item, wanted["*"]) for item in value]
        if items and not any(found for _, found in items):
            return value, False
        return [item for item, _ in items], True
    if not isinstance(value, dict):
        return value, True
    kept, any_found = {}, False
    for key, item in value.items():
        if key in wanted:
            part, found = _keep(item, wanted[key])
            kept[key] = part if found else item
            any_found = True
    return kept, any_found
