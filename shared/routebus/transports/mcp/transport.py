"""Sending a call to an MCP tool."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import mcp
import msgspec
from mcp import types
from mcp.shared.exceptions import SessionNotFoundError
from msgspec.structs import replace

from routebus.base.errors import UnavailableError
from routebus.config.tools import ToolConfig
from routebus.transports.call import ArgumentError, Call, CallError
from routebus.transports.mcp.pool import Notice, Pool, Session
from routebus.transports.mcp.remote import CarriedError, carried_by, current_call
from routebus.transports.mcp.resources import uri_of
from routebus.transports.mcp.results import read_result
from routebus.transports.mcp.stdio import Child
from routebus.transports.outcome import Outcome
from routebus.transports.secrecy import Secrets
from routebus_contracts.jsontext import to_json

# Any other code can follow the work: a timeout, a closed connection, a crash, an answer that cannot be read.
_NEVER_RUN = (types.METHOD_NOT_FOUND, types.INVALID_PARAMS)
_RESTARTED = "the MCP session had ended and a new one was opened; state from earlier calls is gone"


class McpTransport:
    def __init__(self, config: ToolConfig, secrets: Secrets, notice: Notice | None = None) -> None:
        self._pool = Pool(config, secrets, notice)

    async def send(self, call: Call) -> Outcome:
        async with self._pool.lease(call.caller) as session:
            try:
                client = await session.client()
            except UnavailableError as error:
                raise CallError("unreachable", f"tools.{call.route.tool.key}: {error}", unwell=True) from None
            outcome = await _ask(client, session, call)
            restarted, session.replaces = session.replaces, False
            return replace(outcome, warnings=[_RESTARTED]) if restarted else outcome

    async def aclose(self) -> None:
        await self._pool.aclose()


def _request(client: mcp.Client, call: Call) -> Callable[[], Awaitable[Any]]:
    """What sends the call, once checked. Not `client.call_tool`, which sends some calls twice."""
    endpoint, facts = call.route.endpoint, call.route.endpoint.execution_metadata
    for argument, value in call.arguments.items():
        # Text that cannot be written raises here. Later it would end the session, not just this call.
        if msgspec.json.encode(value) != to_json(value):
            raise ArgumentError(argument, "MCP libraries would round its number; give at most 15 digits")
    if facts.get("method") == "resources/list":
        page = types.PaginatedRequestParams(cursor=call.arguments.get("cursor"))
        return partial(client.session.list_resources, params=page)
    if facts.get("method") == "resources/read":
        return partial(
            client.session.read_resource, uri_of(call.route, call.arguments), allow_input_required=True
        )
    wire_names = {p.name: p.wire_name for p in endpoint.parameters if p.wire_name}
    arguments = {wire_names.get(key, key): value for key, value in call.arguments.items()}
    name = str(facts.get("name") or endpoint.name)
    return partial(client.session.call_tool, name, arguments, allow_input_required=True)


async def _ask(client: mcp.Client, session: Session, call: Call) -> Outcome:
    send = _request(client, call)
    call.sent = call.sent or isinstance(session.link, Child)
    previous = current_call.set(call)
    try:
        return read_result(await send(), call)
    except CarriedError as error:
        raise error.error from None
    except mcp.MCPError as error:
        raise _failure(error, session, call.route.tool.key) from None
    finally:
        current_call.reset(previous)


def _failure(error: mcp.MCPError, session: Session, tool: str) -> CallError:
    if carried := carried_by(error):
        if carried.problem.status == 400 and "session" in str(carried.problem.body).lower():
            session.close()  # some servers say this, not 404, of a session that they have forgotten
        return carried
    if isinstance(error, SessionNotFoundError):
        session.close()
        message = "the MCP server has forgotten the session and did not run the call; send it again"
        return CallError("session_lost", message, answered=True, retry_after=0)
    if isinstance(error, mcp.ConnectionClosedError):
        link = session.link
        message = f"tools.{tool}: the MCP server {link.name} went away before it answered{link.last_words}"
        return CallError("connection_lost", message, unwell=True, retry_after=0)
    body = error.error.model_dump(mode="json", exclude_none=True)
    return CallError("tool_error", error.message, body=body, answered=error.code in _NEVER_RUN)
