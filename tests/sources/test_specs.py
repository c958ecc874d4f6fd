"""Serialised specs and plain catalogs."""

from pathlib import Path

import pytest

from routebus import load_tools
from routebus.base.errors import InputError
from routebus.config.tools import ToolConfig
from tests.sources.documents import NUMBER, TEXT, document, many, names, operation, record, ref, result, route
from tests.support.http import Reply

# SchemaRouter 0.17's serialisation of a small document of ours, with its metadata shortened.
PEER = str(Path(__file__).parent / "data" / "lockers.schemarouter.json")


@pytest.mark.parametrize("brief", [True, False])
async def test_a_spec_of_our_own_comes_back_with_its_fingerprint(tool, brief):
    schemas = {"Rope": record(id=NUMBER | {"readOnly": True}, next=ref("Rope"))}
    first = await tool(document({"post /a": operation(takes=ref("Rope"), gives=many(ref("Rope")))}, schemas))
    again = await tool(first.model_dump_json(exclude_defaults=brief), "copy.json")
    assert again == first and again.fingerprint == first.fingerprint


async def test_a_schemarouter_spec_is_called_with_its_credential(server, client_for, monkeypatch):
    monkeypatch.setenv("LOCKER_KEY", "hunter2")
    imported = await load_tools(PEER)
    assert imported.skipped == imported.warnings == [] and imported.tools[0].metadata == {}
    config = ToolConfig(base_url=server.url, credentials={"key": "env:LOCKER_KEY"})
    client = await client_for(imported.tools, lockers=config)
    server.reply(Reply(json=[{"id": 1, "size": "s"}]), Reply(204))
    assert (await result(client, "lockers.listLockers", {"floor": 2}, fields=["id"])).data == [{"id": 1}]
    assert (await result(client, "lockers.addLocker", {"size": "l"})).status == "ok"
    assert [(r.target, r.headers["X-Key"], r.body) for r in server.requests] == [
        ("/lockers?floor=2", "hunter2", b""),
        ("/lockers", "hunter2", b'{"size":"l"}'),
    ]


async def test_a_name_and_base_url_replace_the_specs_own():
    (found,) = (await load_tools(PEER, name="gym", base_url="http://localhost:9/")).tools
    assert (found.key, found.execution_metadata["base_url"]) == ("gym", "http://localhost:9")


async def test_a_spec_from_an_adapter_that_runs_code_can_only_be_planned(load):
    facts = {"adapter": "python", "callable": "os:system"}
    imported = await load({"name": "shell", "endpoints": [{"name": "run"}], "execution_metadata": facts})
    assert imported.tools[0].execution_metadata == {} and "not called" in imported.warnings[0]


async def test_a_catalog(load):
    tide = {
        "name": "now",
        "input_schema": record("port", port=TEXT),
        "output_fields": ["port_id", {"name": "height", "unit": "m"}],
    }
    imported = await load([{"tool": "tides", "endpoints": [tide, {"name": "now"}, {}]}, {"tool": "empty"}])
    (found,) = imported.tools
    assert (route(found).id, names(found.endpoints[0].parameters)) == ("tides.now", ["port"])
    fields = found.endpoints[0].output_fields
    assert [(f.name, f.identifier, f.unit) for f in fields] == [
        ("port_id", True, None),
        ("height", False, "m"),
    ]
    assert [line.rpartition(": ")[2] for line in imported.skipped] == [
        "its name is repeated",
        "its name is missing",
        'it has no list of "endpoints"',
    ]


A, B = ({"tool": name, "endpoints": [{"name": "e"}]} for name in "ab")
SPEC = {"name": "a", "endpoints": [{"name": "e"}]}


@pytest.mark.parametrize(
    ("source", "options", "says"),
    [
        ([A, A], {}, "entry 2 repeats the tool 'a'"),
        ([A, B], {"name": "c"}, "it holds 2 tools"),
        ([SPEC, SPEC], {}, "the tool a twice"),
        (SPEC | {"licence": "MIT"}, {}, "licence: Extra inputs"),
        (SPEC | {"endpoints": [{"name": "e", "read_only": "perhaps"}]}, {}, r"a\.e: read_only"),
    ],
)
async def test_an_ambiguous_or_invalid_source_is_refused(load, source, options, says):
    with pytest.raises(InputError, match=says):
        await load(source, **options)
