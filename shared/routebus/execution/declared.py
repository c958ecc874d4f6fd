"""Reading a declared tool's document from the executor."""

from routebus.config.tools import ToolConfig
from routebus_contracts.specs import ToolSpec


async def read_document(key: str, config: ToolConfig) -> list[ToolSpec]:
    # Most executors never import, and the importers are slow to load.
    from routebus.sources.load import load_declared

    return (await load_declared(key, config)).tools
