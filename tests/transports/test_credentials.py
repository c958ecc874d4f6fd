import asyncio
import base64
import html
import json
import logging
from urllib.parse import parse_qs, quote, quote_plus

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from routebus.transports.secrecy import Secrets
from tests.support.http import Reply
from tests.transports.specs import param, route, scheme

KEY = "Zq7vR2mK/w+9 &Tt4x"
BEARER, BASIC = scheme(kind="bearer"), scheme(kind="basic")
IN_QUERY = scheme(location="query", parameter="api_key")
IN_HEADER = scheme(parameter="X-Key")
IN_COOKIE = scheme(location="cookie", parameter="sid")


@pytest.mark.parametrize(
    ("auth", "value", "header", "expected"),
    [
        (BEARER, "abcd", "Authorization", "Bearer abcd"),
        (BEARER, "Bearer abcd", "Authorization", "Bearer abcd"),
        (scheme(), "token abcd", "Authorization", "token abcd"),
        (BASIC, "ada:p:é", "Authorization", "Basic YWRhOnA6w6k="),
        (IN_HEADER, "abcd", "X-Key", "abcd"),
        (IN_COOKIE, "abcd==", "Cookie", "sid=abcd=="),
    ],
)
async def test_each_scheme(server, connect, secret, auth, value, header, expected):
    await connect(base_url=server.url, credentials={"key": secret(value)})(route(server.url, auth=[auth]))
    assert server.requests[0].headers[header] == expected


async def test_one_requirement_is_met_in_full_and_public_endpoints_get_nothing(server, connect, secret):
    call = connect(base_url=server.url, credentials={"key": secret(KEY), "app": secret("app-1")})
    app = scheme("app", parameter="X-App")
    both = route(server.url, auth=[[], scheme("unheld"), [IN_QUERY, app]])
    await call(both)
    both.endpoint.auth_requirements = []
    both.tool.endpoints.append(route(server.url, auth=[IN_QUERY, app]).endpoint)
    await call(both)
    first, second = server.requests
    assert (first.query, first.headers["X-App"]) == ({"api_key": [KEY]}, "app-1")
    assert (second.query, second.headers["X-App"]) == ({}, None)


async def test_configured_headers_and_a_rotated_file_as_an_editor_saves_it(server, connect, tmp_path):
    headers = {"Authorization": f"file:{tmp_path / 'token'}"}
    call = connect(base_url=server.url, headers=headers, plain_headers={"Api-Version": "2031-01-01"})
    server.reply(Reply(json="2031-01-01"))
    for content in (b"token first\n", b"\xef\xbb\xbftoken second\r\n"):
        (tmp_path / "token").write_bytes(content)
        assert (await call(route(server.url))).data == "2031-01-01"
    assert [r.headers["Authorization"] for r in server.requests] == ["token first", "token second"]
    assert server.requests[0].headers["Api-Version"] == "2031-01-01"


@pytest.mark.parametrize(
    ("auth", "name", "value", "says"),
    [
        (BEARER, "key", " ", "unset or empty"),
        (BEARER, "kee", KEY, "no security scheme named kee; use one of key"),
        (BASIC, "key", KEY, "user:password"),
        (BEARER, "key", f"{KEY}\nsecond", "one line"),
    ],
)
async def test_a_bad_secret_is_explained_and_nothing_is_sent(
    server, connect, secret, auth, name, value, says
):
    outcome = await connect(base_url=server.url, credentials={name: secret(value)})(
        route(server.url, auth=[auth])
    )
    assert (outcome.status, server.requests) == ("not_sent", [])
    assert says in outcome.error.message and KEY not in outcome.error.message


@pytest.mark.parametrize(
    ("auth", "parameter", "value"),
    [
        (BEARER, param("v", "header", wire_name="AUTHORIZATION"), "Bearer mine"),
        (IN_HEADER, param("v", "header", wire_name="x_key"), "mine"),
        (IN_QUERY, param("v", "query", wire_name="api_key"), "mine"),
        (IN_QUERY, param("v", "query"), {"api_key": "mine"}),
        (IN_COOKIE, param("v", "cookie"), {"sid": "mine"}),
        (IN_COOKIE, param("v", "header", wire_name="Cookie"), "sid=mine"),
    ],
)
async def test_an_argument_cannot_override_a_credential(server, connect, secret, auth, parameter, value):
    call = connect(base_url=server.url, credentials={"key": secret(KEY)})
    outcome = await call(route(server.url, "GET /", parameter, auth=[auth]), {"v": value})
    assert (outcome.status, outcome.error.code, server.requests) == ("not_sent", "invalid_arguments", [])


async def test_no_cookie_is_carried_from_one_call_to_the_next(server, call):
    server.reply(Reply(headers={"Set-Cookie": "sid=ada"}))
    await call(route(server.url))
    await call(route(server.url), caller="bob")
    assert server.requests[1].headers["Cookie"] is None


@pytest.fixture(params=[False, True], ids=["direct", "proxied"])
def proxied(request, server, monkeypatch):
    """Whether `server` is its own proxy. Only that way goes through a library that logs."""
    if request.param:
        monkeypatch.setenv("http_proxy", server.url)
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.setattr("routebus.transports.http.connections.LOOPBACK", ())
    return request.param


