"""The benchmark scripts count rightly and run to their end. No speed is asserted."""

import json
import os
import subprocess
import sys

import pytest

from tests.support import laya as tiny
from tests.support import needs
from tests.support.http import Reply

CATALOG = [
    {
        "tool": "weather",
        "endpoints": [
            {"name": "current", "description": "Get the current weather in a city", "input_schema": {}},
            {"name": "history", "description": "Past weather records", "input_schema": {}},
        ],
    }
]
CASES = [
    {"query": "current weather in the city", "expected": ["weather.current"]},
    {"query": "play some jazz", "expected": []},
    {"query": "current and past weather", "expected": ["weather.current"], "tags": ["multi"]},
]


@pytest.fixture
def benchmark(tmp_path):
    (tmp_path / "catalog.json").write_text(json.dumps(CATALOG))
    (tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, CASES)))

    def run(script, *arguments):
        command = [
            sys.executable,
            needs.ROOT / "scripts" / script,
            *arguments,
            "--json",
            tmp_path / "out.json",
        ]
        environment = os.environ | {"PYTHONPATH": str(needs.ROOT), "TYPESAFE_API_KEY": tiny.API_KEY}
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout, json.loads((tmp_path / "out.json").read_text())["results"]

    return run


@pytest.mark.xdist_group("laya")
def test_routing_counts_each_outcome_and_reports_what_did_not_run(
    benchmark, tmp_path, laya_serve, ollama, stub
):
    needs.module("onnxruntime")
    stub.reply(Reply(503))
    (tmp_path / "routebus.toml").write_text(
        "".join(
            f'[decision.backends.{name}]\nkind = "callable"\nfunction = "tests.models.models:{name}"\n'
            for name in ("last", "unsure", "inventive")
        )
        + f'[decision.backends.down]\nkind = "jev"\nurl = "{stub.url}"\n'
    )
    flags = ["--config", tmp_path / "routebus.toml", "--jev", laya_serve, "--ollama-url", ollama.url]
    flags += ["--ollama", "absent", "--analyzer", "absent", "--timeout", "240"]
    table, results = benchmark("benchmark_decision_routing.py", tmp_path, *flags)
    rows = {row["name"]: row for row in results}
    keys = ("supported", "rejection", "overall", "abstained", "invalid", "fallbacks")
    for name, expected in {
        "deterministic": (1, 1, 1, 0, 0, 0),
        "embedding": (1, 1, 1, 0, 0, 0),
        "config last": (0, 1, 0.5, 0, 0, 0),
        "config unsure": (0, 1, 0.5, 1, 0, 0),
        "config inventive": (1, 1, 1, 0, 1, 1),
    }.items():
        assert tuple(rows[name][key] for key in keys) == expected, name
    assert rows["jev"]["fallbacks"] == 0 and rows["jev"]["p50_ratio"] > 0
    reasons = {
        "analyzer absent": "run `ollama pull absent`",
        "ollama absent": "run `ollama pull absent`",
        "laya": "name it with --laya",
        "config down": "Jev is busy (503)",
    }
    assert {name for name, row in rows.items() if "not_run" in row} == set(reasons)
    for name, reason in reasons.items():
        assert reason in rows[name]["not_run"]
    assert all(name in table for name in rows) and table.count("not run") == 4


def test_routing_never_credits_an_analyzer_that_fails(benchmark, tmp_path, stub):
    stub.reply(Reply(json={"message": {"content": "not JSON"}}))
    flags = ["--analyzer", "m", "--ollama-url", stub.url, "--encoder", tmp_path]
    rows = {row["name"]: row for row in benchmark("benchmark_decision_routing.py", tmp_path, *flags)[1]}
    assert [rows["analyzer m"][key] for key in ("overall", "invalid", "errors")] == [0, 2, 2]
    assert "encoder" in rows["embedding"]["not_run"]


def test_workers_are_measured_as_processes_and_simulations_are_labelled(benchmark):
    needs.program("nats-server")
    needs.module("onnxruntime")
    flags = ["--only", "uneven", "--only", "embedding", "--seconds", "0.2"]
    table, (uneven, embedding) = benchmark("benchmark_workers.py", *flags)
    assert "SIMULATED" in table and uneven["backend"].startswith("SIMULATED")
    assert uneven["p99_ms"] >= uneven["p50_ms"] >= 20  # nothing can beat the fastest worker's sleep
    assert embedding["backend"].startswith("real") and embedding["ratio"] > 0
