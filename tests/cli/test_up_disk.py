"""`routebus up` on a disk that really fills: a small file system that only it can see."""

import errno
import subprocess
import time
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.cli import COMMAND, routebus, up
from tests.support.shop import Shop

CONFIG = '[tools.shop]\nopenapi = "shop.json"\n\n[policy]\nallow_mutations = true\n'
MOUNT = 'mount -t tmpfs -o size=32m disk .routebus/nats && exec "$@"'


def until(probe):
    deadline = time.monotonic() + 60
    while not probe():
        assert time.monotonic() < deadline
        time.sleep(0.3)


def test_a_full_disk_is_refused_by_name_and_work_resumes_once_there_is_room(tmp_path, monkeypatch):
    needs.program("nats-server")
    (store := tmp_path / ".routebus/nats").mkdir(parents=True)
    confined = [needs.program("unshare"), "--map-root-user", "--mount", "sh", "-c", MOUNT, "sh"]
    if subprocess.run([*confined, "true"], cwd=tmp_path, capture_output=True).returncode:
        pytest.skip("this system lets no user mount a file system")
    (tmp_path / "routebus.toml").write_text(CONFIG)
    with Shop(tmp_path) as shop, up(tmp_path, "--http-port", 0, command=[*confined, *COMMAND]) as stack:

        def order(item):
            call = ["call", "shop.createOrder", "--arg", f"item={item}", "--idempotency-key", item]
            return routebus(*call, "--server", stack.url)

        def doctor():
            return routebus("doctor", "--server", stack.url)

        assert order("before").code == 0
        ballast = Path(f"/proc/{stack.pid}/root{store}/ballast")
        with pytest.raises(OSError, check=lambda error: error.errno == errno.ENOSPC):
            ballast.write_bytes(bytes(32 * 2**20))
        until(lambda: "full" in doctor().out)
        refused = order("during")
        assert refused.code == 1 and "the store is full, so nothing was sent" in refused.err
        # The registry is not guarded, so this write meets the full disk itself.
        with monkeypatch.context() as patch:
            patch.setattr("routebus.store.streams.PATIENCE", 1)
            assert "disk" in routebus("tools", "add", shop.file, "--name", "depot", "--server", stack.url).err
        ballast.unlink()
        until(lambda: "nats ended with status 0; restarting it" in (tmp_path / "up.err").read_text())
        until(lambda: order("during").code == 0)
        assert order("before").code == 0 and shop.orders == [{"item": "before"}, {"item": "during"}]
        assert routebus("tools", "add", shop.file, "--name", "annex", "--server", stack.url).code == 0
        assert routebus("audit", "verify", "--server", stack.url).code == 0
