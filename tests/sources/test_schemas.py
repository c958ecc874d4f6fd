"""Schemas of every dialect, and the fields found in them."""

import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from routebus.base.errors import InputError
from routebus.sources.imported import Imported
from routebus.sources.openapi.document import import_openapi
from routebus.sources.references import References
from tests.sources.documents import (
    NUMBER,
    TEXT,
    argument,
    document,
    many,
    names,
    operation,
    record,
    ref,
    route,
)

BOAT = record(id=NUMBER, name=TEXT, draught=NUMBER)


async def test_a_shared_schema_is_stored_once_and_an_unused_one_never(tool):
    schemas = {"Boat": record(hull={"enum": ["clinker"]}), "Spare": TEXT}
    found = await tool(
        document({f"get /{n}": operation(gives=many(ref("Boat"))) for n in range(30)}, schemas)
    )
    assert list(found.schemas) == ["Boat"] and found.model_dump_json().count("clinker") == 1


async def test_cycles_stay_references(tool):
    schemas = {
        "Rope": record("knots", knots=NUMBER, next=ref("Rope")),
        "Ping": ref("Pong"),
        "Pong": ref("Ping"),
    }
    source = document(
        {"post /a": operation(takes=record(rope=ref("Rope"), odd=ref("Ping")), gives=ref("Rope"))}, schemas
    )
    found = await tool(source)
    assert found.schemas["Rope"]["properties"]["next"] == {"$ref": "#/$defs/Rope"}
    assert route(found).accepts("rope", {"knots": 1, "next": {"knots": 2, "next": {"knots": 3}}})
    assert not route(found).accepts("rope", {"knots": 1, "next": {"knots": 2, "next": {}}})
    assert route(found).input_checker.accepts({"odd": 1})


async def test_read_only_and_write_only_hold_at_any_depth(tool):
    crew = record(
        "badge", "name", "pin", badge=NUMBER | {"readOnly": True}, name=TEXT, pin=TEXT | {"writeOnly": True}
    )
    source = document(
        {"post /a": operation(takes=record(crew=many(ref("Crew"))), gives=ref("Crew"))}, {"Crew": crew}
    )
    found = route(await tool(source))
    assert found.accepts("crew", [{"name": "n", "pin": "p"}]) and not found.accepts("crew", [{"name": "n"}])
    assert found.output_checker.accepts({"badge": 1, "name": "n"})
    assert not found.output_checker.accepts({"name": "n"})


async def test_one_part_may_require_what_another_makes_read_only(tool):
    schemas = {"Base": record(id=NUMBER | {"readOnly": True}, name=TEXT)}
    source = document(
        {"post /a": operation(takes={"allOf": [ref("Base"), {"required": ["id", "name"]}]})}, schemas
    )
    assert [(p.name, p.required) for p in (await tool(source)).endpoints[0].parameters] == [("name", True)]


async def test_passwords_are_sensitive(tool):
    secret = TEXT | {"format": "password"}
    body = record(a=secret, b=many(ref("Secret")), c=TEXT | {"writeOnly": True}, d=TEXT)
    found = await tool(document({"post /a": operation(takes=body)}, {"Secret": secret}))
    assert [p.name for p in found.endpoints[0].parameters if p.sensitive] == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        (TEXT | {"nullable": True}, None, 1),
        (TEXT | {"x-nullable": True}, None, 1),
        (TEXT | {"nullable": True, "enum": ["a"]}, None, "b"),
        (ref("Boat") | {"nullable": True}, None, "b"),
        ({"type": ["string", None]}, None, 1),
        (NUMBER | {"minimum": 1, "exclusiveMinimum": True}, 2, 1),
        (NUMBER | {"exclusiveMaximum": 5}, 4, 5),
        (TEXT | {"enum": [1, 2]}, "1", "3"),
        ({"type": "long"}, 1, "1"),
        (many(TEXT) | {"enum": ["a"]}, ["a"], ["b"]),
        (many([TEXT, NUMBER]), ["a", 1], [1, "a"]),
        (record(a=TEXT | {"required": True}), {"a": "x"}, {}),
        (
            {"oneOf": [ref("Boat"), record(id=NUMBER)], "discriminator": {"propertyName": "k"}},
            {"id": 1},
            {"id": ""},
        ),
        ({"$ref": "#/components/schemas/Boat/properties/draught"}, 2, "2"),
    ],
)
async def test_every_dialect_means_what_its_author_meant(tool, schema, good, bad):
    found = route(await tool(document({"post /a": operation(takes=record(value=schema))}, {"Boat": BOAT})))
    assert found.accepts("value", good) and not found.accepts("value", bad)


