"""Names in the configuration that match nothing in the registry. A misspelt safeguard guards nothing."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from routebus.catalog.routes import Route
from routebus.catalog.schemas import objects_in, reachable
from routebus.config.load import Config
from routebus_contracts.callers import GROUP


def unmatched_names(config: Config, routes: Sequence[Route]) -> Iterator[str]:
    for number, rule in enumerate(config.policy.rules, 1):
        where = f"policy rule {rule.name or number}"
        yield from _unmatched(where, rule.operation, list(rule.when), routes)
    for pattern, settings in config.routes.items():
        yield from _unmatched("[routes]", pattern, settings.sensitive, routes)
    tools = {route.tool.key for route in routes}
    for number, limit in enumerate(config.policy.limits, 1):
        if not any(fnmatchcase(tool, limit.tool) for tool in tools):
            yield f"policy limit {number}: {limit.tool!r} matches no tool"
    if not config.gateway.oidc:  # an identity provider may give any group
        for where, pattern in _caller_patterns(config):
            if pattern.startswith(GROUP) and not any(fnmatchcase(GROUP + g, pattern) for g in config.groups):
                yield f"{where}: {pattern!r} matches no group of [groups]"


def _caller_patterns(config: Config) -> Iterator[tuple[str, str]]:
    lists = {f"groups.{name}": members for name, members in config.groups.items()}
    lists |= {f"tools.{key}.callers": tool.callers or [] for key, tool in config.tools.items()}
    for number, rule in enumerate(config.policy.rules, 1):
        lists[f"policy rule {rule.name or number}"] = [rule.caller, *rule.approvers]
    lists |= {f"policy limit {n}": [limit.caller] for n, limit in enumerate(config.policy.limits, 1)}
    lists |= {f"notify {n}": [hook.caller] for n, hook in enumerate(config.notify, 1)}
    return ((where, pattern) for where, patterns in lists.items() for pattern in patterns)


def _unmatched(where: str, pattern: str, arguments: list[str], routes: Sequence[Route]) -> Iterator[str]:
    matched = [route for route in routes if fnmatchcase(route.id, pattern)]
    if not matched:
        yield f"{where}: {pattern!r} matches no route"
    elif arguments:
        declared = {name for route in matched for name in _names(route)}
        for name in arguments:
            if name not in declared and not declared.issuperset(name.split(".")):
                yield f"{where}: no route of {pattern!r} declares the argument {name!r}"


def _names(route: Route) -> Iterator[str]:
    for node in objects_in([route.input_schema, reachable(route.input_schema, route.shared)]):
        if isinstance(properties := node.get("properties"), dict):
            yield from properties
