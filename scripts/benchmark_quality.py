"""Routing and argument accuracy through the shipped planner, beside the peers on the same cases.

python -m scripts.benchmark_quality DATA [--peer-python PYTHON] [--plot FILE] [--json FILE]
"""

import argparse
import asyncio
import json
import os
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from routebus import InMemoryRegistry, SchemaPlanner
from routebus.config.planning import PlanningSettings, RetrievalSettings
from routebus.review.evaluation.outcomes import Judged, Scores, mean, run_case, score
from scripts.benchmark_speed import PEERS, answer
from scripts.routing_suites import REAL_APIS, Suite, public_suites, real_api_suite

ROUTERS = {
    "schemarouter": "SchemaRouter",
    "fastmcp": "FastMCP search",
    "ratel": "Ratel BM25",
    "lexical": "Routebus lexical",
    "hybrid": "Routebus hybrid",
}
OURS = ("lexical", "hybrid")
MEAN = "English mean"
NEVER_FITTED = "devtools-held-out"
Results = dict[str, dict[str, Scores]]
"""By suite, then by router."""


async def ours(suite: Suite, retrieval: str) -> Scores:
    registry = InMemoryRegistry()
    registry.update_many(suite.tools)
    settings = PlanningSettings(planner=RetrievalSettings(retrieval=retrieval, encoder=suite.encoder))
    plan = SchemaPlanner(registry, settings=settings).aplan
    return score(suite.name, [await run_case(plan, case) for case in suite.cases])


def peers(suite: Suite, data: Path, python: str) -> dict[str, Scores]:
    """No peer has a threshold by default, so each routes to its first candidate whenever it has one."""
    with tempfile.NamedTemporaryFile("w") as asked:
        json.dump([case.query for case in suite.cases], asked)
        asked.flush()
        catalog = data / "routing" / suite.name / "catalog.json"
        found = answer(python, "-P", PEERS, "route", catalog, asked.name)
    return {
        peer: score(
            suite.name,
            [
                Judged(c, routes, next(iter(routes), None), 1)
                for c, routes in zip(suite.cases, listed, strict=True)
            ],
        )
        for peer, listed in found.items()
    }


def measure(data: Path, peer_python: str | None) -> Results:
    public = public_suites(data)
    english = [suite.name for suite in public if suite.english]
    real = [
        *(real_api_suite(data, name) for name in REAL_APIS),
        real_api_suite(data, "devtools", NEVER_FITTED),
    ]
    results: Results = {}
    for suite in [*public, *real]:
        results[suite.name] = {mode: asyncio.run(ours(suite, mode)) for mode in OURS}
        if suite.public and peer_python:
            results[suite.name] |= peers(suite, data, peer_python)
    means = {
        router: mean(MEAN, [results[name][router] for name in english]) for router in results[english[0]]
    }
    return {name: results.pop(name) for name in english} | {MEAN: means} | results


def table(title: str, results: Results, keys: Sequence[str], routers: Iterable[str]) -> None:
    """A row for each suite that has all of these figures."""
    shown = [router for router in routers if router in results[MEAN]]
    print(f"\n| {title} | {' | '.join(map(ROUTERS.__getitem__, shown))} |\n|{' --- |' * (len(shown) + 1)}")
    for name, row in results.items():
        if any(getattr(row["lexical"], key) is None for key in keys) or (name == MEAN and "top1" not in keys):
            continue
        cells = (" / ".join(f"{getattr(row[r], key):.1f}" for key in keys) if r in row else "" for r in shown)
        print(f"| {f'**{name}**' if name == MEAN else name} | {' | '.join(cells)} |")


def plot(results: Results, path: Path) -> None:
    import matplotlib

    matplotlib.use("svg")
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "routebus"})
    from matplotlib import pyplot

    routers = [router for router in ROUTERS if router in results[MEAN]]
    suites = list(results)[: list(results).index(MEAN) + 1]
    colours = dict(zip(ROUTERS, ("#a9aeb6", "#d9a441", "#b5651d", "#6fb1e8", "#0b5cad"), strict=True))
    figure, axes = pyplot.subplots(figsize=(9, 3.6), layout="constrained")
    width = 0.8 / len(routers)
    for number, router in enumerate(routers):
        places = [at - 0.4 + width * (number + 0.5) for at in range(len(suites))]
        heights = [results[name][router].top1 for name in suites]
        bars = axes.bar(places, heights, width, label=ROUTERS[router], color=colours[router])
        axes.bar_label(bars, fmt="%.0f", fontsize=7)
    axes.set_xticks(range(len(suites)), suites)
    axes.set(ylabel="first route is right (%)", ylim=(0, 105))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(routers), frameon=False)
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?", default=os.environ.get("ROUTEBUS_TEST_DATA"))
    parser.add_argument("--peer-python", help="the Python of an environment that has the peers")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw top-1 in this SVG file")
    parser.add_argument("--json", type=Path, metavar="FILE")
    options = parser.parse_args()
    if options.data is None:
        parser.error("give DATA, or set ROUTEBUS_TEST_DATA")
    results = measure(options.data, options.peer_python)
    table("Top-1 / recall@5", results, ("top1", "recall5"), ROUTERS)
    table("Supported / rejection / overall", results, ("supported", "rejection", "overall"), ROUTERS)
    table("Exact arguments / values right", results, ("exact_arguments", "right_values"), OURS[:1])
    if options.json:
        options.json.write_bytes(msgspec.json.format(msgspec.json.encode(results)))
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
