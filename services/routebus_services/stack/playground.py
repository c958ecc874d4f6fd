"""The demo's tools: a scratch git repository, a Jupyter Server, a sample API, and their configuration."""

import asyncio
import json
import os
import secrets
import shutil
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.util import find_spec
from pathlib import Path

from routebus.base.errors import UnavailableError
from routebus_services.stack.processes import Supervised, free_port
from routebus_services.stack.sample_api import library

_CONFIG = """\
[tools.time]
mcp = [{python}, "-m", "mcp_server_time"]
trust_hints = true

[tools.git]
mcp = [{python}, "-m", "mcp_server_git", "--repository", {repository}]
trust_hints = true

[tools.jupyter]
openapi = "{url}/api/spec.yaml"
base_url = "{url}"
headers = {{ Authorization = "file:jupyter.token" }}

[tools.library]
openapi = "{library}/openapi.json"
base_url = "{library}"

[[policy.rules]]
name = "git-is-read-only"
effect = "deny"
operation = "git.*"
read_only = false
"""


def _make_repository(folder: Path) -> None:
    git = ["git", "-C", str(folder), "-c", "user.name=Routebus demo", "-c", "user.email=demo@example.invalid"]
    env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    env = {name: value for name, value in env.items() if name not in ("GIT_DIR", "GIT_INDEX_FILE")}
    folder.mkdir()
    subprocess.run([*git, "init", "--quiet", "--initial-branch=main"], env=env, check=True)
    for message in ("Start the site", "Add a pricing page", "Fix the footer"):
        subprocess.run([*git, "commit", "--quiet", "--allow-empty", "-m", message], env=env, check=True)


def _start_jupyter(folder: Path, port: int) -> Supervised:
    token = secrets.token_hex(16)
    (folder / "jupyter.token").write_text(f"token {token}")
    (folder / "notebooks").mkdir()
    private = {f"JUPYTER_{kind}_DIR": str(folder / "jupyter") for kind in ("RUNTIME", "CONFIG", "DATA")}
    command = [sys.executable, "-P", "-m", "jupyter_server", "--allow-root", "--no-browser", "--ip=127.0.0.1"]
    command += [
        f"--port={port}",
        "--ServerApp.port_retries=0",
        f"--ServerApp.root_dir={folder / 'notebooks'}",
    ]
    return Supervised(
        "jupyter", command, os.environ | private | {"JUPYTER_TOKEN": token}, folder, lambda _: None
    )


async def _await_port(child: Supervised, port: int) -> None:
    while not child.ended:
        try:
            (await asyncio.open_connection("127.0.0.1", port))[1].close()
            return
        except OSError:
            await asyncio.sleep(0.05)
    raise UnavailableError(f"Jupyter Server could not start:\n{child.last_words()}")


@asynccontextmanager
async def playground(folder: Path) -> AsyncIterator[tuple[Path, Path]]:
    """The configuration file, and the repository."""
    if not all(map(find_spec, ("mcp_server_time", "mcp_server_git", "jupyter_server"))):
        raise UnavailableError(
            'the demo\'s tools are not installed; run `make demo`, or `pip install ".[demo]"`'
        )
    if not shutil.which("git"):
        raise UnavailableError("the demo needs git; install it and try again")
    config, repository, port = folder / "routebus.toml", folder / "site", free_port() or 0
    _make_repository(repository)
    quoted = {"python": sys.executable, "repository": str(repository)}
    quoted = {name: json.dumps(path, ensure_ascii=False) for name, path in quoted.items()}
    jupyter = _start_jupyter(folder, port)
    try:
        with library() as address:
            declared = _CONFIG.format(url=f"http://127.0.0.1:{port}", library=address, **quoted)
            config.write_text(declared, "utf-8")
            await _await_port(jupyter, port)
            yield config, repository
    finally:
        await jupyter.stop(0, asyncio.Event())
