"""Finding the endpoint whose output can provide a missing identifier."""

from collections.abc import Callable

from routebus.analysis.text import terms
from routebus.catalog.routes import Route
from routebus.retrieval.index import Index


def supplier(
    index: Index, route: Route, parameter: str, allowed: Callable[[Route], bool] | None
) -> Route | None:
    wanted = terms(parameter)
    if len(wanted) < 2 or wanted[-1] != "id":
        return None
    for other in index.snapshot.entries[route.tool.key].routes.values():
        name = terms(other.endpoint.name)
        looks_up = wanted[-2] in name and {"search", "list"} & set(name)
        if looks_up and parameter not in other.parameters and (allowed is None or allowed(other)):
            return other
    return None
