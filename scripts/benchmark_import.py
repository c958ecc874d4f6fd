"""Import time against FastMCP's `from_openapi`, and stored size against source size.

    uv venv PEER && uv pip install -p PEER/bin/python fastmcp pyyaml
    python scripts/benchmark_import.py FOLDER_OR_FILES --peer-python PEER/bin/python

Each side runs in a new process for each document, after a tiny document has loaded its modules. The sides
take turns, and a time is the least CPU time of `--repeats` runs. Routebus goes from the file to a ToolSpec.
FastMCP takes a parsed document, so it has two times: from the file (json, or PyYAML's C loader), and
`from_openapi` alone.
"""

import argparse
import asyncio
import gc
import json
import logging
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

Run = dict[str, Any]
SUFFIXES = (".json", ".yaml", ".yml")
WARM_UP = {
    "openapi": "3.0.3",
    "info": {"title": "Warm", "version": "1"},
    "paths": {"/a": {"get": {"operationId": "a", "responses": {"204": {"description": "ok"}}}}},
}


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    gc.collect()
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def routebus_runs(path: Path) -> Iterator[Run]:
    from routebus import load_tools

    with tempfile.TemporaryDirectory() as folder, asyncio.Runner() as runner:
        (warm := Path(folder, "warm.yaml")).write_text(json.dumps(WARM_UP))
        runner.run(load_tools(str(warm)))
        stored = 0
        while True:
            seconds, imported = timed(lambda: runner.run(load_tools(str(path))))
            stored = stored or stored_bytes(imported.tools, Path(folder, "registry.db"))
            operations = sum(len(tool.endpoints) for tool in imported.tools)
            yield {"seconds": seconds, "operations": operations, "stored_bytes": stored}


def stored_bytes(tools: list[Any], path: Path) -> int:
    """The length of every value in a SQLite registry that holds the tools: specs, keys and commit."""
    from routebus import SQLiteRegistry

    with SQLiteRegistry(path) as registry:
        registry.update_many(tools)
    with closing(sqlite3.connect(path)) as database:
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        rows = [row for (table,) in tables for row in database.execute(f'SELECT * FROM "{table}"')]
    return sum(len(cell if isinstance(cell, bytes) else str(cell).encode()) for row in rows for cell in row)


def fastmcp_runs(path: Path) -> Iterator[Run]:
    import fastmcp
    import httpx2
    import yaml

    logging.disable(logging.CRITICAL)
    client = httpx2.AsyncClient(base_url="http://127.0.0.1")  # never used: no tool is called
    build = partial(fastmcp.FastMCP.from_openapi, client=client)
    parse = json.loads if path.suffix == ".json" else partial(yaml.load, Loader=yaml.CSafeLoader)
    build(WARM_UP)
    while True:
        parsing, document = timed(lambda: parse(path.read_bytes()))
        try:
            seconds, server = timed(partial(build, document))
        except ValueError:
            yield {"refused": True}
        else:
            operations = len(asyncio.run(server.list_tools()))
            yield {"seconds": parsing + seconds, "seconds_parsed": seconds, "operations": operations}


SIDES = {"routebus": routebus_runs, "fastmcp": fastmcp_runs}


@contextmanager
def worker(python: str, side: str, path: Path) -> Iterator[Callable[[], Run]]:
    command = [python, __file__, str(path), "--side", side]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def run() -> Run:
            assert process.stdin and process.stdout
            print(file=process.stdin, flush=True)
            return dict(json.loads(process.stdout.readline() or sys.exit(f"{side} failed on {path}")))

        yield run


def compare(path: Path, peer_python: str | None, repeats: int) -> Run:
    pythons = {"routebus": sys.executable}
    if peer_python and re.search(rb"""(openapi|swagger)["']?\s*:""", path.read_bytes()):
        pythons["fastmcp"] = peer_python
    with ExitStack() as stack:
        sides = {side: stack.enter_context(worker(python, side, path)) for side, python in pythons.items()}
        rounds = [{side: run() for side, run in sides.items()} for _ in range(repeats)]
    least = {side: {key: min(r[side][key] for r in rounds) for key in rounds[0][side]} for side in sides}
    return {"document": path.name, "source_bytes": path.stat().st_size} | least


def cells(row: dict[str, Any]) -> list[str]:
    ours, peer = row["routebus"], row.get("fastmcp", {})
    theirs = ["refused" if "refused" in peer else "not run", "", "", ""]
    if "seconds" in peer:
        ratios = [f"{peer[key] / ours['seconds']:.1f}x" for key in ("seconds", "seconds_parsed")]
        theirs = [f"{peer['seconds'] * 1000:.1f}", str(peer["operations"]), *ratios]
    size = f"{ours['stored_bytes'] / row['source_bytes']:.2f}"
    return [row["document"], str(ours["operations"]), f"{ours['seconds'] * 1000:.1f}", *theirs, size]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sources", nargs="+", type=Path, help="documents, or folders of them")
    parser.add_argument("--peer-python", help="the Python of an environment that has fastmcp")
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--json", action="store_true", help="one JSON object for each document")
    parser.add_argument("--side", choices=SIDES, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        for _, run in zip(sys.stdin, SIDES[options.side](options.sources[0]), strict=False):
            print(json.dumps(run), flush=True)
        return
    if not options.json:
        heads = "Document|Operations|Routebus ms|FastMCP ms|Its tools|Speed-up|Parsed|Stored/source"
        print(f"| {heads.replace('|', ' | ')} |\n|{' --- |' * 8}")
    for source in options.sources:
        listed = sorted(p for p in source.iterdir() if p.suffix in SUFFIXES) if source.is_dir() else [source]
        for path in listed:
            row = compare(path, options.peer_python, options.repeats)
            print(json.dumps(row) if options.json else f"| {' | '.join(cells(row))} |", flush=True)


if __name__ == "__main__":
    main()
