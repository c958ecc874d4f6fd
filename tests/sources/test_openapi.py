"""Operations as endpoints."""

import pytest

from routebus.base.errors import InputError, SchemaSourceError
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
    result,
)


def swagger(path, method, **operation):
    operation |= {"operationId": "do", "responses": {"204": {"description": "done"}}}
    return {"swagger": "2.0", "info": {"title": "Old"}, "paths": {path: {method: operation}}}


async def test_names(tool):
    operations = {
        "get /boats/{id}": operation(),
        "get /a": operation("boats.list v2"),
        "get /b": operation("moor"),
        "get /c": operation("moor"),
        "get /d": operation("moor_2"),
        "get /e": operation("get_boats_id"),
        "get /crew": operation("获取船员"),
    }
    found = await tool(document(operations), "My harbour.json")
    assert found.key == "My_harbour"
    assert names(found.endpoints) == [
        "get_boats_id_2",
        "boats_list_v2",
        "moor",
        "moor_3",
        "moor_2",
        "get_boats_id",
        "get_crew",
    ]


async def test_methods_classify(tool):
    found = await tool(document({f"{method} /a": operation() for method in ("get", "post", "delete")}))
    assert [(e.read_only, e.destructive) for e in found.endpoints] == [
        (True, False),
        (False, False),
        (False, True),
    ]


async def test_colliding_names_each_reach_their_place(tool, server, client_for):
    parameters = [
        argument("code", "path"),
        argument("code"),
        argument("Trace", "header"),
        argument("s", "cookie"),
    ]
    source = document({"put /locks/{code}": operation("set", takes=record(code=TEXT), parameters=parameters)})
    client = await client_for([await tool(source, base_url=server.url)])
    arguments = {"path__code": "p", "query__code": "q", "body__code": "b", "Trace": "t", "s": "c"}
    assert (await result(client, "api.set", arguments)).status == "ok"
    (sent,) = server.requests
    assert (sent.target, sent.json) == ("/locks/p?code=q", {"code": "b"})
    assert (sent.headers["Trace"], sent.headers["Cookie"]) == ("t", "s=c")


async def test_an_operation_overrides_its_paths_parameters(tool):
    source = document({"get /a/{id}": operation(parameters=[argument("size", schema=NUMBER)])})
    source["paths"]["/a/{id}"]["parameters"] = [argument("size"), argument("kind")]
    found = (await tool(source)).endpoints[0].parameters
    assert [(p.name, p.json_schema, p.required) for p in found] == [
        ("size", NUMBER, False),
        ("kind", TEXT, False),
        ("id", {}, True),
    ]


@pytest.mark.parametrize(
    ("schema", "kind", "arguments", "sent"),
    [
        (many(NUMBER), "application/json", {"body": [1, 2]}, b"[1,2]"),
        (
            {"oneOf": [record("a", a=TEXT), record("b", b=TEXT)]},
            "application/json",
            {"body": {"b": "x"}},
            b'{"b":"x"}',
        ),
        ({"allOf": [record(a=TEXT), record(b=NUMBER)]}, "*/*", {"a": "x", "b": 1}, b'{"a":"x","b":1}'),
        ({"type": "object"}, "application/merge-patch+json", {"any": None}, b'{"any":null}'),
        (record(a=TEXT), "application/xml", {"body": "<a/>"}, b"<a/>"),
        (TEXT | {"format": "binary"}, "image/png", {"body": "data:image/png;base64,AP8="}, b"\x00\xff"),
    ],
)
async def test_bodies(tool, server, client_for, schema, kind, arguments, sent):
    source = document({"post /a": operation("do", takes=schema, kind=kind)})
    client = await client_for([await tool(source, base_url=server.url)])
    assert (await result(client, "api.do", arguments)).error is None
    assert [request.body for request in server.requests] == [sent]


async def test_an_optional_body_is_all_or_nothing(tool, server, client_for):
    given = operation("do", takes=record("name", name=TEXT, note=TEXT))
    given["requestBody"]["required"] = False
    client = await client_for([await tool(document({"post /a": given}), base_url=server.url)])
    statuses = [
        (await result(client, "api.do", given)).status for given in ({}, {"note": "n"}, {"name": "n"})
    ]
    assert statuses == ["ok", "not_sent", "ok"]


@pytest.mark.parametrize(
    ("collection", "query"),
    [(None, "a=x,y"), ("multi", "a=x&a=y"), ("ssv", "a=x%20y"), ("tsv", "a=x%09y"), ("pipes", "a=x%7Cy")],
)
async def test_swagger_lists(tool, server, client_for, collection, query):
    source = swagger(
        "/a", "get", parameters=[many(TEXT) | {"name": "a", "in": "query", "collectionFormat": collection}]
    )
    await result(await client_for([await tool(source, base_url=server.url)]), "api.do", {"a": ["x", "y"]})
    assert server.requests[0].target == f"/a?{query}"


