"""Finding nats-server, and a port for it."""

import os
import shutil
import socket
import sys
from pathlib import Path

from routebus.base.errors import InputError, UnavailableError


def nats_server() -> str:
    if named := os.environ.get("NATS_SERVER_BIN"):
        if found := shutil.which(named):
            return found
        raise InputError(f"NATS_SERVER_BIN is {named}, which is not a program")
    # Debian installs it in /usr/sbin, which is not on a user's PATH.
    folders = [os.environ.get("PATH", ""), str(Path(sys.executable).parent), "/usr/sbin"]
    if found := shutil.which("nats-server", path=os.pathsep.join(folders)):
        return found
    raise UnavailableError(
        "nats-server (2.9.10 or newer) was not found; install it with `apt install nats-server` or "
        "`brew install nats-server`, or set NATS_SERVER_BIN to its path"
    )


def free_port(wanted: int = 0) -> int | None:
    """`wanted` if nothing on loopback has it; any free port for 0."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", wanted))
        except OSError:
            return None
        return int(probe.getsockname()[1])
