"""Finding the endpoint whose output can provide a missing identifier."""

import re

from routebus.catalog.routes import Route
from routebus.ranking import shapes
from routebus.ranking.documents import ADMIN, DEPRECATED, SEARCH, Profile
from routebus.ranking.index import Index
from routebus.ranking.matches import Allowed
from routebus.text.actions import READS, Action
from routebus.text.words import terms, words

_MAX_CONSIDERED = 200
_LOOKS_UP = frozenset(terms("search find lookup"))
_PLACEHOLDER = re.compile(r"\{[^{}]*\}")


def supplier(index: Index, route: Route, parameter: str, allowed: Allowed) -> Route | None:
    """A read of the same tool that lists or finds the things that `parameter` identifies."""
    if not (thing := _identified(index, route, parameter)):
        return None
    required = _required(route) - {parameter}
    parent = (route.endpoint.path or "").partition(f"/{{{parameter}}}")[0]
    found = []
    for other in _lookups(index, route.tool.key).get(thing[-1], ())[:_MAX_CONSIDERED]:
        wanted = _required(other.route)
        further = [name for name in wanted - required if shapes.is_id(words(name))]
        if other.route is route or parameter in wanted or further or (allowed and not allowed(other.route)):
            continue
        is_parent = bool(parent) and (other.route.endpoint.path or "").removesuffix(".json") == parent
        strays = len(set(other.subject) - _LOOKS_UP - set(thing) - set(terms(" ".join(required))))
        returns_it = any(field.name == parameter for field in other.route.endpoint.output_fields)
        if is_parent or returns_it or strays <= 1:
            variant, searches = other.marks & (DEPRECATED | ADMIN), other.marks & SEARCH
            found.append((not is_parent, bool(variant), strays, not searches, other.route.id, other.route))
    return min(found, key=lambda each: each[:-1])[-1] if found else None


def first_supplier(index: Index, route: Route, allowed: Allowed) -> Route | None:
    ids = (name for name, p in route.parameters.items() if p.required and shapes.is_id(words(name)))
    return next(filter(None, (supplier(index, route, name, allowed) for name in ids)), None)


def _identified(index: Index, route: Route, parameter: str) -> list[str]:
    """What the id is of: from its name, else its place in the path, else the endpoint's name."""
    before, placed, _ = (route.endpoint.path or "").partition(f"/{{{parameter}}}")
    if not shapes.is_id(words(parameter)):
        return []
    if named := terms(parameter)[:-1]:
        return named
    if placed:
        return terms(_PLACEHOLDER.sub("", before.rpartition("/")[2]))
    return list(index.profiles[index.slot(route)].subject[:1])


def _required(route: Route) -> set[str]:
    return {name for name, parameter in route.parameters.items() if parameter.required}


def _lookups(index: Index, tool: str) -> dict[str, list[Profile]]:
    """A tool's lists and searches by what they are about, plainest first. Made when first needed."""
    if (found := index.lookups.get(tool)) is None:
        found = {}
        profiles = (index.profiles[index.slot(r)] for r in index.snapshot.entries[tool].routes.values())
        for profile in sorted(profiles, key=lambda each: (len(each.subject), each.route.id)):
            if profile.action is Action.LIST or (profile.action in READS and profile.marks & SEARCH):
                last = _PLACEHOLDER.sub("", profile.route.endpoint.path or "").rpartition("/")[2]
                for term in dict.fromkeys([*profile.subject, *terms(last)]):
                    found.setdefault(term, []).append(profile)
        index.lookups[tool] = found
    return found
