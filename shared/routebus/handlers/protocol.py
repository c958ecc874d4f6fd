"""The shape of a handler, which the bus and the local client both serve."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple

from routebus_contracts.base import Message
from routebus_contracts.subjects import Operation


class Handler(NamedTuple):
    request: type[Message]
    serve: Callable[[str, Any], Awaitable[Message]]


Handlers = Mapping[Operation, Handler]
