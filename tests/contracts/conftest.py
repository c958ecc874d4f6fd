import shutil
import subprocess

import pytest

from tests.support import needs


@pytest.fixture(scope="session")
def node_example(tmp_path_factory):
    """A copy of examples/node with its locked packages, and AsyncAPI's own schemas beside them."""
    folder = tmp_path_factory.mktemp("node") / "example"
    shutil.copytree(needs.ROOT / "examples/node", folder, ignore=shutil.ignore_patterns("node_modules"))
    quick = ["--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund", "--fetch-retries=0"]
    for command in (["ci"], ["install", "--no-save", "@asyncapi/specs@6.11.1"]):
        ran = subprocess.run([needs.program("npm"), *command, *quick], cwd=folder, capture_output=True)
        if ran.returncode:
            needs.missing(f"npm {command[0]} failed: {ran.stderr.decode()[-300:]}")
    return folder
