"""Where a tool's requests may go. The registry proposes an address; only the configuration can trust one."""

import asyncio

from routebus.catalog.reach import host_allowed, origin, registered_url
from routebus.config.tools import ToolConfig
from routebus.transports.call import CallError, ReadDocument
from routebus_contracts.specs import ToolSpec


class Destination:
    def __init__(
        self, config: ToolConfig | None, allowed_hosts: list[str], read_document: ReadDocument
    ) -> None:
        self._read_document = read_document
        self._config, self._allowed_hosts = config, allowed_hosts
        self._from_file: asyncio.Task[list[ToolSpec]] | None = None

    async def base_url(self, tool: ToolSpec) -> str:
        config, registered = self._config, registered_url(tool)
        section = f"[tools.{tool.key}]"
        if config and config.base_url:
            return config.base_url
        if config and config.openapi and "://" not in config.openapi:
            registered = await self._read_file(tool.key, config)
            if origin(registered):
                return registered
        if (found := origin(registered)) is None:
            message = f"{tool.key} has no address that can be called; give base_url or mcp in {section}"
            raise CallError("not_callable", message)
        if config and found == origin(config.openapi or ""):
            return registered
        if config and (config.credentials or config.headers):
            message = (
                f"{tool.key} is registered on another origin than its document; set base_url in {section}"
            )
            raise CallError("host_not_allowed", message)
        if not host_allowed(registered, self._allowed_hosts):
            message = f"{found[1]}:{found[2]} is not in allowed_hosts; add it, or set base_url in {section}"
            raise CallError("host_not_allowed", message)
        return registered

    async def _read_file(self, key: str, config: ToolConfig) -> str:
        # One reading serves every call, and outlives a call whose deadline is shorter.
        task = self._from_file
        if task is None or (task.done() and (task.cancelled() or task.exception())):
            task = self._from_file = asyncio.create_task(self._read_document(key, config))
        return next((registered_url(tool) for tool in await asyncio.shield(task) if tool.key == key), "")

    def close(self) -> None:
        if self._from_file:
            self._from_file.cancel()
