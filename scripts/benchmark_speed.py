"""Speed and memory, each figure beside its baseline from the same run.

python -m scripts.benchmark_speed DATA [--peer-python PYTHON] [--only PART]... [--json FILE]
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

from routebus import SQLiteRegistry, ToolSpec, load_tools
from scripts.speed import bus, calls, commands, in_process, workload

PEERS = Path(__file__).with_name("peers.py")
HEAVY = ("torch", "onnxruntime", "mcp", "faststream")
TURNS = 5
Row = tuple[str, str, str, str, str]


def answer(*command: object) -> Any:
    return json.loads(subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=True).stdout)


def judged(ratio: float, target: float, *, least: bool = False, unit: str = "×") -> tuple[str, str]:
    met = ratio >= target if least else ratio <= target
    bound = f"{'≥' if least else '≤'} {target:g}{unit}"
    return f"{ratio:,.{0 if ratio >= 20 else 2 if ratio < 2 else 1}f}{unit}", bound + (
        "" if met else ", **missed**"
    )


@dataclass(eq=False)
class Benchmark:
    data: Path
    folder: Path
    peer_python: str | None
    figures: dict[str, dict[int, Any]] = field(default_factory=dict)

    def keep(self, kind: str, size: int, found: Any) -> Any:
        self.figures.setdefault(kind, {})[size] = found
        return found

    @cache  # noqa: B019 - one benchmark for each process
    def catalog(self, size: int) -> Path:
        (path := self.folder / f"{size}.json").write_text(json.dumps(workload.catalog(self.data, size)))
        return path

    def tools(self, size: int) -> list[ToolSpec]:
        tools = asyncio.run(load_tools(str(self.catalog(size)))).tools
        assert sum(len(tool.endpoints) for tool in tools) == size
        return tools

    def registry(self, size: int) -> Path:
        if not (path := self.folder / f"{size}.db").exists():
            with SQLiteRegistry(path) as registry:
                registry.update_many(self.tools(size))
        return path

    def measured(self, mode: str, size: int) -> dict[str, float]:
        found = answer(sys.executable, "-m", in_process.__name__, mode, self.registry(size), self.data)
        return self.keep(mode, size, found)

    @cache  # noqa: B019
    def ours(self, mode: str, size: int) -> dict[str, float]:
        return self.measured(mode, size)

    def in_turns(self, mode: str, size: int, asked: int, turns: int) -> dict[str, float]:
        """Each side's median over the turns, since a machine's speed drifts."""
        found = []
        for _ in range(turns if self.peer_python else 1):
            found.append(self.measured(mode, size))
            if self.peer_python:
                found[-1] |= answer(
                    self.peer_python, "-P", PEERS, mode, self.catalog(size), self.asked(asked)
                )
        return self.keep(mode, size, {key: median(each[key] for each in found) for key in found[0]})

    def asked(self, count: int) -> Path:
        queries = workload.requests(self.data)[workload.WARM_UP :][:count]
        (path := self.folder / "requests.json").write_text(json.dumps(queries))
        return path

    def lexical(self) -> Iterator[Row]:
        for size, target, turns in ((1_000, 50, TURNS), (10_000, 250, 1)):
            found = self.in_turns("lexical", size, in_process.SHARED_WITH_PEER, turns)
            ours, title = found["plan_beside_peer"], f"Lexical plan, {size:,} endpoints"
            if not self.peer_python:
                yield title, f"{ours:.2f} ms", "peers not run", "", ""
                continue
            theirs, search = found["schemarouter"], found["fastmcp"]
            yield (
                title,
                f"{ours:.2f} ms",
                f"SchemaRouter {theirs:,.0f} ms",
                *judged(theirs / ours, target, least=True),
            )
            yield "", "", f"FastMCP's search alone {search:,.1f} ms", f"{search / ours:,.0f}×", ""

    def search(self) -> Iterator[Row]:
        found = self.in_turns("search", 2_000, workload.TIMED, TURNS)
        ours, title = found["search"], "`find_tools`' ranking, 2,000 endpoints"
        if ratel := found.get("ratel"):
            yield title, f"{ours:.2f} ms", f"Ratel's BM25 search {ratel:.2f} ms", *judged(ours / ratel, 0.5)
        else:
            yield title, f"{ours:.2f} ms", "peers not run", "", ""

    def calls(self) -> Iterator[Row]:
        peer = [self.peer_python, "-P", str(PEERS)] if self.peer_python else None
        found = self.keep("calls", 2, calls.through_the_gateway(peer))
        for version, key in ((calls.HANDSHAKE, ""), (calls.STATELESS, "_stateless")):
            title, ours = f"MCP read through the gateway, protocol {version}", found[f"read{key}"]
            if theirs := found.get(f"peer{key}"):
                yield title, f"{ours:.2f} ms", f"FastMCP {theirs:.2f} ms", *judged(ours / theirs, 1.5)
            else:
                yield title, f"{ours:.2f} ms", "peers not run", "", ""
        read, write, sync, rate = (found[key] for key in ("read", "write", "sync", "read_rate"))
        floor = found["floor"]
        yield "The same read", f"{read:.2f} ms", f"read floor {floor:.2f} ms", f"{read / floor:.1f}×", ""
        if theirs := found.get("peer_rate"):
            title = f"Its throughput, {calls.CALLERS} callers"
            yield title, f"{rate:,.0f}/s", f"FastMCP {theirs:,.0f}/s", *judged(rate / theirs, 1, least=True)
        alone, together = found["write_stores_1"], found[f"write_stores_{calls.CALLERS}"]
        more = alone - found["read_stores_1"]
        against = f"twice the read, and {more:.0f} more syncs of {sync:.2f} ms"
        yield "MCP write", f"{write:.2f} ms", against, *judged(write / (2 * read + more * sync), 1)
        share = f"{found['write_rate'] / rate:.2f}×"
        yield (
            f"Its throughput, {calls.CALLERS} callers",
            f"{found['write_rate']:,.0f}/s",
            f"reads {rate:,.0f}/s",
            share,
            "",
        )
        title = f"Messages stored for each write, {calls.CALLERS} callers"
        yield title, f"{together:.1f}", f"one caller {alone:.1f}", f"{together / alone:.2f}×", ""

    def commands(self) -> Iterator[Row]:
        with calls.site() as site:
            found = commands.on_the_bus(site) | commands.on_a_file(site, self.data / "catalogs/gitea.json")
        found = self.keep("commands", 2, found | commands.listing(self.registry(2), self.registry(10_000)))
        for title, ours, against, theirs, target in (
            ("`routebus call` on the bus", "call", f"`{commands.IMPORTS}`", "imports", 2),
            ("The same, with a `routebus.toml` to check", "configured", "the same", "imports", 2),
            ("`routebus run --db`, Gitea's 467 routes", "whole", "on two of them", "two", 1.5),
        ):
            ratio = judged(found[ours] / found[theirs], target)
            yield title, f"{found[ours]:.0f} ms", f"{against} {found[theirs]:.0f} ms", *ratio
        large, small = found["large"], found["small"]
        title, target = "`tools list`, 10,000 endpoints, in CPU time", judged(large / 1000, 2, unit=" s")[1]
        yield title, f"{large:,.0f} ms", f"on two {small:.0f} ms", f"{large / small:.1f}×", target

    def hybrid(self) -> Iterator[Row]:
        plan, baseline = map(self.ours("hybrid", 10_000).get, ("plan", "baseline"))
        against = f"encoding and a numpy search {baseline:.2f} ms"
        yield "Hybrid plan, 10,000 endpoints", f"{plan:.2f} ms", against, *judged(plan / baseline, 1.5)

    def bus(self) -> Iterator[Row]:
        for planners in (1, 2):
            found = bus.over_the_bus(self.tools(1_000), workload.requests(self.data), planners)
            plan, floor, rate, floor_rate = self.keep("bus", planners, found).values()
            if planners == 1:
                title = "Audited plan over the bus, 1,000 endpoints"
                yield title, f"{plan:.2f} ms", f"bus floor {floor:.2f} ms", *judged(plan / floor, 3)
            share = judged(100 * rate / floor_rate, 15, least=True, unit="%")
            title = f"Its throughput, {'one planner' if planners == 1 else 'two planners'}"
            yield title, f"{rate:,.0f}/s", f"bus floor {floor_rate:,.0f}/s", *share

    def growth(self) -> Iterator[Row]:
        small, large = self.ours("lexical", 10_000), self.ours("lexical", 100_000)
        for key, title, shown in (
            ("plan", "Plan", "{:.2f} ms"),
            ("index", "Index build", "{:,.0f} ms"),
            ("memory", "Catalog and index in memory", "{:,.0f} MB"),
        ):
            against = f"at 10,000: {shown.format(small[key])}"
            yield (
                f"{title}, 100,000 endpoints",
                shown.format(large[key]),
                against,
                *judged(large[key] / small[key], 11),
            )

    def change(self) -> Iterator[Row]:
        addition, index = map(self.ours("lexical", 10_000).get, ("addition", "index"))
        title, share = (
            "One tool added to 10,000, until routable",
            judged(100 * addition / index, 10, unit="%"),
        )
        yield title, f"{addition:.0f} ms", f"index build {index:,.0f} ms", *share

    def memory(self) -> Iterator[Row]:
        size = self.keep(
            "resident", 10_000, bus.planner_resident(self.tools(10_000), workload.requests(self.data))
        )
        yield (
            "Planner service resident, 10,000 endpoints",
            f"{size:.0f} MB",
            "",
            "",
            judged(size, 300, unit=" MB")[1],
        )

    def imports(self) -> Iterator[Row]:
        for title, words in (
            ("`import routebus`", ["-c", "import routebus"]),
            ("`routebus --help`", ["-m", "routebus_services", "--help"]),
        ):
            ran = subprocess.run(
                [sys.executable, "-X", "importtime", *words], capture_output=True, text=True, check=True
            )
            loaded = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
            heavy = ", ".join(name for name in HEAVY if name in loaded)
            yield (
                f"Heavy libraries loaded by {title}",
                heavy or "none",
                "",
                "",
                "none" + ", **missed**" * bool(heavy),
            )


PARTS = ("calls", "bus", "commands", "search", "lexical", "hybrid", "growth", "change", "memory", "imports")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?", default=os.environ.get("ROUTEBUS_TEST_DATA"))
    parser.add_argument("--peer-python", help="the Python of an environment that has the peers")
    parser.add_argument("--only", action="append", choices=PARTS)
    parser.add_argument("--json", type=Path, metavar="FILE")
    options = parser.parse_args()
    if options.data is None:
        parser.error("give DATA, or set ROUTEBUS_TEST_DATA")
    print(f"| Measure (median) | Routebus | Baseline | Ratio | Target |\n|{' --- |' * 5}")
    with tempfile.TemporaryDirectory() as folder:
        benchmark = Benchmark(options.data, Path(folder), options.peer_python)
        for part in options.only or PARTS:
            for row in getattr(benchmark, part)():
                print(f"| {' | '.join(row)} |", flush=True)
    if options.json:
        options.json.write_text(json.dumps(benchmark.figures, indent=1))


if __name__ == "__main__":
    main()
