"""Sending a call to an MCP tool."""

from dataclasses import replace

import mcp
import msgspec
from mcp import types
from mcp.shared.exceptions import SessionNotFoundError

from routebus.base.errors import UnavailableError
from routebus.config.tools import ToolConfig
from routebus.transports.call import ArgumentError, Call, CallError
from routebus.transports.mcp.pool import Pool, Session
from routebus.transports.mcp.remote import carried_by, current_call
from routebus.transports.mcp.results import read_result
from routebus.transports.mcp.stdio import Child
from routebus.transports.outcome import Outcome
from routebus.transports.secrecy import Secrets
from routebus_contracts.jsontext import to_json

# Any other code can follow the work: a timeout, a closed connection, a crash, an answer that cannot be read.
_NEVER_RUN = (types.METHOD_NOT_FOUND, types.INVALID_PARAMS)
_RESTARTED = "the MCP session had ended and a new one was opened; state from earlier calls is gone"


class McpTransport:
    def __init__(self, config: ToolConfig, secrets: Secrets) -> None:
        self._pool = Pool(config, secrets)

    async def send(self, call: Call) -> Outcome:
        async with self._pool.lease(call.caller) as session:
            try:
                client = await session.client()
            except UnavailableError as error:
                raise CallError("unreachable", str(error), unwell=True) from None
            outcome = read_result(await _call_tool(client, session, call), call)
            restarted, session.replaces = session.replaces, False
            return replace(outcome, warnings=[_RESTARTED]) if restarted else outcome

    async def aclose(self) -> None:
        await self._pool.aclose()


async def _call_tool(client: mcp.Client, session: Session, call: Call) -> types.CallToolResult:
    endpoint = call.route.endpoint
    name = str(endpoint.execution_metadata.get("name") or endpoint.name)
    wire_names = {p.name: p.wire_name for p in endpoint.parameters if p.wire_name}
    arguments = {wire_names.get(key, key): value for key, value in call.arguments.items()}
    for argument, value in arguments.items():
        # Text that cannot be written raises here. Later it would end the session, not just this call.
        if msgspec.json.encode(value) != to_json(value):
            raise ArgumentError(argument, "MCP libraries would round its number; give at most 15 digits")
    call.sent = call.sent or isinstance(session.link, Child)
    previous = current_call.set(call)
    try:
        # Not `client.call_tool`, which sends some calls a second time.
        result = await client.session.call_tool(name, arguments, allow_input_required=True)
    except mcp.MCPError as error:
        raise _failure(error, session) from None
    finally:
        current_call.reset(previous)
    if not isinstance(result, types.CallToolResult):
        raise CallError("input_required", "the tool asks for input in mid-call, which Routebus cannot give")
    return result


def _failure(error: mcp.MCPError, session: Session) -> CallError:
    if carried := carried_by(error):
        if carried.problem.status == 400 and "session" in str(carried.problem.body).lower():
            session.close()  # some servers say this, not 404, of a session that they have forgotten
        return carried
    if isinstance(error, SessionNotFoundError):
        session.close()
        message = "the MCP server has forgotten the session and did not run the call; send it again"
        return CallError("session_lost", message, answered=True, retry_after=0)
    if isinstance(error, mcp.ConnectionClosedError):
        message = f"the MCP server {session.link.name} went away before it answered{session.link.last_words}"
        return CallError("connection_lost", message, unwell=True, retry_after=0)
    body = error.error.model_dump(mode="json", exclude_none=True)
    return CallError("tool_error", error.message, body=body, answered=error.code in _NEVER_RUN)
