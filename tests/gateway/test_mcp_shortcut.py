"""The shortcut must answer as the SDK does."""

import re

import pytest
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS

from routebus_services.gateway import mcp_shortcut

pytestmark = pytest.mark.asyncio(loop_scope="session")

USUAL = [
    {"name": "call_tool", "arguments": {"route": "shop.getBike", "arguments": {"bike_id": 7}}},
    {"name": "call_tool", "arguments": {"route": "shop.getBike", "arguments": {"bike_id": 404}}},
    {"name": "call_tool", "arguments": {"route": "shop.getManual"}, "_meta": {"progressToken": 1}},
    {"name": "find_tools", "arguments": {"query": "get a bike é"}},
    {"name": "nothing"},
]


@pytest.mark.parametrize("version", [None, *HANDSHAKE_PROTOCOL_VERSIONS])
async def test_it_answers_as_the_sdk_does(site, monkeypatch, version):
    headers = {"Accept": "application/json, text/event-stream"}
    headers |= {"MCP-Protocol-Version": version} if version else {}

    async def answers():
        sent = [{"jsonrpc": "2.0", "id": "a", "method": "tools/call", "params": params} for params in USUAL]
        got = [await site.send("agent", "POST", "/mcp", json=message, headers=headers) for message in sent]
        texts = [re.sub("(exec|plan)-[0-9a-f]+", "ID", response.text) for response in got]
        return [(r.status_code, r.headers["content-type"]) for r in got], list(
            map(mcp_shortcut.from_json, texts)
        )

    usual, taken = mcp_shortcut._usual_call, []
    monkeypatch.setattr(mcp_shortcut, "_usual_call", lambda *given: taken.append(usual(*given)) or taken[-1])
    short = await answers()
    assert len(taken) == len(USUAL) and all(taken)
    monkeypatch.setattr(mcp_shortcut, "_usual_call", lambda *_: None)
    assert short == await answers()
