"""A request that is valid under the document can be sent, and arrives as the document says."""

import email
import email.policy

import pytest

from routebus.config.tools import ToolConfig
from tests.sources.documents import (
    NUMBER,
    TEXT,
    argument,
    content,
    document,
    many,
    names,
    operation,
    record,
    ref,
    result,
)
from tests.support.http import HttpServer, Reply

FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
FILE = {"type": "string", "format": "binary"}
HI = "data:image/png;base64,aGk="


@pytest.fixture
def send(tool, server, client_for):
    """Import one operation, and give what calls it: the request that arrived, or the result if none did."""

    async def connect(line="post /a", schemas=None, version="3.1.0", **described):
        body = {"requestBody": described.pop("body")} if "body" in described else {}
        source = document({line: operation("do", **described) | body}, schemas, openapi=version)
        client = await client_for([await tool(source, base_url=server.url)])

        async def call(**arguments):
            server.requests.clear()
            call.result = await result(client, "api.do", arguments)
            return server.requests[0] if server.requests else call.result

        return call

    return connect


def parts(request):
    head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
    found = email.message_from_bytes(head + request.body, policy=email.policy.HTTP).iter_parts()
    return [(bool(p.get_filename()), p["Content-Type"], p.get_payload(decode=True)) for p in found]


def upload(schema, **encoding):
    return {"required": True, "content": {MULTIPART: {"schema": schema, "encoding": encoding}}}


@pytest.mark.parametrize(
    ("discriminator", "sloop"),
    [
        ({"propertyName": "rig", "mapping": {"s": "#/components/schemas/Sloop"}}, "s"),
        ({"propertyName": "rig", "mapping": {"s": "Sloop"}}, "s"),
        ({"propertyName": "rig"}, "Sloop"),
    ],
)
async def test_a_subtype_brings_its_own_properties(send, discriminator, sloop):
    schemas = {
        "Boat": record("rig", rig=TEXT, tender=ref("Boat")) | {"discriminator": discriminator},
        "Sloop": {"allOf": [ref("Boat"), record("mast", mast=NUMBER)]},
        "Cutter": {"allOf": [ref("Sloop"), record(jibs=NUMBER)]},
    }
    call = await send(takes=ref("Boat"), schemas=schemas, parameters=[argument("mast")])
    assert (await call(rig=sloop, body__mast=9)).json == {"rig": sloop, "mast": 9}
    assert (await call(rig="Cutter", body__mast=9, jibs=2)).json["jibs"] == 2
    assert (await call(rig="raft")).json == {"rig": "raft"}
    assert "body__mast" in (await call(rig=sloop)).error.message
    assert "mast" in (await call(rig="raft", tender={"rig": sloop})).error.message


async def test_conditional_properties(send):
    rule = {
        "if": record(abroad={"const": True}),
        "then": record("flag", flag=TEXT),
        "else": record(berth=TEXT),
    }
    call = await send(takes=record(name=TEXT) | rule)
    assert (await call(abroad=True, flag="NO")).json == {"abroad": True, "flag": "NO"}
    assert (await call(abroad=False, berth="7")).json == {"abroad": False, "berth": "7"}
    assert "flag" in (await call(abroad=True)).error.message


@pytest.mark.parametrize("base", ["https://harbour.example/schemas/", "urn:harbour:", ""])
async def test_references_by_id(send, base):
    hull = record("size", size={"$ref": "#/$defs/Size"}, name=ref("Name"), tag={"$ref": "#tag"})
    own = {"$defs": {"Size": NUMBER, "Tag": TEXT | {"$anchor": "tag"}}}
    near = f"{base}hull" if base.startswith("urn") else "hull"
    schemas = {
        "Boat": record(hull={"$ref": near}) | {"$id": f"{base}boat"},
        "Hull": hull | own | {"$id": f"{base}hull"},
        "Name": TEXT,
    }
    call = await send(takes={"$ref": f"{base}boat"}, schemas=schemas)
    assert (await call(hull={"size": 3, "name": "a", "tag": "b"})).json["hull"]["size"] == 3
    for wrong in ({"size": "3"}, {"size": 3, "name": 1}, {"size": 3, "tag": 1}):
        assert (await call(hull=wrong)).status == "not_sent"


@pytest.mark.parametrize(
    ("style", "value", "query", "warned"),
    [
        ({}, None, "", False),
        ({"required": True}, None, "?v=", False),
        ({}, [], "", True),
        ({}, {}, "", True),
        ({}, [1, None], "?v=1", True),
        ({}, {"a": [1, 2], "b": "c"}, "?a=1&a=2&b=c", False),
        ({"explode": False}, {"a": 1, "b": None}, "?v=a,1", True),
        ({"style": "deepObject"}, {"a": {}, "b": 1}, "?v%5Bb%5D=1", True),
        ({"style": "deepObject"}, {}, "", True),
    ],
)
async def test_nulls_empty_values_and_lists_within_objects(send, style, value, query, warned):
    call = await send("get /a", parameters=[argument("v", schema={}, **style)])
    assert ((await call(v=value)).target, bool(call.result.warnings)) == (f"/a{query}", warned)


