"""The few endpoints that a language model is shown."""

from itertools import islice

from routebus.base.steps import Steps
from routebus.catalog.cards import card
from routebus.catalog.routes import Route
from routebus.config.planning import RetrievalSettings
from routebus.planning.scope import Scope
from routebus.ranking.index import Index
from routebus.ranking.ranking import rank
from routebus.reading.worded import Worded
from routebus_contracts.analysis import QueryIntent
from routebus_contracts.base import Json
from routebus_contracts.plans import PlanRequest

_LEXICAL = RetrievalSettings()


def shortlist(request: PlanRequest, index: Index, scope: Scope, size: int) -> Steps[list[Route]]:
    """The best lexical matches, made up to `size` with other routes: a model understands more than words."""
    ranking = yield from rank(
        index, request, QueryIntent(), Worded(request.query), _LEXICAL, allowed=scope.allowed, limit=size
    )
    routes = [ranked.route for ranked in ranking.candidates[:size]]
    return routes + list(
        islice((route for route in scope.routes() if route not in routes), size - len(routes))
    )


def cards(routes: list[Route]) -> list[Json]:
    return [card(route, schemas=True).model_dump() for route in routes]
