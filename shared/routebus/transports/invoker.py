"""Sending a call that has been validated and authorised, and saying truthfully what became of it."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from routebus.catalog.completion import completed
from routebus.catalog.routes import Route
from routebus.config.tools import ToolConfig
from routebus.transports.call import Call, CallError, Onward, ReadDocument, Transport
from routebus.transports.channel import Channel
from routebus.transports.outcome import Outcome
from routebus.transports.secrecy import Secrets
from routebus_contracts.discovery import Reach

_DEFAULTS = ToolConfig.model_construct()


class Invoker:
    """The configuration decides how a tool is reached; a registry entry only describes its endpoints."""

    def __init__(
        self,
        tools: Mapping[str, ToolConfig],
        allowed_hosts: list[str],
        read_document: ReadDocument,
        functions: Mapping[str, Sequence[Callable[..., Any]]] | None = None,
    ) -> None:
        self._tools, self._allowed_hosts = dict(tools), list(allowed_hosts)
        self._read_document = read_document
        self._functions = dict(functions or {})
        self._channels: dict[str, Channel] = {}
        self._closed = False

    async def invoke(
        self,
        route: Route,
        arguments: dict[str, Any],
        *,
        caller: str,
        read_only: bool,
        deadline: float,
        onward: Onward | None = None,
    ) -> Outcome:
        """Never raises, unless cancelled. `deadline` is in seconds since the epoch."""
        call, key = Call(route, completed(route, arguments), caller, read_only, onward=onward), route.tool.key
        if self._closed:
            return call.ended_by(CallError("unavailable", "the executor is shutting down; try again"))
        if key not in self._channels:
            secrets = Secrets()
            config = self._tools.get(key, _DEFAULTS)
            self._channels[key] = Channel(self._transport(key, secrets), config, secrets)
        return await self._channels[key].invoke(call, deadline)

    def _transport(self, key: str, secrets: Secrets) -> Transport:
        config = self._tools.get(key)
        if key in self._functions or (config and config.python):
            from routebus.transports.python import PythonTransport

            return PythonTransport(self._functions.get(key), config or _DEFAULTS)
        if config and config.mcp:
            from routebus.transports.mcp.transport import McpTransport

            return McpTransport(config, secrets)
        from routebus.transports.http.transport import HttpTransport

        return HttpTransport(config, self._allowed_hosts, secrets, self._read_document)

    def reach(self) -> Reach:
        return Reach(
            declared=sorted({*self._tools, *self._functions}),
            allowed_hosts=list(self._allowed_hosts),
            tripped=sorted(key for key, channel in self._channels.items() if channel.breaker.open),
        )

    async def aclose(self) -> None:
        self._closed = True
        channels, self._channels = self._channels, {}
        await asyncio.gather(*(channel.transport.aclose() for channel in channels.values()))
