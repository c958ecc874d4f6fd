import email
import email.policy

import pytest

from tests.transports.specs import BINARY, param, route

FORM = "application/x-www-form-urlencoded"
PNG = "data:image/png;name=dot%20one.png;base64,iVBOR/8A"


@pytest.mark.parametrize(
    ("takes", "schema", "value", "sent_type", "sent"),
    [
        (None, {}, [1, None], "application/json", b"[1,null]"),
        ("*/*", {}, {"a": "é"}, "application/json", '{"a":"é"}'.encode()),
        ("application/json", {}, "text", "application/json", b'"text"'),
        ("application/json", {}, None, "application/json", b"null"),
        ("application/json-patch+json", {}, [{"op": "x"}], "application/json-patch+json", b'[{"op":"x"}]'),
        ("application/apply-patch+yaml", {}, {"a": 1}, "application/apply-patch+yaml", b'{"a":1}'),
        ("application/x-ndjson", {}, [{"a": 1}, 2], "application/x-ndjson", b'{"a":1}\n2\n'),
        ("application/xml", {}, "<a/>", "application/xml", b"<a/>"),
        ("text/plain", {}, "é", "text/plain; charset=utf-8", "é".encode()),
        ("text/plain", {}, PNG, "text/plain", PNG.encode()),
        ("application/octet-stream", BINARY, PNG, "application/octet-stream", b"\x89PNG\xff\x00"),
        ("image/*", BINARY, PNG, "image/png", b"\x89PNG\xff\x00"),
        (FORM, {}, {"a": 1, "b": "x y"}, FORM, b"a=1&b=x+y"),
    ],
)
async def test_a_whole_body(server, call, takes, schema, value, sent_type, sent):
    await call(
        route(server.url, "PUT /", param("body", "body_root", json_schema=schema), takes=takes),
        {"body": value},
    )
    assert (server.requests[0].headers["Content-Type"], server.requests[0].body) == (sent_type, sent)


async def test_a_binary_value_is_never_read_as_a_file_name(server, call, tmp_path):
    (private := tmp_path / "private.txt").write_text("not for the tool")
    target = route(server.url, "PUT /", param("body", "body_root", json_schema=BINARY), takes="*/*")
    for value in (str(private), f"@{private}", private.as_uri()):
        await call(target, {"body": value})
        assert server.requests[-1].body == value.encode()


async def test_properties_keep_their_wire_names_and_a_free_form_body_takes_the_rest(server, call):
    parameters = param("path__code", "path", wire_name="code"), param("body__code", "body", wire_name="code")
    target = route(server.url, "POST /{code}", *parameters, input_schema={"additionalProperties": True})
    await call(target, {"path__code": 1, "body__code": None, "extra": [2]})
    assert (server.requests[0].target, server.requests[0].json) == ("/1", {"code": None, "extra": [2]})
    assert (await call(target, {"path__code": 1, "body__code": 2, "code": 3})).status == "not_sent"


@pytest.mark.parametrize(("required", "body"), [(True, b"{}"), (False, b"")])
async def test_a_body_with_no_arguments(server, call, required, body):
    await call(
        route(server.url, "POST /", param("a", "body"), execution_metadata={"body_required": required})
    )
    assert server.requests[0].body == body


async def test_a_form(server, call):
    fields = param("tags", "body"), param("meta", "body"), param("ids", "body", explode=False)
    target = route(server.url, "POST /", *fields, param("card", "body", style="deepObject"), takes=FORM)
    await call(target, {"tags": ["a b", "ñ"], "meta": {"k": 1}, "ids": [1, 2], "card": {"cvc": 7}})
    assert server.requests[0].body == b"tags=a+b&tags=%C3%B1&meta=%7B%22k%22%3A1%7D&ids=1,2&card%5Bcvc%5D=7"


async def test_multipart(server, call):
    files = param("files", "body", json_schema={"type": "array", "items": BINARY})
    target = route(
        server.url, "POST /", files, param("meta", "body"), param("n", "body"), takes="multipart/form-data"
    )
    hostile = "data:;name=a%22%0D%0AX-Evil:%201;base64,AA=="
    await call(target, {"files": [PNG, "plain", hostile], "meta": {"a": 1}, "n": 2})
    request = server.requests[0]
    head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
    parts = list(email.message_from_bytes(head + request.body, policy=email.policy.HTTP).iter_parts())
    assert [(p.get_filename(), p["Content-Type"], p.get_payload(decode=True)) for p in parts] == [
        ("dot one.png", "image/png", b"\x89PNG\xff\x00"),
        ("files", "application/octet-stream", b"plain"),
        ("a%22%0D%0AX-Evil: 1", "application/octet-stream", b"\x00"),
        (None, "application/json", b'{"a":1}'),
        (None, None, b"2"),
    ]


@pytest.mark.parametrize(
    ("takes", "location", "value"),
    [
        ("application/xml", "body", "a property"),
        ("application/xml", "body_root", {"a": 1}),
        ("application/octet-stream", "body_root", "data:;base64,not*base64"),
        ("multipart/form-data", "body_root", "text"),
    ],
)
async def test_a_body_that_cannot_be_written_is_not_sent(server, call, takes, location, value):
    outcome = await call(route(server.url, "POST /", param("cargo", location), takes=takes), {"cargo": value})
    assert (outcome.status, server.requests) == ("not_sent", [])
    assert "cargo" in outcome.error.message