async def test_an_empty_filter_is_not_left_out_of_a_deletion(send):
    call = await send("delete /a", parameters=[argument("ids", schema=many(NUMBER))])
    assert "ids" in (await call(ids=[])).error.message


async def test_null_in_a_header_a_cookie_and_a_form(send):
    given = [argument("X-A", "header", {}), argument("c", "cookie", {})]
    call = await send(takes=record(a={}, b={}), kind=FORM, parameters=given)
    sent = await call(**{"X-A": None}, c=None, a=None, b=1)
    assert (sent.headers["X-A"], sent.headers["Cookie"], sent.body) == (None, None, b"b=1")


@pytest.mark.parametrize(
    ("line", "schema", "body"),
    [
        ("post /a", record(name=TEXT), b"{}"),
        ("post /a", record("name", name=TEXT), b""),
        ("post /a", record(name=TEXT) | {"minProperties": 1}, b""),
        ("post /a", many(TEXT), b""),
        ("get /a", record(name=TEXT), b""),
    ],
)
async def test_an_optional_body_is_sent_empty_where_that_is_valid(send, line, schema, body):
    assert (await (await send(line, body=content(schema) | {"required": False}))()).body == body


@pytest.mark.parametrize(
    ("schema", "declared", "value", "expected"),
    [
        ({}, "image/png", HI, [(True, "image/png", b"hi")]),
        ({}, None, HI, [(True, "image/png", b"hi")]),
        ({}, None, "words", [(False, None, b"words")]),
        (TEXT, None, HI, [(False, None, HI.encode())]),
        (
            many({}),
            "image/gif, image/png",
            [HI, "hi"],
            [(True, "image/png", b"hi"), (True, "image/gif", b"hi")],
        ),
        (FILE, "image/*", HI, [(True, "image/png", b"hi")]),
        (FILE, "application/pdf", "data:;base64,aGk=", [(True, "application/pdf", b"hi")]),
        ({"contentMediaType": "audio/wav"}, None, "hi", [(True, "audio/wav", b"hi")]),
        ({"oneOf": [FILE, TEXT]}, None, HI, [(True, "image/png", b"hi")]),
        ({"oneOf": [FILE, TEXT]}, None, "an id", [(False, None, b"an id")]),
        (TEXT, "text/csv", "a,b", [(False, "text/csv", b"a,b")]),
        (TEXT, "application/json", "7", [(False, "application/json", b'"7"')]),
        (record(), "application/vnd.x+json", {}, [(False, "application/vnd.x+json", b"{}")]),
        (record(), FORM, {"a": "b c"}, [(False, FORM, b"a=b+c")]),
        (many(NUMBER), "application/json", [1, 2], [(False, "application/json", b"[1,2]")]),
    ],
)
@pytest.mark.parametrize("union", [False, True])
async def test_each_part_goes_in_its_own_type(send, schema, declared, value, expected, union):
    fields = {"oneOf": [record("v", v=schema), record("w", w=TEXT)]} if union else record(v=schema)
    call = await send(body=upload(fields, **({"v": {"contentType": declared}} if declared else {})))
    assert parts(await (call(body={"v": value}) if union else call(v=value))) == expected


async def test_files_under_any_name_and_in_a_plain_form(send):
    call = await send(body=upload({"type": "object", "additionalProperties": FILE}))
    assert parts(await call(anything=HI)) == [(True, "image/png", b"hi")]
    call = await send(takes=record(scan=FILE), kind=FORM)
    assert (await call(scan="data:;base64,AP8=")).body == b"scan=%00%FF"


async def test_multipart_is_chosen_over_json_for_a_file(send):
    offered = {"application/json": record(name=TEXT, url=TEXT), MULTIPART: record(name=TEXT, scan=FILE)}
    call = await send(body={"content": {kind: {"schema": schema} for kind, schema in offered.items()}})
    assert (await call(name="n", url="u")).json == {"name": "n", "url": "u"}
    assert parts(await call(name="n", scan=HI)) == [(False, None, b"n"), (True, "image/png", b"hi")]
    assert "url" in (await call(url="u", scan=HI)).error.message


@pytest.mark.parametrize(
    ("kind", "schema", "value", "sent"),
    [
        ("application/json-patch+json", many(record(op=TEXT)), [{"op": "test"}], b'[{"op":"test"}]'),
        ("image/png", FILE, HI, b"hi"),
    ],
)
async def test_a_body_of_another_shape_goes_in_its_own_type(send, kind, schema, value, sent):
    offered = {kind: {"schema": schema}, "application/json": {"schema": record(name=TEXT)}}
    call = await send("patch /a", body={"content": offered})
    requests = [await call(body=value), await call(name="a")]
    assert [(r.headers["Content-Type"], r.body) for r in requests] == [
        (kind, sent),
        ("application/json", b'{"name":"a"}'),
    ]
    assert (await call(body=value, name="a")).status == "not_sent"


