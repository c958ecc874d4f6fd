"""Responses as odd servers really send them, byte for byte, and what becomes of their connection."""

import asyncio
import random
import socket
import time
from contextlib import aclosing

import httpx2
import pytest

from routebus.transports.http import direct
from routebus.transports.http.direct import Direct
from routebus.transports.http.wire import MAX_HEAD_BYTES, Answer, Wire

OK = b"HTTP/1.1 200 OK\r\n"
HELLO = OK + b"Content-Length: 5\r\n\r\nhello"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
WHOLE = {
    "a length": HELLO,
    "chunks": CHUNKED + b"2;a=b\r\nhe\r\n3 \r\nllo\r\n0\r\nTrailer: 1\r\n\r\n",
    "a hint first": b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 100 Continue\r\n\r\n" + HELLO,
    "no reason": b"HTTP/1.1 200\r\nContent-Length: 5\r\n\r\nhello",
    "bare line feeds": b"HTTP/1.1 200 OK\nContent-Length: 5\nA: b\n\nhello",
    "a folded header": OK + b"A: b\r\n  c\r\nContent-Length: 5\r\n\r\nhello",
    "a repeated length": OK + b"Content-Length: 5\r\nA: b\r\ncontent-length:5 \r\n\r\nhello",
    "a listed length": OK + b"Content-Length: 5, 5\r\n\r\nhello",
    "a tab at a line's end": OK + b"Transfer-Encoding: chunked\t\r\n\r\n5\r\nhello\r\n0\r\n\r\n",
    "Latin-1 in a header": OK + b"A: caf\xe9\r\nContent-Length: 5\r\n\r\nhello",
}
FINAL = {
    "no length": OK + b"\r\nhello",
    "HTTP/1.0": b"HTTP/1.0 200 OK\r\nContent-Length: 5\r\n\r\nhello",
    "a wish to close": OK + b"Connection: close\r\nContent-Length: 5\r\n\r\nhello",
    "two framings": OK + b"Content-Length: 3\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n0\r\n\r\n",
    "a second answer": HELLO + OK + b"Content-Length: 5\r\n\r\nwrong",
    "noise after it": HELLO + b"noise",
}
BROKEN = {
    "silence": b"",
    "not HTTP": b"SSH-2.0-OpenSSH\r\n\r\n",
    "half a head": OK + b"Content-Le",
    "half a body": HELLO[:-2],
    "half a body, and a space in a name": OK + b"Content-Length : 9\r\n\r\nhello",
    "no last chunk": CHUNKED + b"5\r\nhello\r\n",
    "a bad chunk": CHUNKED + b"five\r\nhello\r\n0\r\n\r\n",
    "two lengths": OK + b"Content-Length: 5\r\nContent-Length: 2\r\n\r\nhello",
    "another encoding": OK + b"Transfer-Encoding: gzip\r\n\r\nhello",
    "an upgrade": b"HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: h2c\r\n\r\n",
}


class Scripted:
    """Answers each request with the next of `answers`. With `hangs_up`, that is all for its connection."""

    def __init__(self):
        self.answers, self.hangs_up, self.connections, self.closed = [], False, 0, asyncio.Event()

    async def serve(self, reader, writer):
        self.connections += 1
        try:
            while await reader.readuntil(b"\r\n\r\n"):
                writer.write(self.answers.pop(0))
                await writer.drain()
                if self.hangs_up:
                    break
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        writer.close()
        self.closed.set()

    async def send(self, method="GET", **options):
        request = httpx2.Request(method, self.url, **options)
        return await self.direct.send(request, method != "POST", lambda: None)

    async def read(self, method="GET"):
        async with aclosing(await self.send(method)) as response:
            return await response.aread()


@pytest.fixture
async def tool():
    scripted = Scripted()
    async with await asyncio.start_server(scripted.serve, "127.0.0.1", 0) as server:
        scripted.url = httpx2.URL(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        scripted.direct = Direct(scripted.url)
        async with aclosing(scripted.direct):
            yield scripted


@pytest.mark.parametrize("kind", WHOLE)
async def test_an_odd_answer_is_read_and_its_connection_is_kept(tool, kind):
    tool.answers = [WHOLE[kind], HELLO]
    assert ([await tool.read(), await tool.read()], tool.connections) == ([b"hello"] * 2, 1)


@pytest.mark.parametrize("kind", FINAL)
async def test_a_connection_in_doubt_serves_no_other_request(tool, kind):
    tool.answers, tool.hangs_up = [FINAL[kind], HELLO], kind == "no length"
    assert ([await tool.read(), await tool.read()], tool.connections) == ([b"hello"] * 2, 2)


@pytest.mark.parametrize("kind", BROKEN)
async def test_a_broken_answer_is_never_taken_for_whole(tool, kind):
    tool.answers, tool.hangs_up = [BROKEN[kind]], True
    with pytest.raises(httpx2.TransportError):
        await tool.read()


@pytest.mark.parametrize("start", [OK + b"A: ", CHUNKED + b"0\r\nA: "])
async def test_endless_headers_are_refused(tool, start):
    tool.answers = [start + b"a" * 8 * MAX_HEAD_BYTES]
    with pytest.raises(httpx2.TransportError, match="too long"):
        await tool.read()


@pytest.mark.parametrize("kind", WHOLE)
def test_it_does_not_matter_where_packets_end(kind):
    chance, data = random.Random(kind), WHOLE[kind]
    for _ in range(50):
        answer, cuts = Answer("GET"), sorted(chance.sample(range(1, len(data)), chance.randint(1, 20)))
        for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True):
            assert not answer.complete
            answer.feed(data[start:end])
        assert (answer.status, b"".join(answer.chunks), answer.complete) == (200, b"hello", True)
        assert not {b"Link", b"Trailer"} & dict(answer.headers).keys()


