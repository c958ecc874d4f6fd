"""Small tools, decision backends and a configuration for the audit log's tests."""

import zlib
from typing import Annotated

from pydantic import BaseModel, Field

from routebus.sources.python import tool_from_functions

SECRET = "hunter2-Zebra&Quartz"


class Order(BaseModel):
    id: int
    status: str
    total: float
    history: list[str]


def get_order(order_id: int) -> Order:
    """Look up an order's status and total."""
    if order_id % 13 == 0:
        raise LookupError(f"no order {order_id}")
    return Order(id=order_id, status="shipped", total=12.5, history=["placed", "paid", "packed"] * 10)


def list_orders(since: str = "") -> list[int]:
    """List the orders placed since a date."""
    return [1, 2]


def cancel_order(order_id: int) -> str:
    """Cancel an order."""
    return "cancelled"


def refund_order(order_id: int, amount: float = 1) -> str:
    """Refund money for an order."""
    return "refunded"


def log_in(user: str, password: Annotated[str, Field(json_schema_extra={"format": "password"})]) -> str:
    """Log in to a customer account."""
    raise PermissionError(f"{password} is not {user}'s password")


def forecast(city: str) -> str:
    """Get the weather forecast for a city."""
    return "rain"


def air_quality(city: str) -> int:
    """Get the air quality index for a city."""
    return 12


FUNCTIONS = {
    "shop": [get_order, list_orders, cancel_order, refund_order, log_in],
    "sky": [forecast, air_quality],
}


def tool(name, *, without=(), described=None):
    spec = tool_from_functions(name, [f for f in FUNCTIONS[name] if f.__name__ not in without])
    for endpoint in spec.endpoints:
        endpoint.read_only = endpoint.name not in ("cancel_order", "refund_order")
        endpoint.description = (described or {}).get(endpoint.name, endpoint.description)
    return spec


def first(request):
    return {"selections": [{"option_id": request.options[0].id}], "metadata": {"heard": request.query}}


def last(request):
    return {"selections": [{"option_id": request.options[-1].id}], "metadata": {"heard": request.query}}


def moody(request):
    """Chooses, abstains, invents an option or fails, by the request's words."""
    mood = zlib.crc32(request.query.encode()) % 8
    if mood == 0:
        raise ConnectionError
    odd = {1: {"abstained": True}, 2: {"selections": [{"option_id": "invented"}]}, 3: last(request)}
    return odd.get(mood) or first(request)


def broken(request):
    raise RuntimeError


TOOLS = "".join(
    f"[tools.{name}]\npython = {[f'tests.journal.shop:{f.__name__}' for f in functions]}\n"
    for name, functions in FUNCTIONS.items()
)
POLICY = """
[[policy.rules]]
name = "no-weather-for-mallory"
effect = "deny"
operation = "sky.*"
caller = "mallory"
hide = true

[[policy.rules]]
name = "refunds"
effect = "require_approval"
operation = "shop.refund_order"
"""


def deciding(backend, shadow=(), more=""):
    return (
        f'[decision]\nenabled = true\nendpoint_selection = true\ntimeout = 120\nbackend = "{backend}"\n'
        f"shadow = {list(shadow)}\n{more}\n"
    ) + "".join(
        f'[decision.backends.{name}]\nkind = "callable"\nfunction = "tests.journal.shop:{name}"\n'
        for name in (backend, *shadow)
    )
