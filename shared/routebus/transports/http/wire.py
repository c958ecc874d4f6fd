"""One HTTP/1.1 connection: writing a request on it, and reading the response with httptools."""

import asyncio
import re
from collections import deque
from typing import cast

import httptools
import httpx2

MAX_HEAD_BYTES = 100 * 1024
_READ_AHEAD_BYTES = 256 * 1024
_TOKEN = rb"[!#$%&'*+.^_`|~0-9A-Za-z-]+"
_SENDABLE = re.compile(rb"%s [!-~]+ HTTP/1\.1(?:\r\n%s: [^\0\r\n]*)*" % (_TOKEN, _TOKEN))
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_LENGTH = re.compile(rb"\ncontent-length:[ \t]*(\d+)(?:[ \t]*,[ \t]*\1)*[ \t]*\r?(?=\n)", re.IGNORECASE)
_TRAILING = re.compile(rb"(?<![ \t])[ \t]++(?=\r?\n)")
_FOLD = re.compile(rb"\r?\n[ \t]+")
# What common clients put up with. None of it can confuse a later request, which gets a parser of its own.
_LENIENT = dict.fromkeys(
    (
        *("lenient_headers", "lenient_chunked_length", "lenient_data_after_close"),
        *("lenient_optional_cr_before_lf", "lenient_spaces_after_chunk_size"),
    ),
    True,
)


def written(request: httpx2.Request, body: bytes) -> bytes:
    headers = request.headers.raw
    lines = [b"%s %s HTTP/1.1" % (request.method.encode(), request.url.raw_path), *map(b": ".join, headers)]
    head = b"\r\n".join(lines)
    if head.count(b"\n") != len(headers) or not _SENDABLE.fullmatch(head):
        raise httpx2.LocalProtocolError("a header holds what HTTP cannot carry")
    if int(request.headers.get("content-length", 0)) != len(body):
        raise httpx2.LocalProtocolError("the body is not as long as its header says")
    return b"".join((head, b"\r\n\r\n", body))


def _tidied(head: bytes) -> bytes:
    """Without what httptools refuses: folded lines, trailing tabs, or a length that a proxy has repeated."""
    seen = set[bytes]()

    def once(length: re.Match[bytes]) -> bytes:
        repeated = length[1] in seen
        seen.add(length[1])
        return b"" if repeated else b"\nContent-Length: %s\r" % length[1]

    return _LENGTH.sub(once, _TRAILING.sub(b"", _FOLD.sub(b" ", head)))


class Answer:
    """A response as far as it has come. Its `status` is zero until its head is whole."""

    def __init__(self, method: str) -> None:
        self.status, self.headers, self.chunks = 0, list[tuple[bytes, bytes]](), deque[bytes]()
        self.complete = self.keeps_alive = self.ends_at_close = False
        self._bodiless, self._head, self._idle_bytes = method == "HEAD", b"", 0
        self._parser: httptools.HttpResponseParser | None = httptools.HttpResponseParser(self)
        self._parser.set_dangerous_leniencies(**_LENIENT)

    def feed(self, data: bytes) -> None:
        assert self._parser
        self._idle_bytes += len(data)
        while not self.status and data:
            self._head += data
            if not (end := _END_OF_HEAD.search(self._head, max(len(self._head) - len(data) - 2, 0))):
                data = b""
                break
            head, data, self._head = self._head[: end.end()], self._head[end.end() :], b""
            self._parser.feed_data(_tidied(head))
        if data:
            self._parser.feed_data(data)
        if self._idle_bytes > MAX_HEAD_BYTES and not self.complete:
            raise httptools.HttpParserError("its headers are too long")

    def close(self) -> None:
        self._parser = None  # it refers back to this

    def on_message_begin(self) -> None:
        self.keeps_alive = False  # a second response to one request

    def on_header(self, name: bytes, value: bytes) -> None:
        if name != name.strip():  # httptools would go by such a length, and we would miss it
            raise ValueError("a header's name holds a space")
        if not self.status:
            self.headers.append((name, value.strip()))

    def on_headers_complete(self) -> None:
        assert self._parser
        if self.status:
            return
        if (status := self._parser.get_status_code()) < httpx2.codes.OK:
            self.headers.clear()
            return
        named = {name.lower(): value for name, value in self.headers}
        if named.get(b"transfer-encoding", b"chunked").lower() != b"chunked":
            raise ValueError("only the chunked transfer encoding can be read")
        framings = (b"transfer-encoding" in named) + (b"content-length" in named)
        self.status, self.complete, self.ends_at_close = status, self._bodiless, not framings
        self.keeps_alive, self._idle_bytes = framings < 2 and self._parser.should_keep_alive(), 0

    def on_body(self, chunk: bytes) -> None:
        self._idle_bytes = 0
        if self.complete:
            self.keeps_alive = False
        else:
            self.chunks.append(chunk)

    def on_message_complete(self) -> None:
        self.complete = bool(self.status)


class Wire(asyncio.Protocol):
    """It is `spoilt` for another request once it has closed, or has brought what was not asked for."""

    transport: asyncio.Transport

    def __init__(self) -> None:
        self.spoilt = self.sending = self.reusable = False
        self.idle_since = 0.0
        self.answer: Answer | None = None
        self._unread = 0
        self._failure: httpx2.TransportError | None = None
        self._change: asyncio.Future[None] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.transport.set_write_buffer_limits(0)  # so `sending` lasts until the last byte has left

    def data_received(self, data: bytes) -> None:
        try:
            if not self.answer or self.answer.complete or self.spoilt:
                raise httptools.HttpParserError("it spoke out of turn")
            self.answer.feed(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self._end(httpx2.RemoteProtocolError(f"its answer is not HTTP: {error.__context__ or error}"))
            return self.transport.abort()
        self._unread += len(data)
        if self._unread > _READ_AHEAD_BYTES:
            self.transport.pause_reading()
        return self._wake()

    def eof_received(self) -> bool:
        self._closed(None)
        return self.sending  # it may still be reading

    def connection_lost(self, error: Exception | None) -> None:
        self.sending = False
        self._closed(error)

    def _closed(self, error: Exception | None) -> None:
        answer, failure = self.answer, httpx2.ReadError(str(error or "it closed before its answer was whole"))
        failure.__cause__ = error
        if answer and answer.ends_at_close and not (error or self.spoilt):
            answer.complete = True
        self._end(failure)

    def _end(self, failure: httpx2.TransportError) -> None:
        self.spoilt, self._failure = True, self._failure or failure
        self._wake()

    def pause_writing(self) -> None:
        self.sending = True

    def resume_writing(self) -> None:
        self.sending = False
        self._wake()

    def _wake(self) -> None:
        if self._change and not self._change.done():
            self._change.set_result(None)

    def more(self) -> asyncio.Future[None]:
        """Done when anything has happened. Raises if nothing can."""
        if self._failure and not self.sending:
            raise self._failure
        self._resume()
        self._change = asyncio.get_running_loop().create_future()
        return self._change

    def finish(self) -> bool:
        """Be done with the answer, and say whether another request may follow."""
        answer, self.answer = self.answer, None
        if answer:
            answer.close()
        whole = answer and answer.complete and answer.keeps_alive
        if not (whole and self.reusable) or self.spoilt or self.sending:
            return False
        self._resume()
        return True

    def _resume(self) -> None:
        if self._unread > _READ_AHEAD_BYTES and not self.spoilt:
            self.transport.resume_reading()
        self._unread = 0
