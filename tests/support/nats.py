"""A real NATS server: a local binary, or a container where a Docker engine answers."""

import os
import shutil
import subprocess

from tests.support import needs

IMAGE = "nats:2.15.1"


def binary():
    return os.environ.get("NATS_SERVER_BIN") or shutil.which("nats-server", path=needs.SEARCH_PATH)


class NatsServer:
    def __init__(self, folder, config=""):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.port = folder, needs.free_port()
        self.url = f"nats://127.0.0.1:{self.port}"
        self.config = folder / "nats.conf"
        self.config.write_text(config or "jetstream {}\n")
        self.process = self.container = None

    def start(self):
        if not binary():
            return self._start_container()
        command = [binary(), "-c", self.config, "-a", "127.0.0.1", "-p", str(self.port)]
        self.process = subprocess.Popen([*command, "-js", "-sd", self.folder, "-l", self.folder / "nats.log"])
        needs.wait_for_port(self.port, self.process)
        return self

    def _start_container(self):
        if self.container:
            self.container.get_wrapped_container().start()
        else:
            docker = shutil.which("docker")
            if not docker or subprocess.run([docker, "info"], capture_output=True).returncode:
                needs.missing("neither nats-server nor a Docker engine is available")
            self.container = (
                needs.module("testcontainers.core.container")
                .DockerContainer(IMAGE, command="-c /etc/test.conf -js -sd /data")
                .with_volume_mapping(str(self.config), "/etc/test.conf")
                .with_bind_ports(4222, ("127.0.0.1", self.port))
                .start()
            )
        needs.wait_for_port(self.port)
        return self

    def kill(self):
        if self.container:
            self.container.get_wrapped_container().kill()
        elif self.process:
            self.process.kill()
            self.process.wait()

    def restart(self):
        self.kill()
        self.start()

    def close(self):
        if self.container:
            self.container.stop()
        else:
            self.kill()
