"""Compare the deterministic planner, a model analyzer and the decision backends on the same cases.

python scripts/benchmark_decision_routing.py SUITE... [--sample N] [--ollama MODEL]... [--json FILE]

A suite is a folder with catalog.json and cases.jsonl. No provider is contacted unless a flag names it.
"""

import argparse
import asyncio
import json
import os
import random
import statistics
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import track
from rich.table import Table

from routebus import DecisionPolicy, InMemoryRegistry, RoutebusError, SchemaPlanner, load_tools
from routebus.base.errors import InputError, InvalidDecisionError, ModelAnalysisError
from routebus.config.backends import AnalyzerConfig, BackendConfig
from routebus.config.load import load_config
from routebus.config.planning import PlanningSettings, RetrievalSettings
from routebus.models.analyzer.build import build_analyzer
from routebus.models.backends.build import build_backend
from routebus.models.backends.protocol import checked
from routebus.models.chat import DEFAULT_URL, OllamaChat
from routebus.models.sync_or_async import settled
from routebus.review.evaluation.cases import read_suites

COLUMNS = ["supported", "rejection", "overall", "abstained", "invalid", "fallbacks", "errors"]
COLUMNS += ["p50_ms", "p95_ms", "p50_ratio"]


class Watched:
    """Notes how a backend's decisions end, which a plan tells only in the words of its warnings."""

    def __init__(self, backend):
        self.backend, self.seen, self.failure = backend, set(), None

    async def decide(self, request):
        try:
            result = checked(request, await settled(self.backend.decide(request)))
        except Exception as error:
            self.seen.add("invalid" if isinstance(error, InvalidDecisionError) else "failed")
            self.failure = str(error) if isinstance(error, RoutebusError) else type(error).__name__
            raise
        self.seen.add("abstained" if result.abstained else "selected")
        return result


async def deterministic():
    return {}


async def analyzer(config):
    await settled(OllamaChat(config.model, config.url).load())
    return {"analyzer": build_analyzer(config)}


async def backend(config):
    built = build_backend(config)
    if hasattr(built, "load"):
        await settled(built.load())
    return {"decision_backend": Watched(built)}


def contenders(options):
    """By name: what builds the planner's arguments, or why there is nothing to run."""

    def of(kind, **keys):
        return partial(backend, BackendConfig(kind=kind, **keys))

    sure, server = options.min_confidence, {"url": options.ollama_url, "timeout": options.timeout}
    found = {"deterministic": deterministic}
    for model in options.analyzer:
        found[f"analyzer {model}"] = partial(analyzer, AnalyzerConfig(kind="ollama", model=model, **server))
    found["embedding"] = of("embedding", model=options.encoder, min_similarity=options.min_similarity)
    if options.jev:
        found["jev"] = of("jev", url=options.jev, min_confidence=sure, timeout=options.timeout)
    if options.laya is not None:
        found["laya"] = of("laya", model=options.laya or None, min_confidence=sure)
    found |= {f"ollama {model}": of("ollama", model=model, **server) for model in options.ollama}
    for flag in ("analyzer", "jev", "laya", "ollama"):
        if getattr(options, flag) in (None, []):
            found[flag] = f"name it with --{flag}"
    if options.config:
        backends = load_config(options.config).decision.backends
        found |= {f"config {name}": partial(backend, config) for name, config in backends.items()}
    return found


async def prepared(suite, sample):
    cases = [case for case in suite.cases if "multi" not in case.tags]
    if not (suite.catalog and cases):
        raise InputError(f"{suite.name} needs a catalog.json, and cases that expect one route or none")
    registry = InMemoryRegistry()
    registry.update_many((await load_tools(str(suite.catalog))).tools)
    return suite.name, registry, random.Random(0).sample(cases, min(sample or len(cases), len(cases)))


