"""What `routebus learn` gains, and what it costs: `python -m scripts.benchmark_learning DATA PART`.

`curve` learns from ToolE's past requests and scores on that suite's cases; `halves` teaches only
half of its routes. `scale` learns from 100,000 requests on 10,000 endpoints.
`speed` compares a plan's time with and without as many examples.
"""

import argparse
import asyncio
import random
import resource
import statistics
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from routebus.catalog.lessons import NO_LESSONS, Lessons
from routebus.catalog.snapshot import Snapshot
from routebus.config.planning import PlanningSettings, RetrievalSettings
from routebus.models.encoders.dense import CachedEncoder
from routebus.models.encoders.load import load_encoder
from routebus.reading.analyzer import Encoder
from routebus.review.evaluation.cases import Case, read_cases
from routebus.review.learning.bench import Bench
from routebus.review.learning.evidence import Label, labels_of
from routebus.review.learning.examples import merged, settle
from routebus.review.learning.trial import learn
from routebus.sources.catalog_list import import_catalog
from routebus.sources.imported import Imported
from routebus.sources.load import load_tools
from scripts.routing_suites import ENGLISH_ENCODER
from scripts.speed import workload

ENDPOINTS, REQUESTS = 10_000, 100_000


def scored(bench: Bench, lessons: Lessons, cases: Sequence[Case]) -> str:
    bench.teach(lessons)
    plans = [(case, bench.plan(case.query)) for case in cases]
    routable = [(case.expected, plan) for case, plan in plans if case.expected]
    shares = (
        [any(c.route in routes for c in plan.candidates[:1]) for routes, plan in routable],
        [any(c.route in routes for c in plan.calls) for routes, plan in routable],
        [not plan.calls for case, plan in plans if not case.expected],
        [plan.executable and plan.calls[0].route not in case.expected for case, plan in plans],
    )
    return " / ".join(f"{100 * statistics.fmean(each):.1f}" if each else "-" for each in shares)


def first(labels: Sequence[Label], count: int) -> Iterator[Label]:
    seen: Counter[tuple[str, ...]] = Counter()
    for label in labels:
        seen[label.routes] += 1
        if seen[label.routes] <= count:
            yield label


def toole(data: Path) -> tuple[Snapshot, list[Label], list[Case]]:
    folder = data / "routing" / "toole"
    snapshot = Snapshot.of(asyncio.run(load_tools(str(folder / "catalog.json"))).tools)
    history = labels_of([], read_cases(folder / "history.jsonl"))
    random.Random(0).shuffle(history)
    return snapshot, history, read_cases(folder / "cases.jsonl")


def curve(data: Path, settings: PlanningSettings, encoder: Encoder | None) -> None:
    snapshot, history, cases = toole(data)
    bench, chance = Bench(snapshot, settings, encoder), random.Random(0)
    routes = [route.id for route in snapshot.routes()]

    def row(name: str, labels: Sequence[Label]) -> None:
        lessons, report = learn(snapshot, settings, labels, encoder)
        refused = f" (not committed: {report.objection})" if report.objection else ""
        print(f"{name}: {scored(bench, lessons, cases)}{refused}", flush=True)

    print("top-1 / supported / rejection / would run the wrong route (%)")
    print(f"0 a route: {scored(bench, NO_LESSONS, cases)}")
    for count in (1, 2, 5, 10):
        row(f"{count} a route", list(first(history, count)))
    row("all", history)
    print(f"all, default weights: {scored(bench, Lessons(examples=merged({}, settle(history))), cases)}")
    wrong = set(chance.sample(range(len(history)), len(history) // 5))
    row(
        "a fifth wrong",
        [
            replace(label, routes=(chance.choice([r for r in routes if r not in label.routes]),))
            if at in wrong
            else label
            for at, label in enumerate(history)
        ],
    )


def halves(data: Path, settings: PlanningSettings, encoder: Encoder | None) -> None:
    snapshot, history, cases = toole(data)
    bench, routes = Bench(snapshot, settings, encoder), [route.id for route in snapshot.routes()]
    random.Random(0).shuffle(routes)
    for taught in (set(routes[::2]), set(routes[1::2])):
        lessons, _ = learn(
            snapshot, settings, [each for each in history if each.routes[0] in taught], encoder
        )
        for name, inside in (("taught", True), ("untaught", False)):
            own = [case for case in cases if case.expected and (case.expected[0] in taught) == inside]
            print(f"{name}: {scored(bench, NO_LESSONS, own)}, then {scored(bench, lessons, own)}", flush=True)


def large(data: Path, requests: int) -> tuple[Snapshot, list[Label]]:
    """Each made-up request is words of its route's description among words of a real request."""
    import_catalog(workload.catalog(data, ENDPOINTS), imported := Imported())
    snapshot = Snapshot.of(imported.tools)
    routes, real, chance = list(snapshot.routes()), workload.requests(data), random.Random(0)
    labels = []
    for at in range(requests):
        route = routes[at % len(routes)]
        own, other = route.endpoint.description.split(), chance.choice(real).split()
        words = [*own[:1], *chance.sample(own, min(len(own), 5)), *other[:12]]
        labels.append(Label(" ".join(words), (route.id,), "search", f"agent-{at % 7}"))
    return snapshot, labels


def scale(data: Path, settings: PlanningSettings, encoder: Encoder | None) -> None:
    for requests in (REQUESTS // 4, REQUESTS // 2, REQUESTS):
        snapshot, labels = large(data, requests)
        started = time.process_time()
        learn(snapshot, settings, labels, encoder)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        print(
            f"{requests:,} requests: {time.process_time() - started:.0f} CPU s, peak {peak} MiB", flush=True
        )


def speed(data: Path, settings: PlanningSettings, encoder: Encoder | None) -> None:
    catalogs = [toole(data)[:2], *([] if encoder else [large(data, REQUESTS)])]
    for snapshot, labels in catalogs:
        benches = [Bench(snapshot, settings, encoder) for _ in range(2)]
        benches[0].teach(NO_LESSONS)
        benches[1].teach(Lessons(examples=merged({}, settle(labels))))
        times: tuple[list[float], ...] = [], []
        for at, query in enumerate(workload.requests(data)[: workload.WARM_UP + workload.TIMED]):
            for side in (at % 2, 1 - at % 2):
                started = time.process_time()
                benches[side].plan(query)
                times[side].append(time.process_time() - started)
        before, after = (1000 * statistics.median(each[workload.WARM_UP :]) for each in times)
        print(
            f"{len(labels):,} examples: p50 {before:.2f} ms, then {after:.2f} ms, {after / before:.2f} times"
        )


def main() -> None:
    parts = {part.__name__: part for part in (curve, halves, scale, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--retrieval", choices=("lexical", "hybrid"), default="lexical")
    given = parser.parse_args()
    encoder: Encoder | None = load_encoder(ENGLISH_ENCODER) if given.retrieval == "hybrid" else None
    if encoder and given.part != "speed":
        encoder = CachedEncoder(encoder)
    parts[given.part](
        given.data, PlanningSettings(planner=RetrievalSettings(retrieval=given.retrieval)), encoder
    )


if __name__ == "__main__":
    main()
