"""Requests as clients and proxies really send them, byte for byte."""

import asyncio
import json
from contextlib import asynccontextmanager

import pytest

from routebus_services.parsing import MAX_HEAD_BYTES
from tests.gateway.shop import TOKENS

pytestmark = pytest.mark.asyncio(loop_scope="session")
BODY = json.dumps({"route": "shop.getBike", "arguments": {"bike_id": 7}}).encode()
HEAD = (
    b"POST /v1/call HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
    b"Authorization: Bearer %s\r\n" % TOKENS["agent"].encode()
)
REST = b"Content-Length: %d\r\n\r\n%s" % (len(BODY), BODY)
CHUNKS = b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n" % (len(BODY), BODY)
HTTP2 = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"
PACKETS = {
    "whole": [HEAD + REST],
    "the body later": [HEAD + REST[:-9], REST[-9:]],
    "the head in two": [HEAD[:30], HEAD[30:] + REST],
    "chunks": [HEAD + CHUNKS, b"\r\n"],
    "an offer of HTTP/2, as Java makes": [HEAD + HTTP2 + REST],
    "a repeated length": [HEAD + b"Content-Length: %d\r\n" % len(BODY) + REST],
    "a long cookie": [HEAD + b"Cookie: " + b"a" * 30_000 + b"\r\n" + REST],
}


@asynccontextmanager
async def connected(site):
    reader, writer = await asyncio.open_connection("127.0.0.1", int(site.url.rpartition(":")[2]))

    async def status(*packets):
        for packet in packets:
            writer.write(packet)
            await asyncio.sleep(0.02)
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        if b"content-length" in head:
            await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
        return int(head.split()[1])

    try:
        yield status
    finally:
        writer.close()


@pytest.mark.parametrize("kind", PACKETS)
async def test_a_call_is_made_once_and_its_connection_serves_the_next(site, kind):
    async with connected(site) as status:
        assert [await status(*PACKETS[each]) for each in ("whole", kind, kind, "whole")] == [200] * 4
    assert len(site.shop.requests) == 4


@pytest.mark.parametrize("kind", PACKETS)
async def test_requests_that_are_sent_together_are_answered_in_turn(site, kind):
    async with connected(site) as status:
        together = HEAD + REST + b"".join(PACKETS[kind]) + HEAD + REST
        assert [await status(together), await status(), await status()] == [200] * 3
    assert len(site.shop.requests) == 3


async def test_a_trailer_is_no_header_and_a_request_has_one_host(site):
    head, _, token = HEAD.partition(b"Authorization")
    async with connected(site) as status:
        assert await status(head + CHUNKS + b"Authorization" + token + b"\r\n") == 401
    async with connected(site) as status:
        assert await status(HEAD + b"Host: other.test\r\n" + REST) == 400
    assert site.shop.requests == []


@pytest.mark.parametrize("start", [HEAD, HEAD + CHUNKS], ids=["headers", "trailers"])
async def test_endless_headers_are_refused(site, start):
    async with connected(site) as status:
        assert await status(start + b"A: ", b"a" * (MAX_HEAD_BYTES + 1)) == 400
    assert site.shop.requests == []
