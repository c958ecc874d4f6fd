"""HTTP/1.1 to a host that needs no proxy: h11 on asyncio's own sockets.

httpx2's transport does the same through a general pool and anyio, which took a fifth of an executor's time.
"""

import asyncio
import socket
import ssl
import time
from asyncio.staggered import staggered_race
from collections.abc import AsyncIterator, Callable
from functools import partial
from ipaddress import ip_address
from typing import Any, cast

import h11
import httpx2

CONNECT_SECONDS = 10.0
IDLE_SECONDS = 30.0
MOST_IDLE = 32
_NEXT_ADDRESS_SECONDS = 0.25
_MAX_HEAD_BYTES = 100 * 1024
_READ_AHEAD_BYTES = 256 * 1024


class _Wire(asyncio.Protocol):
    """One connection. It is `spoilt` for another request once anything has come that was not asked for."""

    transport: asyncio.Transport

    def __init__(self) -> None:
        self.http = h11.Connection(h11.CLIENT, _MAX_HEAD_BYTES)
        self.spoilt = self.sending = False
        self.idle_since = 0.0
        self._unread = 0
        self._error: Exception | None = None
        self._change: asyncio.Future[None] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if self.http.our_state is h11.IDLE:
            self.spoilt = True
            return self.transport.abort()
        self.http.receive_data(data)
        self._unread += len(data)
        if self._unread > _READ_AHEAD_BYTES:
            self.transport.pause_reading()
        return self._wake()

    def eof_received(self) -> None:
        self.connection_lost(None)

    def connection_lost(self, error: Exception | None) -> None:
        self.spoilt, self.sending, self._error = True, False, error
        if error is None:
            self.http.receive_data(b"")
        self._wake()

    def pause_writing(self) -> None:
        self.sending = True

    def resume_writing(self) -> None:
        self.sending = False
        self._wake()

    def _wake(self) -> None:
        if self._change and not self._change.done():
            self._change.set_result(None)

    def changed(self) -> asyncio.Future[None]:
        self._change = asyncio.get_running_loop().create_future()
        return self._change

    def written(self, request: httpx2.Request, body: bytes) -> bytes:
        try:
            head = h11.Request(
                method=request.method, target=request.url.raw_path, headers=request.headers.raw
            )
            events = (head, h11.Data(body), h11.EndOfMessage()) if body else (head, h11.EndOfMessage())
            return b"".join([self.http.send(event) or b"" for event in events])
        except h11.LocalProtocolError as error:
            raise httpx2.LocalProtocolError(str(error)) from None

    async def next_event(self) -> Any:
        try:
            while (event := self.http.next_event()) is h11.NEED_DATA:
                if self._error:
                    raise httpx2.ReadError(str(self._error)) from self._error
                if self._unread > _READ_AHEAD_BYTES:
                    self.transport.resume_reading()
                self._unread = 0
                await self.changed()
        except h11.RemoteProtocolError as error:
            silent = self.http.trailing_data == (b"", True) and "SEND_RESPONSE" in str(error)
            raise httpx2.RemoteProtocolError(
                "it closed without answering" if silent else str(error)
            ) from None
        return event

    def is_reusable(self) -> bool:
        done = self.http.our_state is self.http.their_state is h11.DONE
        unread = self._unread > _READ_AHEAD_BYTES or self.http.trailing_data[0]
        return done and not (self.spoilt or self.sending or unread)


class _Body(httpx2.AsyncByteStream):
    def __init__(self, wire: _Wire, release: Callable[[_Wire], None]) -> None:
        self._wire, self._release = wire, release

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while type(event := await self._wire.next_event()) is h11.Data:
            yield bytes(event.data)

    async def aclose(self) -> None:
        self._release(self._wire)


class Direct:
    """The connections to one origin. Nothing is ever sent again from here."""

    def __init__(self, url: httpx2.URL, tls: ssl.SSLContext | None) -> None:
        self._host, self._port, self._tls = url.raw_host.decode(), url.port or (443 if tls else 80), tls
        self._has_name = not _is_address(self._host)
        self._idle: list[_Wire] = []
        self._busy: set[_Wire] = set()

    async def send(
        self, request: httpx2.Request, reuse: bool, leaving: Callable[[], None]
    ) -> httpx2.Response:
        """`leaving` is called just before the first byte can leave."""
        body = await request.aread()
        wire = (reuse and self._take_idle()) or await self._connect()
        self._busy.add(wire)
        try:
            data = wire.written(request, body)
            if not wire.spoilt:
                leaving()
                wire.transport.write(data)
            while type(head := await wire.next_event()) is h11.InformationalResponse:
                pass
            if type(head) is not h11.Response:
                raise httpx2.RemoteProtocolError("it switched to another protocol")
            # A refusal need not wait for the rest of an upload. An early success must not cut it short.
            while wire.sending and head.status_code < httpx2.codes.MULTIPLE_CHOICES:
                await wire.changed()
        except BaseException:
            self._release(wire)
            raise
        return httpx2.Response(
            head.status_code, headers=head.headers.raw_items(), stream=_Body(wire, self._release)
        )

    async def aclose(self) -> None:
        wires, self._idle, self._busy = [*self._idle, *self._busy], [], set()
        for wire in wires:
            wire.transport.abort()
        await asyncio.sleep(0)  # sockets close on the loop's next turn

    def _take_idle(self) -> _Wire | None:
        while self._idle:
            if not (wire := self._idle.pop()).spoilt and time.monotonic() - wire.idle_since < IDLE_SECONDS:
                return wire
            wire.transport.abort()
        return None

    def _release(self, wire: _Wire) -> None:
        if wire not in self._busy:
            return
        self._busy.remove(wire)
        if len(self._idle) < MOST_IDLE and wire.is_reusable():
            wire.http.start_next_cycle()
            wire.idle_since = time.monotonic()
            self._idle.append(wire)
        else:
            wire.transport.abort()

    async def _connect(self) -> _Wire:
        loop, name = asyncio.get_running_loop(), self._host if self._tls else None
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                where: dict[str, Any] = {"host": self._host, "port": self._port}
                if self._has_name:
                    where = {"sock": await _first_to_answer(**where)}
                _, wire = await loop.create_connection(_Wire, ssl=self._tls, server_hostname=name, **where)
        except TimeoutError:
            raise httpx2.ConnectTimeout("") from None
        except OSError as error:
            raise httpx2.ConnectError(str(error)) from error
        return wire


async def _first_to_answer(host: str, port: int) -> socket.socket:
    """An address that swallows packets, as broken IPv6 does, must not use up the time for the others."""
    loop, opened, winner = asyncio.get_running_loop(), list[socket.socket](), None

    async def connect(family: int, address: Any) -> socket.socket:
        opened.append(attempt := socket.socket(family))
        attempt.setblocking(False)
        attempt.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        await loop.sock_connect(attempt, address)
        return attempt

    found = await loop.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    first, *others = ((each[0], each[4]) for each in found)
    others.sort(key=lambda other: other[0] == first[0])  # the other family is next
    try:
        attempts = [partial(connect, *each) for each in (first, *others)]
        winner, _, errors = await staggered_race(attempts, _NEXT_ADDRESS_SECONDS)
    finally:
        for loser in opened:
            if loser is not winner:
                loser.close()
    if winner is None:
        raise cast(OSError, errors[0])
    return cast(socket.socket, winner)


def _is_address(host: str) -> bool:
    try:
        return bool(ip_address(host))
    except ValueError:
        return False
