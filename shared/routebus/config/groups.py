"""`[groups]`, and the patterns that name callers: `alice`, `web-*` or `group:web`."""

from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Annotated

from msgspec.structs import replace
from pydantic import AfterValidator

from routebus_contracts.callers import GROUP, Caller


def _pattern(text: str) -> str:
    name = text.removeprefix(GROUP)
    # Either slip would match nobody, and a deny rule that matches nobody guards nothing.
    if not name or name != name.strip() or name.lower().startswith((GROUP, "groups:")):
        raise ValueError(f'must be a caller such as "alice" or "web-*", or a group such as "{GROUP}web"')
    return text


def _group(name: str) -> str:
    if not name.strip() or name.startswith(GROUP):
        raise ValueError(f"a group's own name is written without {GROUP}")
    return name


CallerPattern = Annotated[str, AfterValidator(_pattern)]
Groups = dict[Annotated[str, AfterValidator(_group)], list[CallerPattern]]


def groups_named(pattern: str, caller: Caller) -> list[str]:
    if not pattern.startswith(GROUP):
        return []
    return [group for group in caller.groups if fnmatchcase(group, pattern.removeprefix(GROUP))]


def names(pattern: str, caller: Caller) -> bool:
    if pattern.startswith(GROUP):
        return bool(groups_named(pattern, caller))
    return fnmatchcase(caller.name, pattern)


def any_names(patterns: Iterable[str], caller: Caller) -> bool:
    return any(names(pattern, caller) for pattern in patterns)


def with_groups(caller: Caller, groups: Mapping[str, Sequence[str]]) -> Caller:
    """The caller with every configured group that holds it, directly or through another group."""
    while joined := [
        name for name, members in groups.items() if name not in caller.groups and any_names(members, caller)
    ]:
        caller = replace(caller, groups=(*caller.groups, *joined))
    return caller
