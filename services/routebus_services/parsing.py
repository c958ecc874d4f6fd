"""Reading HTTP requests with httptools, which is quick, and with h11 where that falls short."""

import re

from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 64 * 1024
_UPGRADE = re.compile(rb"\nupgrade:", re.IGNORECASE)


class Parsing(HttpToolsProtocol):
    """httptools holds a head of any length, and drops the body of a request that offers HTTP/2."""

    _between_requests = True
    _held = 0

    def data_received(self, data: bytes) -> None:
        if self._between_requests and (self.cycle is None or self.cycle.response_complete):
            end = data.find(b"\r\n\r\n", 0, MAX_HEAD_BYTES)
            if end < 0 or _UPGRADE.search(data, 0, end):
                return self._hand_over(data)
        self._held += len(data)
        super().data_received(data)
        if self._held > MAX_HEAD_BYTES:
            self.send_400_response("The request's headers are too long.")
        return None

    def _hand_over(self, data: bytes) -> None:
        super().data_received(b"")  # stops the timer that closes an idle connection
        self.connections.discard(self)
        other = H11Protocol(self.config, self.server_state, self.app_state)
        other.connection_made(self.transport)
        self.transport.set_protocol(other)
        other.data_received(data)

    def on_message_begin(self) -> None:
        self._between_requests = False
        super().on_message_begin()

    def on_body(self, body: bytes) -> None:
        self._held = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._between_requests, self._held = True, 0
        super().on_message_complete()