@pytest.mark.parametrize("status", [200, 403])
@pytest.mark.parametrize(("auth", "value"), [(IN_QUERY, KEY), (BEARER, KEY), (BASIC, f"ada:{KEY}")])
async def test_an_echoed_secret_shows_nowhere(server, connect, secret, caplog, proxied, status, auth, value):
    def echo(request):
        seen = f"{request.target} {request.headers['Authorization']}"
        return Reply(status, json={"seen": [seen], KEY: "ada", "n": 1}, headers={"X-Seen": seen})

    caplog.set_level(logging.DEBUG)
    server.reply(echo)
    outcome = await connect(base_url=server.url, credentials={"key": secret(value)})(
        route(server.url, auth=[auth])
    )
    shown = repr(outcome) + caplog.text
    assert ("X-Seen" in caplog.text) == proxied and "'[redacted]': 'ada', 'n': 1" in shown
    assert "Zq7vR2mK" not in shown and base64.b64encode(value.encode()).decode()[8:20] not in shown


async def test_a_secret_is_removed_from_bytes_and_before_a_body_is_cut(server, connect, secret):
    call = connect(base_url=server.url, headers={"X-Key": secret(KEY)})
    server.reply(Reply(body=b"\xff" + KEY.encode()), Reply(400, body="x" * 8_183 + KEY))
    binary, long = await call(route(server.url)), await call(route(server.url))
    assert base64.b64decode(binary.data.partition(",")[2]) == b"\xff[redacted]" and binary.warnings
    assert "Zq7" not in long.error.body


@given(st.text(min_size=2, max_size=8), st.text(max_size=3))
@example("\r\n\t\b\f", "")
def test_every_usual_encoding_of_a_secret_is_removed(middle, before):
    value = f"Qx7Lm2Vb9{middle}Zk4"
    secrets = Secrets()
    secrets.add(value)
    for form in (str, quote, quote_plus, html.escape, json.dumps, lambda text: quote(quote(text, safe=""))):
        assert "Qx7Lm2Vb9" not in secrets.scrub(f"<{form(value)}>")
    assert "[redacted]" in secrets.scrub(base64.b64encode(f"{before}{value}!".encode()).decode())


def test_a_short_secret_is_removed_only_as_a_whole_word():
    secrets = Secrets()
    secrets.add("4821")
    assert secrets.scrub(["pin=4821", 4821, 148219, "a48210"]) == [
        "pin=[redacted]",
        "[redacted]",
        148219,
        "a48210",
    ]


@pytest.fixture
def oauth(server, other, connect, secret):
    def make(life=3600, **more):
        other.reply(
            lambda _: Reply(json={"access_token": f"issued-{len(other.requests)}", "expires_in": life})
        )
        grant = {
            "token_url": other.url,
            "client_id": "app",
            "client_secret": secret(KEY),
            "scopes": ["a", "b"],
        }
        return connect(base_url=server.url, credentials={"key": grant | more})

    return make


def bearers(server):
    return [request.headers["Authorization"].removeprefix("Bearer ") for request in server.requests]


async def test_concurrent_calls_share_one_token_which_stays_secret(server, other, oauth):
    server.reply(lambda request: Reply(json=request.headers["Authorization"]))
    call = oauth()
    outcomes = await asyncio.gather(*(call(route(server.url, auth=[BEARER])) for _ in range(5)))
    assert bearers(server) == ["issued-1"] * 5 and {o.data for o in outcomes} == {"Bearer [redacted]"}
    assert other.requests[0].body == b"grant_type=client_credentials&scope=a+b"
    assert (
        base64.b64decode(other.requests[0].headers["Authorization"][6:]).decode() == f"app:{quote_plus(KEY)}"
    )


async def test_an_expired_token_is_renewed(server, other, oauth):
    call = oauth(life="0", client_auth="form")
    for _ in range(2):
        await call(route(server.url, auth=[BEARER]))
    assert bearers(server) == ["issued-1", "issued-2"]
    assert parse_qs(other.requests[0].body.decode())["client_secret"] == [KEY]


@pytest.mark.parametrize(("line", "statuses"), [("GET /", ["ok"]), ("POST /", ["failed", "ok"])])
async def test_a_refused_token_is_renewed_but_only_a_read_is_sent_again(server, oauth, line, statuses):
    server.reply(Reply(401), Reply(204))
    call = oauth()
    assert [(await call(route(server.url, line, auth=[BEARER]))).status for _ in statuses] == statuses
    assert bearers(server) == ["issued-1", "issued-2"]


@pytest.mark.parametrize(
    "reply",
    [
        Reply(401, json={"error": f"bad {KEY}"}),
        Reply(drop=True),
        Reply(json={}),
        Reply(307, headers={"Location": "/"}),
    ],
)
async def test_without_a_token_nothing_is_sent(server, other, oauth, reply):
    call = oauth()
    other.reply(reply)
    outcome = await call(route(server.url, "POST /", auth=[BEARER]))
    assert (outcome.status, server.requests, len(other.requests)) == ("not_sent", [], 1)
    assert KEY not in repr(outcome)
