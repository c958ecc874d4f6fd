"""Typed functions as a tool."""

import socket
from datetime import date
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, SecretStr

from routebus import tool_from_functions
from routebus.base.errors import ConfigError, SchemaSourceError
from routebus.config.tools import ToolConfig
from routebus.sources.load import load_declared
from tests.sources.documents import names, result, route


class Berth(BaseModel):
    id: int
    free_from: date


async def find_berths(
    day: date, size: Literal["s", "l"] = "s", most: Annotated[int, Field(ge=1)] = 2
) -> list[Berth]:
    """Find free berths.

    Args:
        day: The day of arrival.
    """
    return [Berth(id=n, free_from=day.replace(day=1)) for n in range(most)]


def book(berth: Berth, pin: SecretStr, note=None) -> Berth:
    return berth


def test_signature_and_docstring_make_the_endpoint():
    tool = tool_from_functions("dock", [find_berths, book])
    finder, booker = tool.endpoints
    assert (finder.description, finder.parameters[0].description) == (
        "Find free berths.",
        "The day of arrival.",
    )
    assert [(p.name, p.required) for p in finder.parameters] == [
        ("day", True),
        ("size", False),
        ("most", False),
    ]
    assert not route(tool).accepts("size", "m") and not route(tool).accepts("most", 0)
    assert [field.path for field in finder.output_fields] == [["*", "id"], ["*", "free_from"]]
    assert [p.name for p in booker.parameters if p.sensitive] == ["pin"] and "note" in names(
        booker.parameters
    )
    assert list(tool.schemas) == ["Berth"] and not tool.remote


async def test_a_declared_function_is_imported_and_called(client_for):
    config = ToolConfig(python=[f"{__name__}:find_berths"])
    tools = (await load_declared("dock", config)).tools
    assert __name__ not in tools[0].model_dump_json()
    found = await result(
        await client_for(tools, dock=config), "dock.find_berths", {"day": "2030-05-09", "most": 1}
    )
    assert (found.data, found.warnings) == ([{"id": 0, "free_from": "2030-05-01"}], [])


def by_position(a: int, /): ...
def opaque(line: socket.socket): ...
def unresolved(a: "Absent"): ...  # noqa: F821


@pytest.mark.parametrize(
    ("functions", "says"),
    [
        ([], "at least one"),
        ([book, book], "two functions are named book"),
        ([lambda: 1], "not a named function"),
        ([by_position], "a cannot be passed by name"),
        ([opaque], "opaque: an annotation has no JSON form"),
        ([unresolved], "unresolved: an annotation has no JSON form"),
    ],
)
def test_a_function_that_cannot_be_described_says_why(functions, says):
    with pytest.raises(SchemaSourceError, match=says):
        tool_from_functions("dock", functions)


@pytest.mark.parametrize(
    ("reference", "says"),
    [("json", "module:function"), ("json:absent", "cannot load"), ("math:pi", "not a function")],
)
async def test_a_bad_reference_names_its_section(reference, says):
    with pytest.raises(ConfigError, match=rf"tools\.dock: .*{says}"):
        await load_declared("dock", ToolConfig(python=[reference]))
