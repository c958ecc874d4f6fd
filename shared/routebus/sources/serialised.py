"""A `ToolSpec` as JSON."""

from typing import Any

from routebus.sources.imported import Imported
from routebus_contracts.specs import ToolSpec


def import_specs(entries: list[Any], imported: Imported, *, base_url: str | None) -> None:
    imported.tools += [ToolSpec.model_validate(entry) for entry in entries]