async def measure(name, parts, suite, options):
    title, registry, cases = suite
    watched = parts.get("decision_backend") or Watched(None)
    policy = DecisionPolicy(
        enabled="decision_backend" in parts,
        endpoint_selection=True,
        candidate_abstention=options.abstention,
        recall_on_empty=options.recall_on_empty,
    )
    settings = PlanningSettings(planner=RetrievalSettings(retrieval=options.retrieval))
    planner = SchemaPlanner(registry, **parts, decision_policy=policy, settings=settings)
    await planner.aplan_with_additional_availability("warm-up", lambda *_: False)  # builds the index
    counts, times, right, watched.failure = Counter(), [], {True: [], False: []}, None
    screen = Console(stderr=True)
    for case in track(
        cases, f"{title}: {name}", console=screen, transient=True, disable=not screen.is_terminal
    ):
        watched.seen.clear()
        started = time.perf_counter()
        try:
            plan = await planner.aplan(case.query)
        except RoutebusError as error:  # no plan is never right, not even where no route is
            plan, watched.failure = None, str(error)
            counts.update(errors=1, invalid=isinstance(error, ModelAnalysisError))
        times.append(1000 * (time.perf_counter() - started))
        route = plan.calls[0].route if plan and plan.calls else None
        right[bool(case.expected)].append(plan is not None and route in (case.expected or [None]))
        counts.update(watched.seen)
        tolerated = {"invalid", "failed"} | (
            {"abstained"} if options.abstention == "deterministic" else set()
        )
        counts["fallbacks"] += bool(watched.seen & tolerated)
    if counts["failed"] and not counts["selected"] + counts["abstained"] + counts["invalid"]:
        return {"not_run": watched.failure}  # or the baseline's figures would stand under its name
    shares = {"supported": right[True], "rejection": right[False], "overall": right[True] + right[False]}
    return {
        **{key: statistics.fmean(marks) if marks else None for key, marks in shares.items()},
        **{key: counts[key] for key in ("abstained", "invalid", "fallbacks", "errors")},
        **{f"p{cut}_ms": float(np.percentile(times, cut)) for cut in (50, 95)},
        "last_failure": watched.failure,
    }


async def compare(options):
    suites = [await prepared(suite, options.sample) for path in options.suites for suite in read_suites(path)]
    rows = [[] for _ in suites]
    for name, build in contenders(options).items():
        try:
            parts = build if isinstance(build, str) else await build()
        except RoutebusError as error:
            parts = str(error)
        for suite, results in zip(suites, rows, strict=True):
            row = {"not_run": parts} if isinstance(parts, str) else await measure(name, parts, suite, options)
            results.append({"suite": suite[0], "cases": len(suite[2]), "name": name} | row)
            if "p50_ms" in row:
                results[-1]["p50_ratio"] = row["p50_ms"] / results[0]["p50_ms"]
    return rows


def show(rows):
    def cell(key, value):
        if value is None or isinstance(value, int):
            return "-" if value is None else str(value)
        return f"{value:.1f}" if key.startswith("p") else f"{value:.1%}"

    console = Console(markup=False, width=None if sys.stdout.isatty() else 160)
    table = Table("", *COLUMNS, title=f"{rows[0]['suite']}, {rows[0]['cases']} cases")
    for row in rows:
        table.add_row(row["name"], *(["not run"] if "not_run" in row else (cell(k, row[k]) for k in COLUMNS)))
    console.print(table)
    for row in rows:
        if note := row.get("not_run") or row["last_failure"]:
            console.print(f"{row['name']}: {note}")


def arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("suites", nargs="+", type=Path, metavar="SUITE")
    add("--sample", type=int, metavar="N", help="a seeded sample of each suite")
    add("--retrieval", choices=["lexical", "hybrid"], default="lexical", help="what makes the shortlist")
    add("--abstention", choices=["no_route", "deterministic"], default="no_route")
    add("--recall-on-empty", action="store_true")
    add("--encoder", metavar="MODEL", help="for the embedding backend: a hub name or a folder")
    add("--min-similarity", type=float, default=0.2)
    add("--min-confidence", type=float, default=0.0, help="for Jev and Laya")
    add("--jev", metavar="URL", help="a System One server; its key is in TYPESAFE_API_KEY")
    add(
        "--laya", nargs="?", const="", metavar="MODEL", help="a checkpoint; with none, Laya picks by language"
    )
    add("--ollama", action="append", default=[], metavar="MODEL", help="an Ollama model as the backend")
    add("--analyzer", action="append", default=[], metavar="MODEL", help="one as a ModelQueryAnalyzer")
    add("--ollama-url", default=DEFAULT_URL, metavar="URL")
    add("--timeout", type=float, default=60, help="seconds for one answer from a server")
    add("--config", type=Path, metavar="FILE", help="also run each backend of this routebus.toml")
    add("--json", type=Path, metavar="FILE")
    return parser


def main():
    parser = arguments()
    options = parser.parse_args()
    if options.sample is not None and options.sample < 1:
        parser.error("--sample must be at least 1")
    try:
        suites = asyncio.run(compare(options))
    except (RoutebusError, ValueError) as error:
        parser.error(str(error))
    for rows in suites:
        show(rows)
    if options.json:
        report = {
            "machine": {"cores": os.cpu_count(), "load_average": os.getloadavg()[0]},
            "options": vars(options),
            "results": [row for rows in suites for row in rows],
        }
        options.json.write_text(json.dumps(report, indent=2, default=str) + "\n")


if __name__ == "__main__":
    main()
