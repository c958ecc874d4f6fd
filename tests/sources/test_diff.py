"""Why two fingerprints differ, and how much it matters."""

import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from routebus import (
    EndpointSpec,
    ExecutionPolicy,
    InMemoryRegistry,
    LocalClient,
    SchemaDiffReport,
    ToolSpec,
    compare_endpoint_specs,
    compare_tool_specs,
)
from tests.sources.documents import NUMBER, TEXT, argument, document, many, operation, record, ref
from tests.support import needs

GONE = object()
PARAMETERS = [
    {"name": "port", "required": True, "location": "query", "json_schema": {"enum": ["a", "b"]}},
    {"name": "days", "json_schema": NUMBER},
]
FIELDS = [{"name": "height", "json_schema": NUMBER, "unit": "m"}, {"name": "note"}]
ENDPOINT = {
    "name": "tide",
    "method": "GET",
    "path": "/tide",
    "read_only": True,
    "destructive": False,
    "parameters": PARAMETERS,
    "output_fields": FIELDS,
    "output_schema": record("height", "note", height=NUMBER, note=TEXT),
}
TOOL = {"name": "sea", "remote": True, "endpoints": [ENDPOINT, {"name": "wind"}]}

ENDPOINT_EDITS = {
    "info": [
        (f"{at}description", "Other words")
        for at in ("", "parameters.0.", "parameters.1.json_schema.", "output_fields.0.")
    ],
    "compatible": [
        ("output_schema.properties.depth", NUMBER),
        ("operation_aliases", ["water"]),
        ("parameters.0.aliases", ["harbour"]),
        ("output_fields.0.aliases", ["level"]),
        ("parameters", PARAMETERS[::-1]),
        ("output_fields", FIELDS[::-1]),
        ("parameters.2", {"name": "units"}),
        ("parameters.0.required", False),
        ("output_fields.2", {"name": "extra", "json_schema": TEXT}),
        ("parameters.1.json_schema.type", "number"),
        ("parameters.0.json_schema.enum", ["a", "b", "c"]),
        ("output_schema.required", ["height"]),
    ],
    "breaking": [
        ("name", "tides"),
        ("path", "/tides"),
        ("method", "HEAD"),
        ("destructive", None),
        ("parameters.1", GONE),
        ("parameters.1.name", "span"),
        ("parameters.2", {"name": "units", "required": True}),
        ("parameters.1.required", True),
        ("parameters.0.wire_name", "p"),
        ("parameters.0.location", "header"),
        ("parameters.0.style", "pipeDelimited"),
        ("parameters.0.json_schema.enum", ["a"]),
        ("parameters.1.json_schema.type", "string"),
        ("input_schema", {"minProperties": 2}),
        ("output_fields.1", GONE),
        ("output_fields.0.path", ["data", "height"]),
        ("output_fields.0.semantic_id", "sea.level"),
        ("output_fields.0.unit", "ft"),
        ("output_fields.0.qualifiers", {"datum": "chart"}),
        ("output_fields.0.identifier", True),
        ("output_fields.0.source_type", "model"),
        ("output_fields.0.license", "CC0"),
        ("output_schema.properties.height.type", "number"),
    ],
    "security": [
        *(("method", method) for method in ("POST", "PUT", "PATCH", "DELETE")),
        ("read_only", None),
        ("read_only", False),
        ("destructive", True),
        ("auth_requirements", [{"schemes": [{"name": "key", "kind": "bearer"}]}]),
        ("execution_metadata", {"content_type": "text/plain"}),
    ],
}
TOOL_EDITS = {
    "info": [("description", "Other words")],
    "compatible": [
        ("endpoints", TOOL["endpoints"][::-1]),
        ("endpoints.2", {"name": "sun", "read_only": True}),
    ],
    "breaking": [("name", "ocean"), ("endpoints.1", GONE), ("source_type", "model"), ("license", "CC0")],
    "security": [
        ("provider", "other"),
        ("access_mode", "mcp"),
        ("remote", False),
        ("execution_metadata", {"base_url": "http://localhost:2"}),
        ("endpoints.2", {"name": "sun", "read_only": False}),
        ("endpoints.2", {"name": "sun", "read_only": True, "destructive": True}),
        ("endpoints.2", {"name": "sun"}),
    ],
}
VERDICTS = {
    "info": "compatible",
    "compatible": "compatible",
    "breaking": "breaking",
    "security": "security_review",
}


