"""The result of an import, and the bookkeeping that every format shares."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from routebus.base.errors import SchemaSourceError, TooLargeError
from routebus.sources.limits import MAX_BYTES, MAX_ENDPOINTS, MAX_WARNINGS
from routebus_contracts.base import Json
from routebus_contracts.specs import EndpointSpec, ToolSpec

_UNSAFE = re.compile(r"[^A-Za-z0-9_-]")


@dataclass
class Imported:
    """`skipped` has a line for each operation left out; `warnings` for anything else a user should know."""

    tools: list[ToolSpec] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        # `asyncio.run` formats its result, and whole specs take as long to format as to import.
        keys = [tool.key for tool in self.tools]
        return f"Imported(tools={keys}, skipped={self.skipped}, warnings={self.warnings})"


def warn(warnings: list[str], warning: str) -> None:
    if len(warnings) < MAX_WARNINGS and warning not in warnings:
        warnings.append(warning)


def safe_name(name: str) -> str:
    return _UNSAFE.sub("_", name)


def mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def sequence(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def text(value: Any) -> str:
    """A scalar as text. YAML reads `operationId: 12` as a number."""
    return str(value).strip() if isinstance(value, str | int | float) else ""


def paragraphs(*parts: Any) -> str:
    """Texts joined, leaving out one that another repeats."""
    found = list(dict.fromkeys(filter(None, map(text, parts))))
    if len(found) == 2 and found[1].startswith(found[0]):
        return found[1]
    return "\n\n".join(found)


def first_fault(error: ValidationError) -> str:
    fault = error.errors(include_input=False)[0]
    return f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": ")


class Names:
    """Hands out distinct names. A repeat gets a number that takes no name from those `reserved`."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._reserved = set(reserved)
        self._counts: dict[str, int] = {}

    def claim(self, wanted: str) -> str:
        name = wanted
        while name in self._counts or (name != wanted and name in self._reserved):
            self._counts[wanted] += 1
            name = f"{wanted}_{self._counts[wanted]}"
        self._counts[name] = 1
        return name


class Endpoints:
    """Collects one tool's endpoints, so that a broken one is reported and sinks nothing else."""

    def __init__(self, skipped: list[str]) -> None:
        self.found: list[EndpointSpec] = []
        self._skipped = skipped
        self._reported_before = len(skipped)
        self._size = 0

    def add(self, label: str, build: Callable[..., EndpointSpec], *arguments: Any) -> None:
        try:
            endpoint = build(*arguments)
        except (SchemaSourceError, ValidationError) as error:
            self._skipped.append(
                f"{label}: {first_fault(error) if isinstance(error, ValidationError) else error}"
            )
            return
        self.found.append(endpoint)
        # A small document can name one large part from every operation.
        self._size += len(endpoint.model_dump_json(exclude_unset=True))
        if self._size > MAX_BYTES or len(self.found) > MAX_ENDPOINTS:
            raise TooLargeError(
                f"a tool holds at most {MAX_ENDPOINTS:,} endpoints and {MAX_BYTES >> 20} MiB; "
                "split the source into several tools"
            )

    def at_least_one(self) -> list[EndpointSpec]:
        if self.found:
            return self.found
        if faults := self._skipped[self._reported_before :]:
            raise SchemaSourceError(f"no operation could be imported; the first fault is in {faults[0]}")
        raise SchemaSourceError("it describes no operations, so there is nothing to import")
