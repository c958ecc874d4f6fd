"""Catalogs of any size, and requests for them, from the labelled suites."""

import itertools
import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

SUITES = ("bfcl-expert", "bfcl-live", "toole", "restbench", "seal")
WARM_UP, TIMED = 200, 1_000


def requests(data: Path) -> list[str]:
    """All different, in a fixed random order, so that no timed request has been seen before."""
    lines = (line for s in SUITES for line in (data / "routing" / s / "cases.jsonl").open(encoding="utf-8"))
    queries = sorted({json.loads(line)["query"] for line in lines})
    random.Random(0).shuffle(queries)
    return queries


def catalog(data: Path, endpoints: int) -> list[dict[str, Any]]:
    tools = []
    for tool in _copies(data):
        tools.append(tool | {"endpoints": tool["endpoints"][:endpoints]})
        if (endpoints := endpoints - len(tool["endpoints"])) <= 0:
            break
    return tools


def _copies(data: Path) -> Iterator[dict[str, Any]]:
    """The suites' tools, again and again. Each copy has a word of its own, so no two texts are the same."""
    originals = [
        tool | {"tool": f"{tool['tool']}_{number}"}
        for number, suite in enumerate(SUITES)
        for tool in json.loads((data / "routing" / suite / "catalog.json").read_bytes())
    ]
    yield from originals
    for seed in itertools.count():
        word = "".join(random.Random(seed).choices("bcdfghjklmnpqrstvwxz", k=7))
        for tool in originals:
            endpoints = [e | {"description": f"{word} {e.get('description', '')}"} for e in tool["endpoints"]]
            yield tool | {"tool": f"{word}_{tool['tool']}", "endpoints": endpoints}
