import asyncio
import gzip
import socket
import threading
import time
from email.utils import formatdate

import pytest

from routebus.transports.breaker import Breaker
from routebus.transports.call import MAX_RESPONSE_BYTES
from routebus.transports.channel import MAX_ERROR_BODY_BYTES
from tests.support.http import HttpServer, Reply
from tests.transports.specs import param, route

JSON = {"Content-Type": "application/json"}
WRITE = "POST /things"


@pytest.fixture
def closed_url():
    """Bound, so that nothing else can take the port, but not listening."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.mark.parametrize(
    ("media_type", "body", "data"),
    [
        ("application/problem+json", b'\xef\xbb\xbf{"n": 18446744073709551616}', {"n": 2**64}),
        ("text/plain; charset=iso-8859-1", b"caf\xe9", "café"),
        ("text/plain", b'{"a": 1}', '{"a": 1}'),
        ("application/xml", b"<a/>", "<a/>"),
        ("image/png", b"\x89PNG", "data:image/png;base64,iVBORw=="),
        ("text/plain", b"\xff", "data:text/plain;base64,/w=="),
        ("application/json", b"", None),
    ],
)
async def test_a_response_becomes_json_data(server, call, media_type, body, data):
    server.reply(Reply(body=body, headers={"Content-Type": media_type}))
    outcome = await call(route(server.url))
    assert (outcome.status, outcome.data, outcome.size, outcome.warnings) == ("ok", data, len(body), [])


async def test_json_under_the_wrong_label_is_parsed_where_the_schema_expects_it(server, call):
    server.reply(Reply(body="[1]", headers={"Content-Type": "text/html"}))
    assert (await call(route(server.url, output_schema={"type": "array"}))).data == [1]


@pytest.mark.parametrize("line", ["GET /", WRITE])
async def test_an_unreachable_tool_is_not_sent(call, closed_url, line):
    outcome = await call(route(closed_url, line))
    assert (outcome.status, outcome.error.code) == ("not_sent", "unreachable")


async def test_a_failed_tls_handshake_is_not_sent(server, call):
    outcome = await call(route(server.url.replace("http", "https"), WRITE), seconds=2)
    assert outcome.status == "not_sent"


async def test_an_expired_call_is_not_sent(server, call):
    outcome = await call(route(server.url, WRITE), seconds=-1)
    assert (outcome.status, outcome.error.code, server.requests) == ("not_sent", "expired", [])


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (Reply(drop=True), "unknown"),
        (Reply(502), "unknown"),
        (Reply(504), "unknown"),
        (Reply(302, headers={"Location": "/next"}), "unknown"),
        (Reply(500), "unknown"),
        (Reply(524), "unknown"),
        (Reply(501), "failed"),
        (Reply(401), "failed"),
        (Reply(422, json={"why": "a long reason"}, cut=True), "failed"),
        (Reply(429, headers={"Retry-After": 0}), "failed"),
        (Reply(503), "unknown"),
        (Reply(307, headers={"Location": "/next"}), "failed"),
        (Reply(308, headers={"Location": "/next"}), "failed"),
        (Reply(303, headers={"Location": "/next"}), "ok"),
        (Reply(201, json={"id": 12345}, cut=True), "ok"),
        (Reply(201, body="{oops", headers=JSON), "ok"),
        (Reply(201, body="[" * 100_000, headers=JSON), "ok"),
        (Reply(201, body="[" * 260 + "]" * 260, headers=JSON), "ok"),
        (Reply(201, body="not gzip", headers={"Content-Encoding": "gzip"}), "ok"),
    ],
)
async def test_a_write_is_sent_once_whatever_comes_back(server, call, reply, status):
    server.reply(reply)
    outcome = await call(route(server.url, WRITE))
    assert (outcome.status, len(server.requests)) == (status, 1)
    assert outcome.warnings if status == "ok" else outcome.error


@pytest.mark.parametrize(("line", "status"), [("GET /", "failed"), (WRITE, "unknown")])
async def test_silence(server, call, line, status):
    await call(route(server.url))
    server.reply(Reply(delay=threading.Event()))
    outcome = await call(route(server.url, line), seconds=1)
    assert (outcome.status, outcome.error.code, len(server.requests)) == (status, "timeout", 2)


async def test_reads_share_a_connection_and_writes_never_meet_a_stale_one(server, call):
    for line in ("GET /", "GET /", WRITE, WRITE):
        await call(route(server.url, line))
    ports = [request.client_port for request in server.requests]
    assert ports[0] == ports[1] and len(set(ports)) == 3


async def test_a_read_is_retried(server, call):
    server.reply(Reply(drop=True), Reply(503), Reply(json=[1]))
    assert (await call(route(server.url))).data == [1]


@pytest.mark.parametrize(("status", "requests"), [(503, 3), (404, 1)])
async def test_retries_end(server, call, status, requests):
    server.reply(Reply(status, json={"why": "no"}))
    error = (await call(route(server.url))).error
    assert (error.status, error.body, len(server.requests)) == (status, {"why": "no"}, requests)


async def test_a_retry_comes_no_sooner_than_asked(server, call):
    ready = []

    def limited(_):
        ready.append(time.monotonic() + 0.5)
        return Reply(429, headers={"Retry-After": "0.5"})

    server.reply(limited, lambda _: Reply(200 if time.monotonic() >= ready[0] else 400))
    assert (await call(route(server.url))).status == "ok"


@pytest.mark.parametrize("wait", ["3600", formatdate(2**32, usegmt=True)])
async def test_a_wait_past_the_deadline_is_reported_instead(server, call, wait):
    server.reply(Reply(429, headers={"Retry-After": wait}))
    error = (await call(route(server.url))).error
    assert (error.status, len(server.requests)) == (429, 1) and "wait" in error.message


async def test_a_long_error_body_is_cut_and_says_so(server, call):
    server.reply(Reply(400, json={"why": "é" * 500_000}))
    body = (await call(route(server.url))).error.body
    assert len(body.encode()) < MAX_ERROR_BODY_BYTES + 50 and "cut at" in body


@pytest.mark.parametrize("bomb", [False, True])
async def test_an_oversized_response_is_refused_by_name(server, call, bomb):
    if bomb:
        server.reply(Reply(body=gzip.compress(bytes(2**20)) * 2_000, headers={"Content-Encoding": "gzip"}))
    else:
        server.reply(Reply(headers={"Content-Length": MAX_RESPONSE_BYTES + 1}))
    read, write = await call(route(server.url)), await call(route(server.url, WRITE))
    assert (read.status, read.error.code, read.data) == ("failed", "response_too_large", None)
    assert (write.status, write.data) == ("ok", None) and "32 MiB" in write.warnings[0]


async def test_a_failing_tool_is_paused_and_recovers(server, other, connect):
    call, target = (
        connect(base_url=server.url, breaker_failures=2, breaker_seconds=1),
        route(server.url, WRITE),
    )
    server.reply(Reply(500), Reply(500), Reply(204))
    assert [(await call(target)).error.code for _ in range(3)] == ["tool_error", "tool_error", "circuit_open"]
    assert (call.invoker.reach().tripped, len(server.requests)) == (["api"], 2)
    assert (await call(route(other.url, name="sound"))).status == "ok"
    await asyncio.sleep(1.05)
    assert call.invoker.reach().tripped == []
    assert [(await call(target)).status for _ in range(2)] == ["ok", "ok"]


async def test_a_callers_own_faults_do_not_trip_the_breaker(server, connect):
    call = connect(base_url=server.url, breaker_failures=1)
    server.reply(Reply(404), Reply(delay=threading.Event()))
    await call(route(server.url))
    await call(route(server.url), seconds=0.1)
    unsendable = await call(route(server.url, "GET /", param("v", "query")), {"v": "\ud800"})
    assert (unsendable.status, unsendable.error.code) == ("not_sent", "invalid_arguments")
    assert call.invoker.reach().tripped == []


def test_a_half_open_breaker_admits_one_probe():
    now = [0]
    breaker = Breaker(1, 10, lambda: now[0])
    breaker.record("first", False)
    now[0] = 10
    assert (breaker.open, breaker.admit("probe"), breaker.admit("second")) == (False, True, False)
    breaker.record("probe", None)
    assert breaker.admit("third")
    breaker.record("third", False)
    assert (breaker.open, breaker.admit("fourth")) == (True, False)


async def test_a_slow_tool_holds_only_its_own_connections(server, other, connect):
    call, release = connect(base_url=server.url, connections=2), threading.Event()
    server.reply(Reply(delay=release))
    slow = [asyncio.create_task(call(route(server.url, WRITE))) for _ in range(2)]
    await asyncio.sleep(0)
    queued = await call(route(server.url, WRITE), seconds=0.2)
    assert (queued.status, queued.error.code) == ("not_sent", "busy")
    assert (await call(route(other.url, name="quick"))).status == "ok"
    release.set()
    assert [outcome.status for outcome in await asyncio.gather(*slow)] == ["ok", "ok"]


async def test_a_restarted_server_costs_no_call(call):
    with HttpServer() as first:
        await call(route(first.url))
    with HttpServer(first.port):
        assert [(await call(route(first.url, line))).status for line in (WRITE, "GET /")] == ["ok", "ok"]
