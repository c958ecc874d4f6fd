"""A route as a LangChain tool."""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain_core.tools import BaseTool, ToolException
from pydantic import Field

from routebus.integrations.reports import as_text, is_error
from routebus_contracts.base import Json


class RouteTool(BaseTool):
    """Not a `StructuredTool`, which would swallow arguments named `config` or `run_manager`."""

    send: Callable[[str, Json], Awaitable[Json]] = Field(exclude=True, repr=False)
    handle_tool_error: bool = True

    def _run(self, /, **arguments: Any) -> str:
        raise NotImplementedError("Routebus tools are async; use ainvoke")

    async def _arun(self, /, **arguments: Any) -> str:
        report = await self.send(self.name, arguments)
        if is_error(report):
            raise ToolException(as_text(report))
        return as_text(report)
