from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from routebus.transports.call import ArgumentError
from routebus.transports.http.request import draft_request
from tests.transports.specs import param, route

LIST, OBJECT = ["a", "b c"], {"r": 1, "g": True}


@pytest.mark.parametrize(
    ("options", "value", "expected"),
    [
        ({}, "a&b=c d#", "v=a%26b%3Dc%20d%23"),
        ({}, False, "v=false"),
        ({}, "", "v="),
        ({}, LIST, "v=a&v=b%20c"),
        ({}, OBJECT, "r=1&g=true"),
        ({"explode": False}, ["a,b", "c"], "v=a%2Cb,c"),
        ({"explode": False}, [], "v="),
        ({"explode": False}, OBJECT, "v=r,1,g,true"),
        ({"style": "spaceDelimited"}, [1, 2], "v=1%202"),
        ({"style": "pipeDelimited"}, LIST, "v=a%7Cb%20c"),
        ({"style": "pipeDelimited", "explode": True}, [1, 2], "v=1&v=2"),
        ({"style": "tabDelimited"}, [1, 2], "v=1%092"),
        ({"style": "deepObject"}, {"a": {"b": [5]}, "c": 1}, "v%5Ba%5D%5Bb%5D%5B0%5D=5&v%5Bc%5D=1"),
        ({"content_type": "application/json"}, {"a": None}, "v=%7B%22a%22%3Anull%7D"),
        ({"allow_reserved": True}, "a/b:c&d#", "v=a/b:c%26d%23"),
        ({"wire_name": "page[size]"}, 5, "page%5Bsize%5D=5"),
    ],
)
async def test_query_styles(server, call, options, value, expected):
    await call(route(server.url, "GET /q", param("v", "query", **options)), {"v": value})
    assert server.requests[0].target == f"/q?{expected}"


@pytest.mark.parametrize(
    ("options", "value", "expected"),
    [
        ({}, "é ?#%", "%C3%A9%20%3F%23%25"),
        ({}, "notes/a..b.txt", "notes%2Fa..b.txt"),
        ({"allow_reserved": True}, "notes/a?.txt", "notes/a%3F.txt"),
        ({}, LIST, "a,b%20c"),
        ({}, OBJECT, "r,1,g,true"),
        ({"explode": True}, OBJECT, "r=1,g=true"),
        ({"style": "label"}, LIST, ".a,b%20c"),
        ({"style": "label", "explode": True}, OBJECT, ".r=1.g=true"),
        ({"style": "matrix"}, 5, ";v=5"),
        ({"style": "matrix"}, LIST, ";v=a,b%20c"),
        ({"style": "matrix", "explode": True}, LIST, ";v=a;v=b%20c"),
        ({"style": "matrix", "explode": True}, OBJECT, ";r=1;g=true"),
    ],
)
async def test_path_styles(server, call, options, value, expected):
    await call(route(f"{server.url}/v1/", "GET /p/{v}/end", param("v", "path", **options)), {"v": value})
    assert server.requests[0].target == f"/v1/p/{expected}/end"


async def test_headers_and_cookies(server, call):
    headers = param("X-Ids", "header"), param("X-Colour", "header", explode=True)
    cookies = param("a", "cookie"), param("b", "cookie", explode=False)
    arguments = {"X-Ids": [1, 2], "X-Colour": OBJECT, "a": "x; admin=1", "b": [3, 4]}
    await call(route(server.url, "GET /", *headers, *cookies), arguments)
    sent = server.requests[0].headers
    assert (sent["X-Ids"], sent["X-Colour"]) == ("1,2", "r=1,g=true")
    assert sent["Cookie"] == "a=x%3B%20admin=1; b=3,4"


async def test_a_query_in_the_base_url_or_template_is_kept(server, call):
    await call(route(f"{server.url}/v1?version=2", "GET /q?beta=true#Name", param("v", "query")), {"v": 1})
    assert server.requests[0].target == "/v1/q?version=2&beta=true&v=1"


@pytest.mark.parametrize(
    ("parameter", "value"),
    [
        (param("v", "query"), [[1]]),
        (param("v", "query"), {"a": {"b": 1}}),
        (param("v", "query"), {"owner": "someone else"}),
        (param("v", "query", style="pipeDelimited"), ["a|b"]),
        (param("v", "query", style="deepObject"), {"a][b": 1}),
        (param("v", "query"), "\ud800"),
        (param("v", "header"), "a\r\nX-Admin: 1"),
        (param("v", "header"), ["a,b"]),
        (param("v", "header", wire_name="Host"), "elsewhere"),
        (param("v", "header", wire_name="X-HTTP-Method-Override"), "DELETE"),
        (param("v", "path"), "the template has no slot"),
        (param("w", "query"), "v is not declared"),
    ],
)
async def test_what_cannot_be_written_is_not_sent(server, call, parameter, value):
    outcome = await call(route(server.url, "POST /", parameter, param("owner", "query")), {"v": value})
    assert (outcome.status, outcome.error.code, server.requests) == ("not_sent", "invalid_arguments", [])


@pytest.mark.parametrize("reserved", [False, True])
@pytest.mark.parametrize(
    "value", ["..", ".", "", "/", "../x", "a/../../x", "%2e%2e", "%252e%252e%252fx", "..\\x", "..;/x", "a/."]
)
async def test_a_value_cannot_leave_its_place_in_the_path(server, call, value, reserved):
    target = route(server.url, "DELETE /files/{id}", param("id", "path", allow_reserved=reserved))
    assert ((await call(target, {"id": value})).status, server.requests) == ("not_sent", [])


async def test_an_empty_file_path_is_the_root_folder(server, call):
    await call(route(server.url, "GET /contents/{path}", param("path", "path")), {"path": ""})
    assert server.requests[0].target == "/contents/"


@pytest.mark.parametrize(("value", "status"), [("7/keys", "not_sent"), ("all", "not_sent"), ("a/b", "ok")])
async def test_a_value_cannot_select_another_operation(server, call, value, status):
    target = route(
        server.url, "GET /users/{id}", param("id", "path"), siblings=["/users/{u}/keys", "/users/all"]
    )
    assert (await call(target, {"id": value})).status == status


async def test_an_overlong_url_is_refused_by_name(server, call):
    outcome = await call(route(server.url, "GET /", param("v", "query")), {"v": "x" * 70_000})
    assert (outcome.status, outcome.error.code) == ("not_sent", "too_large")


@given(st.text(st.sampled_from("./\\%2eEfF5?#;@&= aé\n")), st.text())
def test_any_text_arrives_unchanged_in_its_own_place_or_is_refused(segment, text):
    target = route("http://127.0.0.1:1/v1", "GET /a/{p}/z", param("p", "path"), param("q", "query"))
    try:
        draft = draft_request(target, {"p": segment, "q": text}, "http://127.0.0.1:1/v1")
    except ArgumentError:
        assert "." in unquote(unquote(segment)) or not segment.strip("/")
        return
    assert [unquote(part) for part in urlsplit(draft.url).path.split("/")] == ["", "v1", "a", segment, "z"]
    assert ".." not in unquote(unquote(draft.url)).split("/")
    assert parse_qs("=".join(draft.query[0]), keep_blank_values=True) == {"q": [text]}
