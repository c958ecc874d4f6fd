"""An MCP server as a child process."""

import asyncio
import os
import re
import shutil
import socket
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from mcp.client.stdio import StdioServerParameters, stdio_client

from routebus.base.errors import ConfigError
from routebus.config.tools import ToolConfig
from routebus.transports.secrecy import Secrets

_KEPT_BYTES = 65_536
_SHOWN_CHARACTERS = 400
# Colours, and the stack frames that Node and Java print after the cause.
_NOISE = re.compile(r"\x1b\[[\d;]*m|^[ \t]+at .*", re.MULTILINE)
# The server's stderr is a socket whose other end only we hold. However we end, even by SIGKILL, the
# watcher then reads the end of it, and takes the server's whole process group down.
_TETHERED = '( (read -r _ <&2; kill -s KILL 0) >/dev/null & ); exec "$@"'


def find_command(name: str, path: str | None = None) -> str:
    """A server installed with Routebus is found even when that environment is not activated."""
    found = (
        shutil.which(name, path=path)
        or shutil.which(name)
        or shutil.which(name, path=Path(sys.executable).parent)
    )
    if found is None:
        raise ConfigError(f"the command {name} was not found; install it, or give its full path in mcp")
    return found


class Child:
    """Its stderr stays off the terminal; the end of it is kept, to explain a failure.

    `older` leaves out the SDK's version probe, which crashes some servers.
    """

    older, may_be_older = False, True

    def __init__(self, command: list[str], config: ToolConfig, secrets: Secrets) -> None:
        self.name = Path(command[0]).name
        self._command, self._config, self._secrets = command, config, secrets
        self._stderr = b""
        self._incoming: Any = None

    @property
    def ended(self) -> bool:
        return self._incoming is not None and not self._incoming.statistics().open_send_streams

    @property
    def last_words(self) -> str:
        text = " ".join(_NOISE.sub("", self._secrets.scrub(self._stderr.decode(errors="replace"))).split())
        return f"; it last wrote: {text[-_SHOWN_CHARACTERS:]}" if text else ""

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[Any]:
        env = {name: self._secrets.value_of(setting) for name, setting in self._config.env.items()}
        command = [
            find_command(self._command[0], env.get("PATH")),
            *map(self._secrets.fill, self._command[1:]),
        ]
        if (cwd := self._config.cwd) and not Path(cwd).is_dir():
            raise ConfigError(f"cwd names {cwd}, which is no folder")
        server = StdioServerParameters(
            command="/bin/sh", args=["-c", _TETHERED, "sh", *command], env=env, cwd=cwd
        )
        with self._stderr_pipe() as stderr:
            async with stdio_client(server, stderr) as streams:
                self._incoming = streams[0]
                yield streams

    @contextmanager
    def _stderr_pipe(self) -> Iterator[TextIO]:
        ours, theirs = socket.socketpair()
        ours.setblocking(False)

        def drain() -> None:
            with suppress(BlockingIOError):
                self._stderr = (self._stderr + ours.recv(_KEPT_BYTES))[-_KEPT_BYTES:]

        loop = asyncio.get_running_loop()
        with ours, os.fdopen(theirs.detach(), "w") as stderr:
            loop.add_reader(ours, drain)
            try:
                yield stderr
            finally:
                loop.remove_reader(ours)
                drain()
