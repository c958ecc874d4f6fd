"""The shortcut must answer as the SDK does."""

import json
import re

import pytest
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS

from routebus_services.gateway import mcp_shortcut

pytestmark = pytest.mark.asyncio(loop_scope="session")

USUAL = [
    {"name": "call_tool", "arguments": {"route": "shop.getBike", "arguments": {"bike_id": 7}}},
    {"name": "call_tool", "arguments": {"route": "shop.getBike", "arguments": {"bike_id": 404}}},
    {"name": "call_tool", "arguments": {"route": "shop.getManual"}, "_meta": {"progressToken": 1}},
    {"name": "find_tools", "arguments": {"query": "get a bike é"}},
    {"name": "nothing"},
]


def call_of(params, version):
    headers = {"Accept": "application/json, text/event-stream"}
    headers |= {"MCP-Protocol-Version": version} if version else {}
    if version in MODERN_PROTOCOL_VERSIONS:
        headers |= {"Mcp-Method": "tools/call", "Mcp-Name": params["name"]}
        envelope = {"protocolVersion": version, "clientCapabilities": {}}
        params = params | {"_meta": {f"io.modelcontextprotocol/{key}": envelope[key] for key in envelope}}
    return {
        "json": {"jsonrpc": "2.0", "id": "a", "method": "tools/call", "params": params},
        "headers": headers,
    }


@pytest.mark.parametrize("header", [{"Mcp-Name": "ask"}, {"MCP-Protocol-Version": "1999-01-01"}])
async def test_headers_that_contradict_the_message_are_refused(site, header):
    call = call_of(USUAL[0], MODERN_PROTOCOL_VERSIONS[0])
    call["headers"] |= header
    assert (await site.send("agent", "POST", "/mcp", **call)).status_code == 400


@pytest.mark.parametrize("version", [None, *HANDSHAKE_PROTOCOL_VERSIONS, *MODERN_PROTOCOL_VERSIONS])
async def test_it_answers_as_the_sdk_does(site, monkeypatch, version):
    async def answers():
        got = [await site.send("agent", "POST", "/mcp", **call_of(params, version)) for params in USUAL]
        return [
            (
                r.status_code,
                r.headers["content-type"],
                json.loads(re.sub("(exec|plan)-[0-9a-f]+", "ID", r.text)),
            )
            for r in got
        ]

    usual, taken = mcp_shortcut._usual_call, []
    monkeypatch.setattr(mcp_shortcut, "_usual_call", lambda *given: taken.append(usual(*given)) or taken[-1])
    short = await answers()
    assert len(taken) == len(USUAL) and all(taken)
    monkeypatch.setattr(mcp_shortcut, "_usual_call", lambda *_: None)
    assert short == await answers()
