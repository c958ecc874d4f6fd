"""Sending a call that has been validated and authorised, and saying truthfully what became of it."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from routebus.catalog.completion import completed
from routebus.catalog.routes import Route
from routebus.config import personal
from routebus.config.tools import ToolConfig
from routebus.transports.call import Announcer, Call, CallError, Onward, ReadDocument, Transport
from routebus.transports.channel import Channel
from routebus.transports.outcome import Outcome
from routebus.transports.secrecy import Secrets
from routebus_contracts.callers import Caller
from routebus_contracts.discovery import Reach

_DEFAULTS = ToolConfig.model_construct()
_SHARED = "", ""
_CREDENTIALS_KEPT = 256


class Invoker:
    """The configuration decides how a tool is reached; a registry entry only describes its endpoints.

    `on_change` hears a tool's key when its MCP server announces a change.
    """

    def __init__(
        self,
        tools: Mapping[str, ToolConfig],
        allowed_hosts: list[str],
        read_document: ReadDocument,
        functions: Mapping[str, Sequence[Callable[..., Any]]] | None = None,
        reserved: personal.Reserved | None = None,
        on_change: Callable[[str, Announcer], None] | None = None,
    ) -> None:
        self._tools, self._allowed_hosts = dict(tools), list(allowed_hosts)
        self._read_document, self._on_change = read_document, on_change
        self._functions = dict(functions or {})
        self._personal = {key: personal.personal_references(tool) for key, tool in tools.items()}
        self._reserved = reserved or personal.Reserved()
        self._channels: dict[str, dict[tuple[str, str], Channel]] = {}
        self._slots: dict[str, asyncio.Semaphore] = {}
        self._closing: set[asyncio.Task[None]] = set()
        self._closed = False

    async def invoke(
        self,
        route: Route,
        arguments: dict[str, Any],
        *,
        caller: str,
        read_only: bool,
        deadline: float,
        groups: tuple[str, ...] = (),
        onward: Onward | None = None,
    ) -> Outcome:
        """Never raises, unless cancelled. `deadline` is in seconds since the epoch."""
        call, key = Call(route, completed(route, arguments), caller, read_only, onward=onward), route.tool.key
        if self._closed:
            return call.ended_by(CallError("unavailable", "the executor is shutting down; try again"))
        try:
            holder = self.holder(key, Caller(caller, groups))
        except personal.NoCredentialError as error:
            return call.ended_by(CallError(error.code, str(error)))
        return await self._channel(key, holder).invoke(call, deadline)

    def holder(self, key: str, caller: Caller) -> tuple[str, str]:
        """The caller and the group whose credential a call carries; empty where the tool has one for all."""
        templates = self._personal.get(key)
        return personal.holder_for(key, templates, caller, self._reserved) if templates else _SHARED

    def _channel(self, key: str, holder: tuple[str, str]) -> Channel:
        channels, declared = self._channels.setdefault(key, {}), self._tools.get(key)
        if not (channel := channels.pop(holder, None)):
            if declared and holder != _SHARED:
                declared = personal.held_by(declared, *holder)
                self._make_room(channels, declared.sessions if declared.mcp else _CREDENTIALS_KEPT)
            secrets, config = Secrets(), declared or _DEFAULTS
            slots = self._slots.setdefault(key, asyncio.Semaphore(config.connections))
            channel = Channel(self._transport(key, declared, secrets), config, secrets, slots)
        channels[holder] = channel
        return channel

    def _make_room(self, channels: dict[tuple[str, str], Channel], limit: int) -> None:
        """Close those that have been idle longest."""
        idle = [holder for holder, channel in channels.items() if not channel.calls]
        for holder in idle[: max(len(channels) + 1 - limit, 0)]:
            self._closing.add(task := asyncio.create_task(channels.pop(holder).transport.aclose()))
            task.add_done_callback(self._closing.discard)

    def _transport(self, key: str, config: ToolConfig | None, secrets: Secrets) -> Transport:
        if key in self._functions or (config and config.python):
            from routebus.transports.python import PythonTransport

            return PythonTransport(self._functions.get(key), config or _DEFAULTS)
        if config and config.mcp:
            from routebus.transports.mcp.transport import McpTransport

            return McpTransport(config, secrets, partial(self._on_change, key) if self._on_change else None)
        from routebus.transports.http.transport import HttpTransport

        return HttpTransport(config, self._allowed_hosts, secrets, self._read_document)

    def reach(self) -> Reach:
        return Reach(
            declared=sorted({*self._tools, *self._functions}),
            allowed_hosts=list(self._allowed_hosts),
            tripped=sorted(
                key for key, held in self._channels.items() if _SHARED in held and held[_SHARED].breaker.open
            ),
        )

    async def aclose(self) -> None:
        self._closed = True
        channels, self._channels = self._channels, {}
        transports = [channel.transport for held in channels.values() for channel in held.values()]
        await asyncio.gather(*self._closing, *(transport.aclose() for transport in transports))
