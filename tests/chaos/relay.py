"""Loopback ports that pass bytes on, in a process of their own. Stopping it is a network partition."""

import asyncio
import socket
import subprocess
import sys
from contextlib import suppress

import uvloop


class Relay:
    def __init__(self):
        self._listeners, self.process = {}, None

    def to(self, port):
        """A port that leads to this one, once the relay has started."""
        self._listeners[listener := socket.create_server(("127.0.0.1", 0))] = port
        return listener.getsockname()[1]

    def start(self):
        ways = {listener.fileno(): port for listener, port in self._listeners.items()}
        arguments = [f"{descriptor}:{port}" for descriptor, port in ways.items()]
        self.process = subprocess.Popen([sys.executable, "-I", __file__, *arguments], pass_fds=list(ways))
        for listener in self._listeners:
            listener.close()

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()


async def _copy(reader, writer):
    with suppress(OSError, RuntimeError):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()
    writer.close()


async def _serve(descriptor, port):
    async def join(reader, writer):
        try:
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        except OSError:
            writer.close()
        else:
            await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))

    await (await asyncio.start_server(join, sock=socket.socket(fileno=descriptor))).serve_forever()


async def _main():
    await asyncio.gather(*(_serve(*map(int, way.split(":"))) for way in sys.argv[1:]))


if __name__ == "__main__":
    uvloop.run(_main())
