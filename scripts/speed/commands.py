"""Whole commands, from the start of Python to its end."""

import json
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from scripts.speed.calls import Site
from tests.support.cli import COMMAND

RUNS = 7
IMPORTS = "import nats, msgspec, typer"
Command = tuple[Path, Sequence[object]]
"""The folder to run in, and the words."""


def _run(folder: Path, words: Sequence[object]) -> tuple[float, float]:
    def cpu() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    started, spent = time.perf_counter(), cpu()
    ran = subprocess.run(list(map(str, words)), cwd=folder, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return (time.perf_counter() - started) * 1000, (cpu() - spent) * 1000


def in_turns(commands: Mapping[str, Command], *, cpu: bool = False) -> dict[str, float]:
    """Each command's median, in ms of wall time or of CPU time."""
    rounds = [{name: _run(*command)[cpu] for name, command in commands.items()} for _ in range(RUNS)]
    return {name: statistics.median(each[name] for each in rounds) for name in commands}


def on_the_bus(site: Site) -> dict[str, float]:
    (empty := site.folder / "empty").mkdir()
    call = [*COMMAND, "call", "notes.getNote", "--arg", "id=7", "--server", site.bus]
    imports = [sys.executable, "-c", IMPORTS]
    return in_turns({"call": (empty, call), "configured": (site.folder, call), "imports": (empty, imports)})


def on_a_file(site: Site, gitea: Path) -> dict[str, float]:
    """One request on all of Gitea's routes, and on two of them."""
    document = json.loads(gitea.read_bytes())
    kept = ("/repos/{owner}/{repo}/issues/{index}", "/version")
    document["paths"] = {path: {"get": document["paths"][path]["get"]} for path in kept}
    (folder := site.folder / "files").mkdir()
    (folder / "two.json").write_text(json.dumps(document))
    commands = {}
    for name, source in (("whole", gitea), ("two", "two.json")):
        db = ["--db", f"{name}.db"]
        _run(folder, [*COMMAND, "tools", "add", source, "--name", "gitea", "--base-url", site.tool, *db])
        commands[name] = folder, [*COMMAND, "run", "show issue 7 in acme/site", *db]
    return in_turns(commands)


def listing(small: Path, large: Path) -> dict[str, float]:
    files = {"small": small, "large": large}
    return in_turns(
        {n: (db.parent, [*COMMAND, "tools", "list", "--db", db]) for n, db in files.items()}, cpu=True
    )
