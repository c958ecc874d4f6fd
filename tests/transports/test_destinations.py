import json

import pytest
from pydantic import ValidationError

from routebus.catalog.reach import LOOPBACK, covers, host_allowed
from routebus.config.tools import ToolConfig
from routebus_contracts.discovery import Reach
from tests.support.http import Reply
from tests.transports.specs import mcp_route, param, route, scheme

KEY = "Zq7vR2mKw9Tt4x"


def moved(location, status=302):
    return Reply(status, headers={"Location": location})


async def test_a_declared_tool_goes_where_the_configuration_says(server, other, connect, secret):
    await connect(base_url=server.url, headers={"X-Key": secret(KEY)}, hosts=[])(route(other.url))
    assert (len(server.requests), other.requests) == (1, [])


async def test_credentials_stay_on_the_origin_of_the_configured_document(server, other, connect, secret):
    call = connect(openapi=f"{server.url}/spec.json", headers={"X-Key": secret(KEY)})
    assert (await call(route(f"{server.url}/v1"))).status == "ok"
    refused = await call(route(other.url))
    assert (refused.status, other.requests) == ("not_sent", []) and "base_url" in refused.error.message


async def test_a_local_document_outranks_the_registry(server, other, connect, secret, tmp_path):
    paths = {"/things": {"get": {"responses": {}}}}
    document = {"openapi": "3.0.3", "servers": [{"url": f"{server.url}/v2"}], "paths": paths}
    call = connect(openapi=str(tmp_path / "api.json"), headers={"X-Key": secret(KEY)})
    assert (await call(route(other.url))).status == "not_sent"
    (tmp_path / "api.json").write_text(json.dumps(document))
    assert (await call(route(other.url))).status == "ok"
    assert (server.requests[0].target, other.requests) == ("/v2/things", [])


@pytest.mark.parametrize(
    "path", ["@{host}/x", "//{host}/x", "http://{host}/x", "/../x", "/%2e%2e/x", "\\\\{host}"]
)
async def test_a_registered_path_stays_under_the_base_url(server, other, connect, path):
    line = "GET " + path.format(host=f"127.0.0.1:{other.port}")
    await connect(base_url=f"{server.url}/v1")(route(server.url, line))
    assert other.requests == []
    assert all(r.target.startswith("/v1/") and "%2e" not in r.target for r in server.requests)


async def test_an_undeclared_tool_is_called_only_on_allowed_hosts_and_bare(server, other, connect, secret):
    call = connect(base_url=server.url, credentials={"key": secret(KEY)}, hosts=[f"127.0.0.1:{server.port}"])
    refused = await call(route(other.url, name="stranger"))
    assert (refused.status, refused.error.code, other.requests) == ("not_sent", "host_not_allowed", [])
    await call(route(server.url, name="stranger", auth=[scheme()]))
    assert server.requests[0].headers["Authorization"] is None


@pytest.mark.parametrize("transport", ["mcp", "python"])
async def test_the_registry_cannot_name_a_command_or_function(call, tmp_path, transport):
    target = mcp_route("getcwd")
    touch = ["touch", str(tmp_path / "ran")]
    target.tool.execution_metadata = {"transport": transport, "mcp": touch, "python": ["os:getcwd"]}
    outcome = await call(target)
    assert (outcome.status, outcome.error.code, list(tmp_path.iterdir())) == ("not_sent", "not_callable", [])


@pytest.mark.parametrize("location", ["/next", f"/next?key={KEY}"])
async def test_a_redirect_within_the_origin_keeps_the_credentials(server, connect, secret, location):
    server.reply(moved(location), Reply(json=1))
    call = connect(base_url=server.url, credentials={"key": secret(KEY)})
    outcome = await call(route(server.url, auth=[scheme(location="query", parameter="key")]))
    assert (outcome.data, server.requests[1].target) == (1, f"/next?key={KEY}")


async def test_a_redirect_to_another_origin_carries_nothing_even_on_the_way_back(
    server, other, connect, secret
):
    server.reply(moved(other.url), Reply(json=1))
    other.reply(moved(server.url))
    call = connect(base_url=server.url, headers={"X-Key": secret(KEY)})
    target = route(server.url, "GET /", param("X-Own", "header"), param("c", "cookie"))
    assert (await call(target, {"X-Own": "a", "c": "b"})).data == 1
    for request in (other.requests[0], server.requests[1]):
        assert not {"X-Key", "X-Own", "Cookie"} & set(request.headers)


@pytest.mark.parametrize(
    ("location", "status", "allowed"),
    [("{other}", 302, False), ("{other}/?k=" + KEY, 302, True), ("{other}", 307, True), ("ftp:x", 302, True)],
)
async def test_unsafe_redirects_are_not_followed(server, other, connect, secret, location, status, allowed):
    server.reply(moved(location.format(other=other.url), status))
    call = connect(base_url=server.url, headers={"X-Key": secret(KEY)}, hosts=LOOPBACK if allowed else [])
    outcome = await call(route(server.url, "POST /search", param("q", "body")), {"q": "private"}, read=True)
    assert (outcome.status, outcome.error.code, other.requests) == ("failed", "redirect_refused", [])


async def test_a_redirect_loop_ends(server, call):
    server.reply(moved("/again"))
    assert ((await call(route(server.url))).error.code, len(server.requests)) == ("redirect_refused", 6)


async def test_the_environments_proxy_is_used_except_for_loopback(server, other, connect, monkeypatch):
    monkeypatch.setenv("http_proxy", other.url)
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setattr("routebus.transports.http.connections.LOOPBACK", ("127.0.0.1",))
    call = connect()
    await call(route(server.url))
    await call(route(f"http://localhost:{server.port}"))
    assert [r.target for r in server.requests + other.requests] == [
        "/things",
        f"http://localhost:{server.port}/things",
    ]


@pytest.mark.parametrize(
    ("url", "patterns", "allowed"),
    [
        ("http://[::1]:8/x", LOOPBACK, True),
        ("http://[::1]:8", ["[::1]:9"], False),
        ("http://LOCALHOST", LOOPBACK, True),
        ("https://a.example.test", ["*.example.test:443"], True),
        ("http://a.example.test", ["*.example.test:443"], False),
        ("http://localhost.example.test", LOOPBACK, False),
        ("http://localhost@example.test", LOOPBACK, False),
        ("http://example.test\\@localhost", LOOPBACK, False),
        ("http://localhost:port", LOOPBACK, False),
        ("file://localhost/x", ["*"], False),
    ],
)
def test_host_patterns(url, patterns, allowed):
    assert host_allowed(url, patterns) is allowed


def test_reach_covers_declared_tools_and_allowed_hosts_unless_tripped():
    web, server = route("http://localhost").tool, mcp_route("x").tool
    hosts = Reach(allowed_hosts=["localhost"])
    assert (covers(hosts, web), covers(hosts, server), covers(Reach(), web)) == (True, False, False)
    assert covers(Reach(declared=["api"]), server)
    assert not covers(Reach(declared=["api"], tripped=["api"]), server)


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"base_url": "localhost:3000"}, "http://"),
        ({"base_url": "http://ada:pw@localhost"}, "credentials"),
        ({"mcp": "mcp-server-time --local-timezone UTC"}, "as a list"),
        ({"base_url": "http://localhost", "headers": {"X-Key": "the secret"}}, "reference"),
    ],
)
def test_a_mistaken_setting_names_its_remedy(settings, says):
    with pytest.raises(ValidationError, match=says):
        ToolConfig(**settings)
