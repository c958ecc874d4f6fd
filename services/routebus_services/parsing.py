"""Reading usual HTTP requests with httptools, which is quick, and the rest with h11, which is careful."""

import re

from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 64 * 1024
_USUAL_HEAD = re.compile(rb"(?:GET|POST) /[!-~]*+ HTTP/1\.1(?:\r\n[\w-]++:[ -~]*+)*+\r\n\r\n")
_FRAMING = re.compile(rb"\n(host|content-length|transfer-encoding|upgrade): *([^\r]*)")


def _usual_size(data: bytes) -> int | None:
    """Of the request that `data` begins, with its body.

    httptools would hold a head of any length, take trailers for headers, accept two hosts, and drop the body
    of a request that offers HTTP/2.
    """
    if not (head := _USUAL_HEAD.match(data, 0, MAX_HEAD_BYTES)):
        return None
    match sorted(_FRAMING.findall(head[0].lower())):
        case [(b"host", _)]:
            return head.end()
        case [(b"content-length", size), (b"host", _)] if size.isdigit() and len(size) < 12:
            return head.end() + int(size)
    return None


class Parsing(HttpToolsProtocol):
    _unread = 0
    _early = b""

    def data_received(self, data: bytes) -> None:
        if not self._unread:
            if self.cycle and not self.cycle.response_complete:
                self._early += data
                return self.flow.pause_reading()
            if not (size := _usual_size(data)):
                return self._hand_over(data)
            self._unread = size
        own, rest = data[: self._unread], data[self._unread :]
        self._unread -= len(own)
        super().data_received(own)
        return self._take(rest)

    def on_response_complete(self) -> None:
        super().on_response_complete()
        early, self._early = self._early, b""
        self._take(early)

    def _take(self, data: bytes) -> None:
        if data and not self.transport.is_closing():
            self.data_received(data)

    def _hand_over(self, data: bytes) -> None:
        super().data_received(b"")  # stops the timer that closes an idle connection
        self.connections.discard(self)
        other = H11Protocol(self.config, self.server_state, self.app_state)
        other.connection_made(self.transport)
        self.transport.set_protocol(other)
        other.data_received(data)
