import json
import shutil
import subprocess

import pytest

from tests.support import needs


class Checkout:
    """A copy of the files that a deployment uses, prepared as docs/how-to/deploy.md says."""

    def __init__(self, folder):
        self.folder = folder
        shutil.copytree(needs.ROOT / "infra", folder / "infra")
        shutil.copy(needs.ROOT / "docker-compose.yml", folder)

    def prepare(self, *options):
        subprocess.run([self.folder / "infra/prepare-compose.sh", *options], check=True, capture_output=True)
        return self

    def compose(self, *arguments):
        command = [needs.program("docker-compose"), *arguments]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True)

    def project(self):
        ran = self.compose("--profile", "*", "config", "--format", "json")
        assert (ran.returncode, ran.stderr) == (0, "")
        return json.loads(ran.stdout)


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path / "checkout")


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    return Checkout(tmp_path_factory.mktemp("compose") / "checkout").prepare()
