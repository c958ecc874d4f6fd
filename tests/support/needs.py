"""What tests need from outside. A missing thing fails in CI and skips elsewhere."""

import importlib
import itertools
import os
import random
import shutil
import socket
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SEARCH_PATH = os.pathsep.join(
    [str(Path(sys.executable).parent), str(ROOT / ".tools" / "bin"), os.environ.get("PATH", "")]
)

# Below the ports that the system gives to outgoing connections and to servers that ask for port 0.
_UNASSIGNED = range(20000, 32768)
_PORTS = itertools.cycle(random.SystemRandom().sample(_UNASSIGNED, len(_UNASSIGNED)))
_MOST_CLAIMS = 100
_claims = []


def missing(reason):
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def program(name):
    return shutil.which(name, path=SEARCH_PATH) or missing(f"{name} is not installed")


def module(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        missing(f"the Python package {name} is not installed")


def data(*parts):
    folder = os.environ.get("ROUTEBUS_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        missing("ROUTEBUS_TEST_DATA does not name the folder of third-party test data")
    return Path(folder).resolve().joinpath(*parts)


def free_port():
    """A port for a server that starts soon, which neither the system nor another test process hands out."""
    for port in itertools.islice(_PORTS, len(_UNASSIGNED)):
        claim = socket.socket(type=socket.SOCK_DGRAM)  # tells other processes, and leaves TCP free
        try:
            claim.bind(("127.0.0.1", port))
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            claim.close()
            continue
        _claims.append(claim)
        if len(_claims) > _MOST_CLAIMS:
            _claims.pop(0).close()
        return port
    raise OSError(f"no port is free in {_UNASSIGNED}")


def wait_for_port(port, process=None, seconds=90):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert process is None or process.poll() is None, f"{process.args} exited with {process.returncode}"
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.02)
    raise TimeoutError(f"nothing listens on port {port}")
