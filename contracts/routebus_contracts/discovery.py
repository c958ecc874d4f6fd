"""Looking at the catalog and the services, and telling the router how it did."""

from typing import Annotated, Any

import msgspec

from routebus_contracts.base import FORMAT, Message
from routebus_contracts.executions import Id
from routebus_contracts.plans import MAX_PATTERNS


class ToolsRequest(Message, kw_only=True):
    """A page of the routes that the caller may see. `schemas` adds self-contained input schemas.

    `words` keeps to the routes whose name or description has them all, best match first. `pinned` keeps
    to those that the configuration pins and that policy may let the caller use.
    """

    only: Annotated[list[str], msgspec.Meta(max_length=MAX_PATTERNS)] = []
    words: Annotated[str, msgspec.Meta(max_length=200)] = ""
    pinned: bool = False
    schemas: bool = False
    offset: Annotated[int, msgspec.Meta(ge=0)] = 0
    limit: Annotated[int, msgspec.Meta(ge=1, le=1_000)] = 100
    deadline: float | None = None
    format: int = FORMAT


class RouteCard(Message, kw_only=True):
    route: str
    tool: str = ""
    description: str = ""
    read_only: bool | None = None
    destructive: bool | None = None
    schema_fingerprint: str = ""
    input_schema: dict[str, Any] | None = None
    output_fields: list[str] = []


class Tools(Message, kw_only=True):
    registry_version: int
    total: int
    routes: list[RouteCard] = []
    format: int = FORMAT


class Feedback(Message, kw_only=True):
    """A verdict on a plan, by its caller or an admin.

    `route` names the right one; wrong with none means no route."""

    plan_id: Id
    correct: bool
    route: Annotated[str, msgspec.Meta(max_length=1_000)] | None = None
    deadline: float | None = None
    format: int = FORMAT


class Reach(Message, kw_only=True, omit_defaults=True):
    """What an executor can call: declared tools, and HTTP tools on allowed hosts, less those failing now."""

    declared: list[str] = []
    allowed_hosts: list[str] = []
    tripped: list[str] = []


class Searched(Message, kw_only=True):
    """The plan `id` offered these routes to a caller that will choose among them."""

    id: Id
    caller: str
    routes: list[str]
    format: int = FORMAT


class ServiceStatus(Message, kw_only=True):
    service: str
    id: str
    version: str
    reach: Reach | None = None
    details: dict[str, Any] = {}
    format: int = FORMAT