def edited(source, *edits):
    result = json.loads(json.dumps(source))
    for path, value in edits:
        node = result
        *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
        for step in steps:
            node = node[step]
        if isinstance(node, list):
            node[last : last + 1] = [] if value is GONE else [copy.deepcopy(value)]
        else:
            node[last] = copy.deepcopy(value)
    return result


def each(table):
    return [
        pytest.param(severity, edit, id=f"{severity}:{edit[0]}")
        for severity in table
        for edit in table[severity]
    ]


@pytest.mark.parametrize(("severity", "edit"), each(ENDPOINT_EDITS))
def test_each_change_to_an_endpoint(severity, edit):
    old, new = EndpointSpec(**ENDPOINT), EndpointSpec(**edited(ENDPOINT, edit))
    report = compare_endpoint_specs(old, new)
    assert (report.compatibility, report.changes[0].severity, report.changed) == (
        VERDICTS[severity],
        severity,
        True,
    )
    assert report.changes[0].path.split(".")[0] == edit[0].split(".")[0]
    assert old.fingerprint == report.old_fingerprint != report.new_fingerprint == new.fingerprint
    within = compare_tool_specs(*(ToolSpec(name="sea", endpoints=[spec]) for spec in (old, new)))
    assert within.compatibility == report.compatibility


@pytest.mark.parametrize(("severity", "edit"), each(TOOL_EDITS))
def test_each_change_to_a_tool(severity, edit):
    old, new = ToolSpec(**TOOL), ToolSpec(**edited(TOOL, edit))
    report = compare_tool_specs(old, new)
    assert (report.compatibility, [c.severity for c in report.changes]) == (VERDICTS[severity], [severity])
    assert (report.old_fingerprint, report.new_fingerprint) == (old.fingerprint, new.fingerprint)


def test_metadata_is_no_change():
    notes = [("metadata", {"seen": 1}), ("endpoints.0.metadata", {"seen": 1})]
    report = compare_tool_specs(ToolSpec(**TOOL), ToolSpec(**edited(TOOL, *notes)))
    assert (report.compatibility, report.changes, report.changed) == ("identical", [], False)


def test_a_report_is_strict_json_with_the_worst_change_first():
    new = edited(TOOL, ("description", "x"), ("endpoints.0.path", "/t"), ("endpoints.0.method", "PUT"))
    report = compare_tool_specs(ToolSpec(**TOOL), ToolSpec(**new))
    assert [(c.path, c.old, c.new) for c in report.changes] == [
        ("endpoints.tide.method", "GET", "PUT"),
        ("endpoints.tide.path", "/tide", "/t"),
        ("description", "", "x"),
    ]
    assert SchemaDiffReport.model_validate_json(report.model_dump_json()) == report
    with pytest.raises(ValueError, match="authorised"):
        SchemaDiffReport(**report.model_dump(), authorised=True)


IN_PLACE = [
    (s, e) for s, edits in ENDPOINT_EDITS.items() for e in edits if e[1] is not GONE and e[0] not in ENDPOINT
]


@given(st.lists(st.sampled_from(IN_PLACE), min_size=1, max_size=5, unique_by=lambda pair: pair[1][0]))
def test_no_change_hides_a_worse_one(picks):
    new = edited(ENDPOINT, *(edit for _, edit in picks))
    report = compare_endpoint_specs(EndpointSpec(**ENDPOINT), EndpointSpec(**new))
    assert (
        report.compatibility == VERDICTS[max((severity for severity, _ in picks), key=list(VERDICTS).index)]
    )


