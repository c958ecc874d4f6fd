"""Runs what docker-compose.yml describes as local processes.

A container becomes a folder that holds copies of its mounts and nothing else. Its command, environment and
health check are the file's own, with only paths, ports and host names moved to that folder and to loopback.
"""

import os
import re
import shlex
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path

from tests.support import needs

_PATH = re.compile(r"(?<![\w./])/(?:etc|run|var)/")
_PORT = re.compile(r"\b(?:4222|4280|8222|9464)\b")
_PUBLISHED = ("4222", "4280")


def image(stage):
    """The instructions of one stage of the Dockerfile."""
    text = (needs.ROOT / "infra/Dockerfile").read_text().replace("\\\n", " ")
    (body,) = [part for part in re.split(r"^FROM ", text, flags=re.M) if f" AS {stage}\n" in part]
    found = defaultdict(list)
    for word, rest in re.findall(r"^([A-Z]+) (.*)", body, flags=re.M):
        found[word].append(rest)
    return found


class Container:
    def __init__(self, root, project, name, published):
        self.root, self.service = root, project["services"][name]
        self.monitoring_port = needs.free_port()
        self._ports = dict.fromkeys(("8222", "9464"), self.monitoring_port) | published
        built = image(self.service["build"]["target"])
        self._entrypoint = re.findall(r'"(.*?)"', built["ENTRYPOINT"][-1])
        baked = dict(pair.split("=", 1) for line in built["ENV"] for pair in shlex.split(line))
        environment = baked | self.service.get("environment", {})
        self._environment = {key: self._local(value) for key, value in environment.items()}
        self._environment |= {"PATH": os.environ["PATH"], "PYTHONPATH": str(needs.ROOT)}
        self._folder = Path(self._local(self.service.get("working_dir") or built["WORKDIR"][-1]))
        self._mount(project)
        self._folder.mkdir(parents=True, exist_ok=True)

    def _local(self, text):
        text = _PORT.sub(lambda port: str(self._ports[port[0]]), text)
        text = text.replace("=nats:", "=127.0.0.1:").replace("0.0.0.0", "127.0.0.1")
        return _PATH.sub(lambda path: f"{self.root}{path[0]}", text)

    def _mount(self, project):
        for mount in self.service.get("volumes", []):
            source, target = Path(mount["source"]), Path(self._local(mount["target"]))
            target.parent.mkdir(parents=True, exist_ok=True)
            if mount["type"] == "volume":
                target.mkdir()
            elif source.is_dir():
                shutil.copytree(source, target)
            else:
                target.write_text(self._local(source.read_text()))
        for secret in self.service.get("secrets", []):
            target = Path(self._local(str(Path("/run/secrets", secret["target"]))))
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(project["secrets"][secret["source"]]["file"], target)

    def _spawn(self, command):
        with (self.root / "log").open("a") as log:
            local = [self._local(part) for part in command]
            return subprocess.Popen(local, env=self._environment, cwd=self._folder, stdout=log, stderr=log)

    def start(self):
        self.process = self._spawn([*self._entrypoint, *self.service["command"]])
        return self

    @property
    def log(self):
        return (self.root / "log").read_text()

    def healthy(self):
        kind, *command = self.service["healthcheck"]["test"]
        assert kind == "CMD"
        return self._spawn(command).wait() == 0


def published_ports():
    return {port: needs.free_port() for port in _PUBLISHED}