async def test_a_swagger_file_makes_a_multipart_body(tool, server, client_for):
    fields = [{"name": "chart", "in": "formData", "type": "file"}, {"name": "n", "in": "formData"} | NUMBER]
    client = await client_for([await tool(swagger("/a", "post", parameters=fields), base_url=server.url)])
    await result(client, "api.do", {"chart": "data:image/png;name=bay.png;base64,AP8=", "n": 3})
    (sent,) = server.requests
    assert sent.headers.get_content_type() == "multipart/form-data"
    assert (
        b'filename="bay.png"' in sent.body and b"\r\n\x00\xff\r\n" in sent.body and b"\r\n3\r\n" in sent.body
    )


@pytest.mark.parametrize(
    ("broken", "says"),
    [
        (operation("bad", takes=record(a=ref("Half"))), "#/components/schemas/Absent points at nothing"),
        (operation("bad", parameters=[{"in": "query"}]), "needs a `name`"),
        (operation("bad", parameters="size"), "not a list"),
        (operation("bad", parameters=[{"$ref": "#/x-loop"}]), "refers to itself"),
        ("words", "not an object"),
    ],
)
async def test_a_broken_operation_is_reported_and_sinks_no_other(load, broken, says):
    schemas = {"Half": record(part=ref("Absent")), "Whole": record(id=NUMBER)}
    source = document({"post /bad": broken, "get /good": operation("good", gives=ref("Whole"))}, schemas)
    imported = await load(source | {"x-loop": {"$ref": "#/x-loop"}})
    assert (names(imported.tools[0].endpoints), list(imported.tools[0].schemas)) == (["good"], ["Whole"])
    (line,) = imported.skipped
    assert line.startswith("POST /bad") and says in line


@pytest.mark.parametrize(
    ("source", "says"),
    [
        (document({}), "no operations"),
        (document({"put /a": operation(takes=ref("Absent"))}), "the first fault is in PUT /a"),
        (document({"get /a": operation()}, openapi="4.0.0"), "version is '4.0.0'"),
    ],
)
async def test_a_document_with_nothing_to_import_says_why(load, source, says):
    with pytest.raises(SchemaSourceError, match=says):
        await load(source)


@pytest.mark.parametrize(
    ("servers", "given", "stored", "warned"),
    [
        (
            [{"url": "http://localhost:{p}/v2/", "variables": {"p": {"default": 81}}}],
            None,
            "http://localhost:81/v2",
            False,
        ),
        ([{"url": "/v2"}], None, None, True),
        ([{"url": "http://ann:hunter2@localhost/v2?key=hunter2"}], None, "http://localhost/v2", False),
        ([], "http://ann:hunter2@localhost/v3?key=hunter2", "http://localhost/v3", True),
    ],
)
async def test_the_base_url_holds_no_secret(load, servers, given, stored, warned):
    imported = await load(document({"get /a": operation()}, servers=servers), base_url=given)
    assert (imported.tools[0].execution_metadata.get("base_url"), bool(imported.warnings)) == (stored, warned)
    assert "hunter2" not in imported.tools[0].model_dump_json() + repr(imported)


async def test_credentials_are_never_arguments(tool):
    schemes = {
        "key": {"type": "apiKey", "in": "header", "name": "X-Key"},
        "pw": {"type": "http", "scheme": "Basic"},
    }
    operations = {
        "get /a": operation(parameters=[argument("x-key", "header"), argument("Authorization", "header")]),
        "get /open": operation(security=[]),
    }
    source = document(operations, components={"securitySchemes": schemes}, security=[{"key": []}, {"pw": []}])
    guarded, public = (await tool(source)).endpoints
    assert [[s.kind for s in r.schemes] for r in guarded.auth_requirements] == [["api_key"], ["basic"]]
    assert guarded.parameters == public.auth_requirements == []


@pytest.mark.parametrize("name", ["", "a b", "a.", "a*"])
async def test_a_name_that_cannot_be_a_route_is_refused(load, name):
    with pytest.raises(InputError, match="may hold only"):
        await load(document({"get /a": operation()}), name=name)


async def test_a_required_scheme_that_is_never_defined_is_reported_once(load):
    source = document({"get /a": operation(), "get /b": operation()}, security=[{"key": []}])
    (warning,) = (await load(source)).warnings
    assert "'key' is required but never defined" in warning
