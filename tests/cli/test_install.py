"""The package, installed outside the checkout with only the dependencies that it declares."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.support import needs
from tests.support.cli import up


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def copy_of_the_checkout(folder):
    """As it is now, so that uncommitted work is what gets tested."""
    for name in ("contracts", "shared", "services"):
        shutil.copytree(needs.ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(needs.ROOT / name, folder)
    git = [
        needs.program("git"),
        "-C",
        folder,
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
    ]
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "commit", "-m", "Copy")
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_plans_and_executes(tmp_path, shop, source):
    uv, checkout = needs.program("uv"), copy_of_the_checkout(tmp_path / "checkout")
    if source == "wheel":
        run(uv, "build", "--wheel", "--out-dir", tmp_path / "dist", checkout)
    wanted = next((tmp_path / "dist").glob("*.whl")) if source == "wheel" else f"git+{checkout.as_uri()}"
    run(uv, "venv", "--python", sys.executable, tmp_path / "env")
    run(uv, "pip", "install", "--python", tmp_path / "env", wanted)
    shutil.rmtree(checkout)
    routebus = tmp_path / "env" / "bin" / "routebus"

    def works(*target):
        run(routebus, "tools", "add", shop.file, *target)
        execution = json.loads(run(routebus, "run", "get the price of the bike with id 7", "--json", *target))
        return execution["results"][0]["data"] == {"id": 7, "price": 900}

    if source == "git":
        assert works("--db", "r.db")
    else:
        needs.program("nats-server")
        with up(tmp_path, command=[routebus]) as stack:
            assert works("--server", stack.url)