async def test_methods_of_openapi_3_2(tool, server, client_for):
    source = document({"query /a": operation("find", takes=record(port=TEXT))}, openapi="3.2.0")
    source["paths"]["/a"]["additionalOperations"] = {"M-COPY": operation("copy")}
    found = await tool(source, base_url=server.url)
    assert [(e.name, e.read_only) for e in found.endpoints] == [("find", True), ("copy", False)]
    client = await client_for([found])
    await result(client, "api.find", {"port": "Oslo"})
    await result(client, "api.copy")
    assert [(r.method, r.body) for r in server.requests] == [("QUERY", b'{"port":"Oslo"}'), ("M-COPY", b"")]


@pytest.mark.parametrize(
    ("kind", "value", "query"),
    [
        (FORM, {"a": "b c", "ids": [1, 2]}, "?a=b%20c&ids=1,2"),
        (FORM, {}, ""),
        ("application/json", {"a": 1}, "?%7B%22a%22%3A1%7D"),
    ],
)
async def test_a_whole_query_string(send, kind, value, query):
    described = {kind: {"schema": {"type": "object"}, "encoding": {"ids": {"explode": False}}}}
    call = await send(
        "get /a", version="3.2.0", parameters=[{"name": "q", "in": "querystring", "content": described}]
    )
    assert (await call(q=value)).target == f"/a{query}"


async def test_cookies_lines_and_parts_of_openapi_3_2(send):
    lines = {"content": {"application/jsonl": {"itemSchema": NUMBER}}}
    call = await send(version="3.2.0", body=lines, parameters=[argument("c", "cookie", style="cookie")])
    sent = await call(c="50%25", body=[1, 2])
    assert (sent.headers["Cookie"], sent.body) == ("c=50%25", b"1\n2\n")
    assert (await call(c="a; admin=1")).status == (await call(body=["one"])).status == "not_sent"
    call = await send(
        version="3.2.0", body=upload(record(v=many(NUMBER)), v={"contentType": "application/json"})
    )
    assert [part[2] for part in parts(await call(v=[1, 2]))] == [b"1", b"2"]


@pytest.mark.parametrize(
    ("answer", "fields"),
    [(content(record(id=NUMBER, hull=ref("Absent"))), ["id", "hull"]), ({"$ref": "#/absent"}, [])],
)
async def test_a_flaw_in_a_response_does_not_cost_the_operation(load, server, client_for, answer, fields):
    bay = argument("bay", schema=TEXT | {"format": "int-or-string"})
    source = document({"get /a": operation("do", parameters=[bay], responses={"200": answer})})
    imported = await load(source, base_url=server.url)
    assert "points at nothing" in imported.warnings[0]
    assert names(imported.tools[0].endpoints[0].output_fields) == fields
    server.reply(Reply(json={"id": 1, "hull": 2}))
    got = await result(await client_for(imported.tools), "api.do", {"bay": 8})
    assert (got.data, got.warnings, server.requests[0].target) == ({"id": 1, "hull": 2}, [], "/a?bay=8")


def served(host):
    own = {
        "root": host or "/",
        "beside": f"{host}/v2",
        "below": f"{host}/v1/x",
        "far": "http://127.0.0.1:2/m",
    }
    operations = {f"get /{name}": operation(name, servers=[{"url": url}]) for name, url in own.items()}
    return document(operations | {"get /home": operation("home")}, servers=[{"url": f"{host}/v1"}])


@pytest.mark.parametrize("host", ["http://127.0.0.1:1", "", "https://{tenant}.example"])
@pytest.mark.parametrize("prefix", ["", "/proxy"])
async def test_an_operation_goes_to_its_own_base_path(tool, server, client_for, host, prefix):
    client = await client_for([await tool(served(host), base_url=f"{server.url}{prefix}/v1")])
    for name in ("home", "root", "beside", "below"):
        await result(client, f"api.{name}")
    paths = ["/v1/home", "/root", "/v2/beside", "/v1/x/below"]
    assert [request.target for request in server.requests] == [prefix + path for path in paths]


async def test_another_origin_or_an_unclear_path_waits_for_the_configuration(tool, server, client_for):
    found = await tool(served("http://127.0.0.1:1"))
    client = await client_for([found], api=ToolConfig(base_url=f"{server.url}/gate"))
    for name in ("far", "beside"):
        refused = await result(client, f"api.{name}")
        assert refused.status == "not_sent" and "set servers =" in refused.error.message
    with HttpServer() as other:
        config = ToolConfig(base_url=f"{server.url}/gate", servers={"http://127.0.0.1:2": other.url})
        await result(await client_for([found], api=config), "api.far")
        assert ([request.target for request in other.requests], server.requests) == (["/m/far"], [])