@pytest.mark.parametrize(
    ("schema", "path"),
    [
        (BOAT, ""),
        (many(ref("Boat")), "*.draught"),
        (record(items=many(BOAT), total=NUMBER), "items.*.draught"),
        (record(boats=many(BOAT), next_page_token=TEXT), "boats.*.draught"),
        (record(data=BOAT, status=TEXT), "data.draught"),
        (record(data=many(record(id=TEXT, attributes=record(draught=NUMBER)))), "data.*.attributes.draught"),
        (record(edges=many(record(cursor=TEXT, node=BOAT))), "edges.*.node.draught"),
        (record(_embedded=record(boats=many(BOAT))), "_embedded.boats.*.draught"),
        ({"allOf": [record(page=NUMBER), record(results=many(BOAT))]}, "results.*.draught"),
        ({"anyOf": [many(BOAT), {"type": "null"}]}, "*.draught"),
    ],
)
async def test_fields_are_found_inside_envelopes(tool, schema, path):
    (endpoint,) = (await tool(document({"get /a": operation(gives=schema)}, {"Boat": BOAT}))).endpoints
    fields = {field.name: field for field in endpoint.output_fields}
    assert ".".join(fields["draught"].path) == path
    assert fields["id"].identifier and not fields["draught"].identifier


async def test_a_record_that_holds_a_list_is_no_envelope(tool):
    harbour = record(id=NUMBER, ownerId=TEXT, berth_id=TEXT, paid=TEXT, boats=many(BOAT)) | {
        "description": "x"
    }
    harbour["properties"][""] = TEXT
    fields = (await tool(document({"get /a": operation(gives=harbour)}))).endpoints[0].output_fields
    assert names(fields) == [
        "id",
        "ownerId",
        "berth_id",
        "paid",
        "boats",
        "boats.id",
        "boats.name",
        "boats.draught",
    ]
    assert [field.name for field in fields if field.identifier] == ["id", "ownerId", "berth_id"]


SOUND = document(
    {
        "post /a/{id}": operation(
            "edit",
            takes={"allOf": [ref("Boat"), record("crew", crew=many(TEXT | {"enum": ["a"], "pattern": "a"}))]},
            gives=record(items=many({"oneOf": [ref("Boat")], "nullable": True})),
            parameters=[argument("id", "path", NUMBER | {"minimum": 1, "readOnly": True}, style="simple")],
            security=[{"key": ["read"]}],
            servers=[{"url": "/v2"}],
            tags=["boats"],
        ),
        "put /b": operation(
            takes=record(file=TEXT | {"contentMediaType": "a/b"}), kind="multipart/form-data"
        ),
        "get /c": operation(parameters=[{"name": "b", "in": "body", "schema": BOAT}]),
    },
    components={
        "schemas": {"Boat": BOAT},
        "securitySchemes": {"key": {"type": "apiKey", "in": "query", "name": "k"}},
    },
)


def places(node, at=()):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield (*at, key)
        if isinstance(child, dict | list):
            yield from places(child, (*at, key))


JUNK = [
    None,
    True,
    False,
    0,
    -1.5,
    "",
    "#",
    "x",
    [],
    [None],
    [[]],
    [{}],
    {},
    {"$ref": "#"},
    {"$ref": 1},
    {"a": []},
]


@settings(max_examples=500)
@given(st.sampled_from(list(places(SOUND))), st.sampled_from(JUNK))
def test_any_wrong_value_is_refused_by_name_or_leaves_usable_endpoints(place, junk):
    source = node = copy.deepcopy(SOUND)
    for key in place[:-1]:
        node = node[key]
    node[place[-1]] = junk
    imported = Imported()
    try:
        import_openapi(source, References(source), imported, name="api", base_url=None)
    except InputError as error:
        assert place[0] in ("openapi", "paths") and len(place) == 1, error
        return
    for name in names(imported.tools[0].endpoints):
        found = route(imported.tools[0], name)
        assert found.input_checker.usable and found.output_checker.usable


async def test_an_unknown_type_accepts_anything_and_says_so(load):
    imported = await load(document({"post /a": operation(takes=record(a={"type": "strng"}))}))
    assert imported.warnings == ["the type 'strng' is unknown, so it is not checked"]
    assert route(imported.tools[0]).accepts("a", 1)
