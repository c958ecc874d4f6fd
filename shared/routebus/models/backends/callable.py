"""The application's own model client as a backend."""

from collections.abc import Awaitable, Callable
from functools import partial

from routebus.models.backends.protocol import checked, without_metadata
from routebus.models.sync_or_async import then
from routebus_contracts.decisions import DecisionRequest, DecisionResult


class CallableDecisionBackend:
    """Wraps a sync or async function from a request to a `DecisionResult` or its dict."""

    def __init__(self, function: Callable[[DecisionRequest], object]) -> None:
        self.function = function

    def decide(self, request: DecisionRequest) -> DecisionResult | Awaitable[DecisionResult]:
        # The function gets a copy, so it cannot widen the options that its answer is checked against.
        return then(partial(self.function, without_metadata(request)), partial(checked, request))