def fleet(boat):
    operations = {f"get /{n}": operation(f"list{n}", gives=many(ref("Boat"))) for n in range(200)}
    return document(operations | {"get /tide": operation("tide")}, {"Boat": boat})


BOAT = record(id=NUMBER, hull=TEXT | {"description": "Its shape"})


@pytest.mark.parametrize(
    ("edit", "path", "severity"),
    [
        (("properties.mast", TEXT), "properties.mast", "compatible"),
        (("properties.description", TEXT), "properties.description", "compatible"),
        (("properties.id.description", "Its number"), "properties.id.description", "info"),
        (("required", ["id"]), "required", "compatible"),
        (("properties", {"id": NUMBER}), "properties.hull", "breaking"),
        (("properties.hull.type", "integer"), "properties.hull.type", "breaking"),
        (("properties.hull.description", "Its form"), "properties.hull.description", "info"),
    ],
)
async def test_a_changed_shared_schema_is_one_line(tool, edit, path, severity):
    report = compare_tool_specs(await tool(fleet(BOAT)), await tool(fleet(edited(BOAT, edit))))
    (change,) = report.changes
    assert (change.path, change.severity) == (f"schemas.Boat.{path}", severity)
    assert "in 200 endpoints" in change.message and len(report.model_dump_json()) < 600


@pytest.mark.parametrize(
    ("edits", "verdict"),
    [
        ([("properties.mast", TEXT)], "compatible"),
        ([("properties.mast", TEXT), ("required", ["mast"])], "breaking"),
        ([("properties.hull.const", {"description": "a"})], "breaking"),
    ],
)
async def test_a_request_may_gain_only_optional_properties(tool, edits, verdict):
    old, new = [
        await tool(document({"post /boats": operation(takes=many(ref("Boat")))}, {"Boat": boat}))
        for boat in (BOAT, edited(BOAT, *edits))
    ]
    assert compare_tool_specs(old, new).compatibility == verdict


async def test_a_new_field_that_becomes_the_label_breaks_nothing(tool):
    old, new = [await tool(fleet(record(id=NUMBER, title=TEXT, **more))) for more in ({}, {"name": TEXT})]
    assert compare_tool_specs(old, new).compatibility == "compatible"


async def test_a_new_field_in_a_real_document_breaks_no_endpoint(tool):
    source = json.loads(needs.data("catalogs", "gitea.json").read_text())
    edits = [(f"definitions.{name}.properties.added", TEXT) for name in ("User", "Repository", "Issue")]
    report = compare_tool_specs(await tool(source), await tool(edited(source, *edits)))
    assert (report.compatibility, report.changed) == ("compatible", True)


async def test_a_change_repeated_in_many_endpoints_is_one_line(tool):
    def taking(*parameters):
        return document({f"get /{n}": operation(parameters=parameters) for n in range(50)})

    (change,) = compare_tool_specs(await tool(taking()), await tool(taking(argument("page")))).changes
    assert change.path == "endpoints.*.parameters.page" and "in 50 endpoints" in change.message


@pytest.mark.parametrize(
    ("edit", "verdict", "status"),
    [
        (("paths./boats.get.description", "Other words"), "compatible", "not_sent"),
        (("components.schemas.Boat.required", []), "compatible", "not_sent"),
        (("paths./tide.get.description", "A sibling"), "compatible", "ok"),
    ],
)
async def test_no_report_lets_a_stale_plan_run(tool, server, edit, verdict, status):
    operations = {"get /boats": operation("boats", gives=ref("Boat")), "get /tide": operation("tide")}
    source = document(operations, {"Boat": BOAT | {"required": ["id"]}})
    old, new = [await tool(version, base_url=server.url) for version in (source, edited(source, edit))]
    registry = InMemoryRegistry()
    registry.register(old)
    async with LocalClient(registry, policy=ExecutionPolicy()) as client:
        plan = await client.plan("boats")
        registry.register(new, replace=True)
        assert compare_tool_specs(old, new).compatibility == verdict
        (outcome,) = (await client.execute(plan)).results
    assert (outcome.status, len(server.requests)) == (status, status == "ok")
