"""Where a tool's requests may go. The registry proposes an address; only the configuration can trust one."""

import asyncio
from urllib.parse import urlsplit

from routebus.catalog.reach import LOOPBACK, host_allowed, origin, registered_url
from routebus.catalog.routes import Route
from routebus.config.tools import ToolConfig
from routebus.transports.call import CallError, ReadDocument
from routebus.transports.http.paths import climbs
from routebus_contracts.specs import ToolSpec


def _beside(base: str, path: str, in_place_of: str) -> str | None:
    """`base` with `path` for the document's own base path, keeping whatever a proxy has put before that."""
    parts = urlsplit(base)
    own = parts.path.rstrip("/")
    if own and not own.endswith(in_place_of):
        return None
    return parts._replace(path=own.removesuffix(in_place_of) + path).geturl()


class Destination:
    def __init__(
        self, config: ToolConfig | None, allowed_hosts: list[str], read_document: ReadDocument
    ) -> None:
        self._read_document = read_document
        self._config, self._allowed_hosts = config, allowed_hosts
        self._from_file: asyncio.Task[list[ToolSpec]] | None = None

    async def of(self, route: Route) -> str:
        """The URL that the route's path is added to."""
        facts, base = route.endpoint.execution_metadata, await self._base_url(route.tool)
        if not (server := str(facts.get("server", ""))):
            return base
        if climbs(server):
            raise CallError("bad_spec", f"the registered server of {route.id} holds . or ..")
        config = self._config
        for named, address in sorted(config.servers.items(), reverse=True) if config else ():
            if f"{server}/".startswith(f"{named.rstrip('/')}/"):
                return address.rstrip("/") + server.removeprefix(named.rstrip("/"))
        if server.startswith("/") and (beside := _beside(base, server, str(facts.get("in_place_of", "")))):
            return beside
        # Loopback is allowed by default, which is nobody's decision about this server.
        chosen = [pattern for pattern in self._allowed_hosts if pattern not in LOOPBACK]
        has_secrets = config and (config.credentials or config.headers)
        if origin(server) == origin(base) or (host_allowed(server, chosen) and not has_secrets):
            return server
        entry = f'["{server}"]' if origin(server) else f'{{ "{server}" = "https://…" }}'
        advice = f"to call it there, set servers = {entry} in [tools.{route.tool.key}]"
        raise CallError("host_not_allowed", f"{route.id} has a server of its own; {advice}")

    async def _base_url(self, tool: ToolSpec) -> str:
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
