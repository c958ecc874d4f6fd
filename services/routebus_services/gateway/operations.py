"""An operation of the HTTP API. Its handler's annotations drive both decoding and the OpenAPI document."""

import asyncio
import codecs
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_type_hints

import msgspec
import nats.errors
from msgspec import inspect
from nats.aio.client import Client as Connection
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response

from routebus.base.errors import DeadlineError, ForbiddenError, InputError, RoutebusError, UnavailableError
from routebus.client import Client
from routebus.config.gateway import Role
from routebus.config.load import Config
from routebus.journal.reader import AuditReader
from routebus.policy.reload import LivePolicy
from routebus.registry.log import CommitLog
from routebus_contracts import codec, subjects
from routebus_services.gateway.hangups import unless_gone
from routebus_services.gateway.identity import Identity
from routebus_services.gateway.responses import MediaTypeError, error_response, json_response

BUS_ONLY = frozenset({"deadline", "format"})
"""Keys that HTTP leaves out: the gateway sets the one, and the path stands for the other."""


@dataclass(frozen=True)
class Bus:
    client: Client
    nc: Connection
    registry: CommitLog
    audit: AuditReader
    config: Config
    policy: LivePolicy


@dataclass(frozen=True)
class Visit:
    """One request's view of the bus."""

    bus: Bus
    identity: Identity

    @property
    def client(self) -> Client:
        caller = self.identity.caller
        if caller.groups or caller.admin or not subjects.is_token(caller.name):
            return self.bus.client.vouching_for(caller)
        return self.bus.client.as_caller(caller.name)


@dataclass(frozen=True)
class ApiOperation:
    """A handler takes a `Visit`, then any of `body`, `query` and the path's parameters."""

    method: str
    path: str
    handler: Callable[..., Awaitable[object]]
    role: Role | None = None

    @cached_property
    def types(self) -> dict[str, Any]:
        hints = get_type_hints(self.handler, include_extras=True)
        return {name: kind for name, kind in hints.items() if kind is not Visit}

    async def respond(self, bus: Bus, request: Request) -> Response:
        identity: Identity = request.state.identity
        try:
            if self.role and self.role not in identity.roles:
                raise ForbiddenError(f"{identity.caller.name} lacks the {self.role} role")
            arguments = await self._arguments(request)
            return json_response(
                await unless_gone(request.state.gone, self._run(Visit(bus, identity), arguments))
            )
        except RoutebusError as error:
            return error_response(error)

    async def _run(self, visit: Visit, arguments: dict[str, Any]) -> object:
        if not visit.bus.nc.is_connected:
            raise UnavailableError("the gateway has lost its connection to NATS, and is reconnecting")
        # The client has deadlines of its own; a search of the audit log has only this one.
        seconds = visit.bus.client.timeout if self.role == "admin" else None
        try:
            async with asyncio.timeout(seconds):
                return await self.handler(visit, **arguments)
        except TimeoutError:
            raise DeadlineError("no answer came in time; narrow the request") from None
        except nats.errors.Error as error:
            raise UnavailableError(f"NATS did not answer ({error})") from None

    async def _arguments(self, request: Request) -> dict[str, Any]:
        types, path = self.types, request.path_params
        if not all(value.isprintable() for value in path.values()):
            raise InputError("the path has a control character")
        try:
            arguments = {
                name: msgspec.convert(value, types[name], strict=False) for name, value in path.items()
            }
            if "query" in types:
                arguments["query"] = _query(request.query_params, types["query"])
            if "body" in types:
                arguments["body"] = _body(
                    request.headers.get("content-type", ""), await request.body(), types["body"]
                )
        except (msgspec.ValidationError, codec.CodecError) as error:
            raise InputError(str(error)) from None
        return arguments


def _refuse_bus_keys(keys: Iterable[str]) -> None:
    if found := BUS_ONLY.intersection(keys):
        raise InputError(f"Object contains unknown field `{min(found)}`")


def _query(given: QueryParams, kind: type[msgspec.Struct]) -> object:
    _refuse_bus_keys(given)
    struct = inspect.type_info(kind)
    assert isinstance(struct, inspect.StructType)
    types = {field.name: field.type for field in struct.fields}
    return msgspec.convert({name: _value(given.getlist(name), types.get(name)) for name in given}, kind)


def _value(texts: list[str], kind: inspect.Type | None) -> object:
    """Only numbers and switches are read from text; lax conversion would take `0` for a time."""
    kind = kind.types[0] if isinstance(kind, inspect.UnionType) else kind
    kind = kind.type if isinstance(kind, inspect.Metadata) else kind
    if isinstance(kind, inspect.ListType) or len(texts) > 1:
        return texts
    if isinstance(kind, inspect.IntType | inspect.BoolType):
        with suppress(msgspec.ValidationError):  # left as text, it is refused with the parameter's name
            return msgspec.convert(texts[0], int if isinstance(kind, inspect.IntType) else bool, strict=False)
    return texts[0]


def _body(content_type: str, data: bytes, kind: type[msgspec.Struct]) -> object:
    # A browser asks before it sends this type to another site, and is never told yes.
    if content_type.partition(";")[0].strip().lower() != codec.JSON:
        raise MediaTypeError(f"send the body with `Content-Type: {codec.JSON}`")
    fields = codec.decode(data.removeprefix(codecs.BOM_UTF8), dict[str, Any])
    _refuse_bus_keys(fields)
    return msgspec.convert(fields, kind)
