"""`result_path`, `server_projection` and `unit_normalization` in a written spec."""

import pytest

from routebus import EndpointSpec, ToolSpec
from tests.sources.documents import NUMBER, TEXT, result
from tests.support.http import Reply

DEPTH = {"name": "depth", "path": ["sea", "depth"], "json_schema": NUMBER, "unit": "cm"}
READING = {"sea": {"depth": 300}, "note": "calm"}


@pytest.fixture
def gauge(server, client_for):
    async def call(depth, fields, answer=READING, **more):
        endpoint = EndpointSpec(
            name="read",
            method="GET",
            path="/reading",
            read_only=True,
            parameters=[{"name": "only", "location": "query", "json_schema": TEXT}],
            output_fields=[DEPTH | depth, {"name": "note"}],
            **more,
        )
        facts = {"transport": "http", "base_url": server.url}
        call.spec = ToolSpec(name="gauge", endpoints=[endpoint], execution_metadata=facts)
        server.reply(Reply(json=answer))
        return await result(await client_for([call.spec]), "gauge.read", fields=fields)

    return call


@pytest.mark.parametrize("shape", [lambda one: one, lambda one: [one, one]])
async def test_a_selected_field_goes_to_its_result_path(gauge, shape):
    found = await gauge({"result_path": ["water", "cm"]}, ["depth"], shape(READING))
    assert found.data == shape({"water": {"cm": 300}})


async def test_a_result_path_out_of_a_list_is_refused(gauge, server):
    found = await gauge({"path": ["all", "*", "depth"], "result_path": ["depth"]}, ["depth"])
    assert (found.status, server.requests) == ("not_sent", []) and "result_path" in found.error.message


async def test_the_tool_is_asked_for_the_selected_fields(gauge, server):
    await gauge({}, ["depth"], server_projection={"parameter": "only", "field_map": {"depth": "sea_depth"}})
    assert server.requests[0].target == "/reading?only=sea_depth"
    found = await gauge({}, ["depth"], server_projection={"parameter": "absent"})
    assert found.status == "not_sent" and "server_projection" in found.error.message


@pytest.mark.parametrize(
    ("scale", "fields", "status"),
    [(0.01, [], "not_sent"), (0.01, ["depth"], "not_sent"), (0.01, ["note"], "ok"), (1, [], "ok")],
)
async def test_a_value_is_never_returned_unconverted(gauge, load, scale, fields, status):
    found = await gauge({"unit_normalization": {"canonical_unit": "m", "scale": scale}}, fields)
    assert found.status == status and (status == "ok" or "unit_normalization" in found.error.message)
    imported = await load(gauge.spec.model_dump_json())
    assert imported.tools == [gauge.spec] and len(imported.warnings) == (scale != 1)