@pytest.mark.parametrize(
    ("method", "status"), [("HEAD", b"200 OK"), ("GET", b"304 Same"), ("GET", b"204 None")]
)
async def test_a_length_without_a_body_is_not_waited_for(tool, method, status):
    tool.answers = [b"HTTP/1.1 %s\r\nContent-Length: 9\r\n\r\n" % status, HELLO]
    assert [await tool.read(method), await tool.read()] == [b"", b"hello"]


async def test_an_answer_that_is_left_unread_reaches_no_later_call(tool):
    tool.answers = [OK + b"Content-Length: 5000000\r\n\r\n" + bytes(5_000_000), HELLO]
    await (await tool.send()).aclose()
    assert (await tool.read(), tool.connections) == (b"hello", 2)


async def test_a_large_answer_waits_in_the_socket_until_it_is_read(tool):
    tool.answers = [OK + b"Content-Length: 30000000\r\n\r\n" + bytes(30_000_000), HELLO]
    response = await tool.send()
    await asyncio.sleep(0.2)
    assert sum(map(len, response.stream._answer.chunks)) < 2**20
    assert (len(await response.aread()), await tool.read(), tool.connections) == (30_000_000, b"hello", 1)


async def test_a_connection_that_the_tool_has_closed_is_not_used(tool):
    tool.answers, tool.hangs_up = [HELLO, HELLO], True
    await tool.read()
    await tool.closed.wait()
    await asyncio.sleep(0.05)
    assert await tool.read() == b"hello"


async def test_a_writes_connection_serves_no_read_although_the_tool_does_not_say_that_it_closes(tool):
    tool.answers = [HELLO, HELLO]
    assert ([await tool.read("POST"), await tool.read()], tool.connections) == ([b"hello"] * 2, 2)


@pytest.mark.parametrize("half_closes", [False, True])
@pytest.mark.parametrize("size", [50_000, 130_000, 1_000_000])
async def test_an_early_success_does_not_cut_an_upload_short(monkeypatch, size, half_closes):
    def take(listener):
        with listener.accept()[0] as connection:
            got = connection.recv(4096)
            connection.sendall(b"HTTP/1.1 202 Accepted\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
            if half_closes:
                connection.shutdown(socket.SHUT_WR)
            time.sleep(0.05)
            while more := connection.recv(4096):
                got += more
            return len(got.partition(b"\r\n\r\n")[2])

    def narrow(wire, transport, made=Wire.connection_made):  # loopback's buffers would hold the whole body
        transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
        made(wire, transport)

    monkeypatch.setattr(Wire, "connection_made", narrow)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        taking = asyncio.create_task(asyncio.to_thread(take, listener))
        request = httpx2.Request("POST", f"http://127.0.0.1:{listener.getsockname()[1]}", content=bytes(size))
        await (await Direct(request.url).send(request, False, lambda: None)).aclose()
        assert await taking == size


async def test_a_refusal_is_heard_in_the_middle_of_an_upload(tool):
    tool.answers = [b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n"]
    assert (await tool.send("POST", content=b"a" * 30_000_000)).status_code == 413


@pytest.mark.parametrize("headers", [{"A": "b\r\nC: d"}, {"A": "b\n"}, {"A b": "c"}, {"Content-Length": "3"}])
async def test_a_request_that_could_be_read_as_another_is_not_sent(tool, headers):
    with pytest.raises(httpx2.LocalProtocolError):
        await tool.send(headers=headers)
    assert tool.connections == 0


async def test_an_address_that_never_answers_gives_way_to_the_next(tool, monkeypatch):
    loop, connect = asyncio.get_running_loop(), asyncio.get_running_loop().sock_connect

    async def addresses(host, port, **_):
        ports = (0, port) if host == "localhost" else (port,)  # uvloop looks each address up again
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", ("127.0.0.1", each)) for each in ports]

    monkeypatch.setattr(loop, "getaddrinfo", addresses)
    monkeypatch.setattr(loop, "sock_connect", lambda s, to: connect(s, to) if to[1] else asyncio.Future())
    monkeypatch.setattr(direct, "_NEXT_ADDRESS_SECONDS", 0.01)
    tool.answers, tool.direct = [HELLO], Direct(tool.url.copy_with(host="localhost"))
    async with aclosing(tool.direct):
        assert await tool.read() == b"hello"
