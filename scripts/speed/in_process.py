"""`python -m scripts.speed.in_process lexical|search|hybrid REGISTRY DATA` prints ms of CPU time, and MB."""

import json
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import psutil

from routebus import EndpointSpec, PlanRequest, SchemaPlanner, SQLiteRegistry, ToolSpec
from routebus.config.planning import PlanningSettings, RetrievalSettings
from routebus.ranking.index import Index
from scripts.speed.workload import TIMED, WARM_UP, requests

SHARED_WITH_PEER = 100
ADDITIONS, BUILDS = 7, 3


def timed(work: Callable[..., object], *arguments: object) -> float:
    started = time.process_time()
    work(*arguments)
    return (time.process_time() - started) * 1000


def resident() -> float:
    return psutil.Process().memory_info().rss / 1e6


def lexical(registry: SQLiteRegistry, queries: Sequence[str]) -> dict[str, float]:
    empty, planner = resident(), SchemaPlanner(registry)
    start = timed(planner.plan, queries[0])
    times = [timed(planner.plan, query) for query in queries[: WARM_UP + TIMED]][WARM_UP:]
    memory = resident() - empty
    snapshot = registry.snapshot(None)
    return {
        "plan": statistics.median(times),
        "plan_p99": statistics.quantiles(times, n=100)[-1],
        "plan_beside_peer": statistics.median(times[:SHARED_WITH_PEER]),
        "memory": memory,
        "start": start,
        "index": min(timed(Index, snapshot) for _ in range(BUILDS)),
        "addition": statistics.median(_addition(registry, planner, n) for n in range(ADDITIONS)),
    }


def _addition(registry: SQLiteRegistry, planner: SchemaPlanner, number: int) -> float:
    """From the call that registers a tool to a plan that uses it."""
    name = f"kiln{'abcdefgh'[number]}"
    tool = ToolSpec(name=name, endpoints=[EndpointSpec(name="read", description=f"Read the {name} gauge")])
    started = time.process_time()
    registry.register(tool)
    plan = planner.plan(f"read the {name} gauge")
    took = (time.process_time() - started) * 1000
    assert plan.calls[0].tool == name
    registry.unregister(name)
    planner.plan(name)
    return took


def search(registry: SQLiteRegistry, queries: Sequence[str]) -> dict[str, float]:
    plan = SchemaPlanner(registry).plan
    times = [timed(plan, PlanRequest(query=query, search=True)) for query in queries[: WARM_UP + TIMED]]
    return {"search": statistics.median(times[WARM_UP:])}


def hybrid(registry: SQLiteRegistry, queries: Sequence[str]) -> dict[str, float]:
    from routebus.models.encoders.load import load_encoder

    settings = RetrievalSettings(retrieval="hybrid")
    planner = SchemaPlanner(registry, settings=PlanningSettings(planner=settings))
    encoder = load_encoder(settings.encoder)
    shape = sum(len(tool.endpoints) for tool in registry.tools()), encoder(["width"]).shape[1]
    matrix = np.random.default_rng(0).standard_normal(shape, np.float32)

    def baseline(query: str) -> None:
        np.argpartition(matrix @ encoder([query])[0], -5)

    pairs = [(timed(planner.plan, query), timed(baseline, query)) for query in queries[: WARM_UP + TIMED]]
    plans, baselines = zip(*pairs[WARM_UP:], strict=True)
    return {"plan": statistics.median(plans), "baseline": statistics.median(baselines)}


if __name__ == "__main__":
    mode, path, data = sys.argv[1:]
    with SQLiteRegistry(path) as opened:
        measure = {"lexical": lexical, "search": search, "hybrid": hybrid}[mode]
        print(json.dumps(measure(opened, requests(Path(data)))))
