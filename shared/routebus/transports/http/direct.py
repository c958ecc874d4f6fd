"""The connections to a host that needs neither TLS nor a proxy.

httpx2's own transport does the same through anyio and h11, which took a third of an executor's time.
"""

import asyncio
import socket
import time
from asyncio.staggered import staggered_race
from collections.abc import AsyncIterator, Callable
from functools import partial
from ipaddress import ip_address
from typing import Any, cast

import httpx2

from routebus.transports.http.wire import Answer, Wire, written

CONNECT_SECONDS = 10.0
IDLE_SECONDS = 30.0
MOST_IDLE = 32
_NEXT_ADDRESS_SECONDS = 0.25


class _Body(httpx2.AsyncByteStream):
    def __init__(self, wire: Wire, answer: Answer, release: Callable[[Wire], None]) -> None:
        self._wire, self._answer, self._release = wire, answer, release

    async def __aiter__(self) -> AsyncIterator[bytes]:
        answer = self._answer
        while answer.chunks or not answer.complete:
            if answer.chunks:
                yield answer.chunks.popleft()
            else:
                await self._wire.more()

    async def aclose(self) -> None:
        if self._wire.answer is self._answer:
            self._release(self._wire)


class Direct:
    """The connections to one origin. Nothing is ever sent again from here."""

    def __init__(self, url: httpx2.URL) -> None:
        self._host, self._port = url.raw_host.decode(), url.port or 80
        self._has_name = not _is_address(self._host)
        self._idle: list[Wire] = []
        self._busy: set[Wire] = set()

    async def send(
        self, request: httpx2.Request, reuse: bool, leaving: Callable[[], None]
    ) -> httpx2.Response:
        """`leaving` is called just before the first byte can leave."""
        data = written(request, await request.aread())
        wire = (reuse and self._take_idle()) or await self._connect()
        self._busy.add(wire)
        wire.reusable, wire.answer = reuse, (answer := Answer(request.method))
        try:
            if not wire.spoilt:
                leaving()
                wire.transport.write(data)
            # A refusal need not wait for the rest of an upload. An early success must not cut it short.
            while not answer.status or (wire.sending and answer.status < httpx2.codes.MULTIPLE_CHOICES):
                await wire.more()
        except BaseException:
            self._release(wire)
            raise
        return httpx2.Response(
            answer.status, headers=answer.headers, stream=_Body(wire, answer, self._release)
        )

    async def aclose(self) -> None:
        wires, self._idle, self._busy = [*self._idle, *self._busy], [], set()
        for wire in wires:
            wire.transport.abort()
        await asyncio.sleep(0)  # sockets close on the loop's next turn

    def _take_idle(self) -> Wire | None:
        while self._idle:
            if not (wire := self._idle.pop()).spoilt and time.monotonic() - wire.idle_since < IDLE_SECONDS:
                return wire
            wire.transport.abort()
        return None

    def _release(self, wire: Wire) -> None:
        self._busy.discard(wire)
        if wire.finish() and len(self._idle) < MOST_IDLE:
            wire.idle_since = time.monotonic()
            self._idle.append(wire)
        else:
            wire.transport.abort()

    async def _connect(self) -> Wire:
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                where: dict[str, Any] = {"host": self._host, "port": self._port}
                if self._has_name:
                    where = {"sock": await _first_to_answer(**where)}
                _, wire = await asyncio.get_running_loop().create_connection(Wire, **where)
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
