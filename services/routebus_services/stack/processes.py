"""Finding a program and a port for it, and running it as a supervised process."""

import asyncio
import ctypes
import io
import logging
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

from routebus.base.errors import InputError, UnavailableError
from routebus.store.connection import require_current


def nats_server() -> str:
    """The one named, else the newest that is installed."""
    if named := os.environ.get("NATS_SERVER_BIN"):
        if not (program := shutil.which(named)):
            raise InputError(f"NATS_SERVER_BIN is {named}, which is not a program")
        found = [program]
    else:
        # Debian installs it in /usr/sbin, which is not on a user's PATH.
        folders = [os.environ.get("PATH", ""), str(Path(sys.executable).parent), "/usr/sbin"]
        found = [program for folder in folders if (program := shutil.which("nats-server", path=folder))]
    if not found:
        raise UnavailableError(
            "nats-server was not found; get it with `make nats` or from https://nats.io/download/, "
            "then put it on PATH or set NATS_SERVER_BIN to its path"
        )
    version, program = max((_version(program), program) for program in set(found))
    require_current(version, program)
    return program


def _version(program: str) -> tuple[int, ...]:
    said = subprocess.run([program, "-v"], capture_output=True, text=True, errors="replace").stdout
    if not (found := re.search(r"nats-server: v(\d+)\.(\d+)\.(\d+)", said)):
        raise InputError(f"{program} is not nats-server; set NATS_SERVER_BIN to its path")
    return tuple(map(int, found.groups()))


def free_port(wanted: int = 0) -> int | None:
    """`wanted` if nothing on loopback has it; any free port for 0."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", wanted))
        except OSError:
            return None
        return int(probe.getsockname()[1])


_LOG_BYTES = 10 * 1024 * 1024
_READ_BYTES = 64 * 1024
_STEADY_SECONDS = 10.0
_MAX_PAUSE = 10.0
_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None


def _end_with_parent() -> None:
    """So that not even SIGKILL of the supervisor leaves a process behind."""
    if _prctl:
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


class Supervised:
    """Its output goes to a rotated log file, and each line to `on_line`."""

    def __init__(
        self,
        name: str,
        command: Sequence[str],
        env: Mapping[str, str],
        logs: Path,
        on_line: Callable[[str], None],
        cwd: Path | None = None,
    ) -> None:
        self.name, self.log = name, logs / f"{name}.log"
        self._command, self._env, self._on_line, self._cwd = command, env, on_line, cwd
        self._file = RotatingFileHandler(self.log, maxBytes=_LOG_BYTES, backupCount=1, encoding="utf-8")
        self._last_lines: deque[str] = deque(maxlen=3)
        self._pause = 0.0
        self.start()

    def start(self) -> None:
        # In a session of its own, Ctrl-C reaches only the supervisor, which stops things in order.
        self.process = subprocess.Popen(
            self._command,
            env=self._env,
            cwd=self._cwd,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            preexec_fn=_end_with_parent,
        )
        self._started = time.monotonic()
        self._reader = threading.Thread(target=self._read, args=[self.process], daemon=True)
        self._reader.start()

    def _read(self, process: "subprocess.Popen[bytes]") -> None:
        assert isinstance(process.stdout, io.BufferedReader)
        with process.stdout as output:
            # All that is waiting goes to the file at once: a busy service logs thousands of lines a second.
            while data := output.read1(_READ_BYTES):
                text = (
                    (data if data.endswith(b"\n") else data + output.readline())
                    .decode(errors="replace")
                    .rstrip()
                )
                self._file.handle(logging.makeLogRecord({"msg": text}))
                for line in text.split("\n"):
                    self._last_lines.append(line)
                    self._on_line(line)

    @property
    def ended(self) -> bool:
        return self.process.poll() is not None

    def last_words(self) -> str:
        self._reader.join(1)
        return "\n".join(self._last_lines)

    async def keep_running(self, on_exit: Callable[["Supervised"], None]) -> None:
        """Restart it whenever it ends, pausing longer while it keeps failing at once."""
        while True:
            while not self.ended:
                await asyncio.sleep(0.1)
            self.kill()
            on_exit(self)
            steady = time.monotonic() - self._started > _STEADY_SECONDS
            self._pause = 0.1 if steady else min(self._pause * 2 or 0.1, _MAX_PAUSE)
            await asyncio.sleep(self._pause)
            self.start()

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    async def stop(self, seconds: float, hurry: asyncio.Event) -> None:
        """Let it drain for `seconds`, or until `hurry`."""
        if not self.ended:
            self.process.terminate()
            give_up = time.monotonic() + seconds
            while not self.ended and not hurry.is_set() and time.monotonic() < give_up:
                await asyncio.sleep(0.02)
            self.kill()
        self._reader.join(1)
        self._file.close()
