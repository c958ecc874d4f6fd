import pytest

from tests.gateway.shop import TOKENS

pytestmark = pytest.mark.asyncio(loop_scope="session")
CALL = {"route": "shop.getBike", "arguments": {"bike_id": 7}}
MCP_CALL = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "tools/call",
    "params": {"name": "call_tool", "arguments": CALL},
}


@pytest.mark.parametrize(("path", "body"), [("/v1/call", CALL), ("/mcp", MCP_CALL)])
@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.test"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"},
        {"Host": "rebound.test", "Origin": "http://rebound.test", "Sec-Fetch-Site": "same-origin"},
        {"Host": "localhost.rebound.test"},
        {"Host": "127.0.0.1.rebound.test"},
    ],
    ids=lambda headers: " ".join(headers.values()),
)
async def test_other_sites_cannot_use_a_gateway_on_loopback(site, path, body, headers):
    response = await site.send("agent", "POST", path, json=body, headers=headers)
    assert response.status_code == 403 and site.shop.requests == []
    assert not any(name.startswith("access-control") for name in response.headers)
    own = {"Origin": site.url, "Sec-Fetch-Site": "same-origin"}
    assert (await site.send("agent", "POST", path, json=body, headers=own)).status_code == 200
    assert len(site.shop.requests) == 1


async def test_a_form_post_is_refused_even_without_an_origin(site):
    response = await site.send(
        "agent", "POST", "/v1/call", content="{}", headers={"Content-Type": "text/plain"}
    )
    assert response.status_code == 415


@pytest.mark.parametrize(
    ("host", "status"),
    [("ROUTEBUS.example.test:443", 200), ("192.0.2.1:4280", 200), ("[::1]:80", 200), ("rebound.test", 403)],
)
async def test_with_tokens_it_answers_to_its_names_and_to_addresses(site, host, status):
    assert (await site.send("agent", "GET", "/v1/me", headers={"Host": host})).status_code == status


async def test_a_link_from_another_site_opens_the_console_but_a_frame_does_not(site):
    for destination, status in (("document", 200), ("iframe", 403)):
        headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": destination}
        response = await site.http.get(site.url, headers=headers)
        assert response.status_code == status
        assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    "authorization", ["Bearer", "Bearer wrong", f"Basic {TOKENS['agent']}", b"Bearer \xe9"]
)
@pytest.mark.parametrize("path", ["/v1/call", "/mcp"])
async def test_a_wrong_token_is_refused(site, path, authorization):
    response = await site.http.post(site.url + path, json=CALL, headers={"Authorization": authorization})
    assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")


async def test_health_and_the_document_need_no_token(site):
    for path in ("/healthz", "/readyz", "/openapi.json", "/", "/console/main.js"):
        assert (await site.http.get(site.url + path)).status_code == 200


@pytest.mark.parametrize("path", ["/v1/plan", "/mcp"])
async def test_a_large_body_is_refused_whether_or_not_it_says_its_size(site, path):
    async def chunks():
        for _ in range(17):
            yield b" " * 65_536

    for content in (b" " * (1024 * 1024 + 1), chunks()):
        response = await site.send("agent", "POST", path, content=content)
        assert (response.status_code, response.json()["error"]["code"]) == (413, "too_large")
