"""Measure decision workers, as real processes on a NATS server that this script starts.

python scripts/benchmark_workers.py [--only scaling|uneven|embedding|shadow] [--device cuda] [--json FILE]
"""

import argparse
import asyncio
import itertools
import json
import os
import random
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path

from rich.console import Console
from rich.table import Table

from routebus import Client, EndpointSpec, ToolSpec
from routebus.base.errors import RoutebusError, UnavailableError
from routebus.bus.decisions import RemoteBackend
from routebus.bus.requests import roll_call
from routebus.config.load import Config
from routebus.registry.jetstream import open_log
from routebus.store.connection import connect
from routebus_contracts.decisions import DecisionOption, DecisionRequest

HERE = Path(__file__).resolve().parent
ENCODER = "Xenova/all-MiniLM-L6-v2"
TORCH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
BATCH = 32
CONFIG = """
[decision]
enabled = true
endpoint_selection = true
fallback = "error"
backend = "simulated"

[decision.backends.simulated]
kind = "callable"
function = "benchmark_workers:simulated"

[decision.backends.shadow]
kind = "callable"
function = "benchmark_workers:simulated"
concurrency = 32

[decision.backends.embedding]
kind = "embedding"
"""
VERBS = ["find", "please delete", "show me", "can you make a copy of", "who last changed", "download"]
THINGS = ["invoice", "customer record", "calendar event", "support ticket", "pull request", "sales report"]
WHEN = ["from yesterday", "that Ana opened last week", "for the Lisbon office", "with the highest priority"]
TEXTS = [f"{verb} one {thing} by its id" for verb in VERBS for thing in THINGS]


def encoder_for(device):
    return TORCH_ENCODER if device else ENCODER


def simulated(request):
    """No model: it sleeps, then takes the first option."""
    time.sleep(float(os.environ["SIMULATED_SECONDS"]))
    return {"selections": [{"option_id": request.options[0].id}]}


def requests(count=512):
    pick = random.Random(0)
    return [
        DecisionRequest(
            query=f"{pick.choice(VERBS)} the {pick.choice(THINGS)} {at} {pick.choice(WHEN)}",
            options=[
                DecisionOption(id=f"candidate:{n}", description=text)
                for n, text in enumerate(pick.sample(TEXTS, 8))
            ],
        )
        for at in range(count)
    ]


@contextmanager
def process(command, **environment):
    with tempfile.TemporaryFile("w+") as log:
        started = subprocess.Popen(command, env=os.environ | environment, stdout=log, stderr=log)
        started.log = log
        try:
            yield started
        finally:
            started.terminate()
            started.wait()


def require_alive(*processes):
    if dead := next((each for each in processes if each.poll() is not None), None):
        dead.log.seek(0)
        raise UnavailableError(f"a service exited: {dead.log.read()[-300:].strip()}")


class Bench:
    def __init__(self, nc, url, config, seconds, device):
        self.device = device
        self.nc, self.url, self.config, self.seconds = nc, url, config, seconds
        self.requests = itertools.cycle(requests())

    def command(self, *service):
        places = ["--config", self.config, "--server", self.url]
        return [sys.executable, "-m", "routebus_services", "serve", *service, *places]

    @asynccontextmanager
    async def workers(self, name, delays):
        """One process for each delay. Yields once every one of them has answered."""
        command = self.command("decision-worker", "--backend", name)
        backend, seen = RemoteBackend(self.nc, name, 30), set()
        with ExitStack() as stack:
            started = [
                stack.enter_context(process(command, PYTHONPATH=str(HERE), SIMULATED_SECONDS=str(delay)))
                for delay in delays
            ]
            while len(seen) < len(started):
                require_alive(*started)
                asked = [backend.decide(next(self.requests)) for _ in started]
                answers = await asyncio.gather(*asked, asyncio.sleep(0.1), return_exceptions=True)
                seen |= {answer.metadata["worker"] for answer in answers if hasattr(answer, "metadata")}
            yield backend
            for worker in started:
                worker.terminate()
        await backend.aclose()

    async def throughput(self, backend, in_flight, seconds):
        started = time.perf_counter()

        async def client():
            done = 0
            while time.perf_counter() - started < seconds:
                await backend.decide(next(self.requests))
                done += 1
            return done

        total = sum(await asyncio.gather(*(client() for _ in range(in_flight))))
        return total / (time.perf_counter() - started)

    async def scaling(self):
        rates = {}
        for count in (1, 8):
            async with self.workers("simulated", [0.05] * count) as backend:
                rates[count] = await self.throughput(backend, 4 * count, self.seconds)
        ratio = rates[8] / rates[1]
        return {
            "one_worker_per_s": rates[1],
            "eight_workers_per_s": rates[8],
            "ratio": ratio,
            "met": ratio >= 7,
        }

    async def uneven(self):
        delays, pick = [0.02, 0.02, 0.1], random.Random(0)
        rate = 0.6 * sum(1 / delay for delay in delays)
        gaps = (pick.expovariate(rate) for _ in range(int(rate * 2 * self.seconds) + 2))
        async with self.workers("simulated", delays) as backend:
            started = time.perf_counter()

            async def arrive(offset):
                await asyncio.sleep(started + offset - time.perf_counter())
                await backend.decide(next(self.requests))
                return time.perf_counter() - started - offset  # from when it was due, so lateness counts

            waits = await asyncio.gather(*map(arrive, itertools.accumulate(gaps)))
        cuts = statistics.quantiles(waits, n=100, method="inclusive")
        ratio = cuts[98] / max(delays)
        figures = {"requests": len(waits), "p50_ms": cuts[49] * 1000, "p99_ms": cuts[98] * 1000}
        return figures | {"ratio": ratio, "met": ratio < 2}

    async def embedding(self):
        from routebus.models.encoders.load import load_encoder

        encoder, bare, served = load_encoder(encoder_for(self.device), device=self.device), [], []

        def encode_alone(seconds):
            started, done = time.perf_counter(), 0
            while (elapsed := time.perf_counter() - started) < seconds:
                done += len(encoder([request.query for request in itertools.islice(self.requests, BATCH)]))
            return done / elapsed

        async with self.workers("embedding", [0]) as backend:
            await self.throughput(backend, BATCH, 0.3)  # fills the cache of option texts
            for _ in range(3):  # interleaved, so that a change in load meets both
                bare.append(await asyncio.to_thread(encode_alone, self.seconds / 3))
                served.append(await self.throughput(backend, 4 * BATCH, self.seconds / 3))
        ratio = statistics.median(mine / alone for mine, alone in zip(served, bare, strict=True))
        figures = {"bare_per_s": statistics.median(bare), "worker_per_s": statistics.median(served)}
        return figures | {"ratio": ratio, "met": ratio >= 0.8}

    async def shadow(self):
        endpoints = [EndpointSpec(name=f"op{n}", description=text) for n, text in enumerate(TEXTS)]
        async with open_log(self.nc, Config(server=self.url)) as registry:
            await registry.put([ToolSpec(name="office", endpoints=endpoints)], replace=True)
        waits = {"[]": [], '["shadow"]': []}
        async with self.workers("simulated", [0.01]), self.workers("shadow", [0.2]):
            with process(self.command("analyzer")) as analyzer:
                for shadows in [*waits] * 2:  # interleaved, so that a change in load meets both
                    with process(self.command("planner"), ROUTEBUS_DECISION__SHADOW=shadows) as planner:
                        waits[shadows] += await self.plan_times(self.seconds / 4, analyzer, planner)
        alone, shadowed = (1000 * statistics.median(found) for found in waits.values())
        ratio = shadowed / alone
        return {"p50_ms": alone, "shadowed_p50_ms": shadowed, "ratio": ratio, "met": ratio < 1.1}

    async def plan_times(self, seconds, *services):
        while not {"analyzer", "planner"} <= {status.service for status in await roll_call(self.nc, 0.1)}:
            require_alive(*services)
        waits = []
        async with Client(self.url) as client:
            while sum(waits[1:]) < seconds:
                started = time.perf_counter()
                await client.plan(next(self.requests).query)
                waits.append(time.perf_counter() - started)
        return waits[1:]


SCENARIOS = {
    "scaling": ("SIMULATED, 50 ms", "8 workers / 1 worker >= 7"),
    "uneven": ("SIMULATED, 20, 20 and 100 ms", "p99 / slow worker's time < 2, at 60% load"),
    "embedding": ("real, all-MiniLM-L6-v2", f"worker / bare encoder in batches of {BATCH} >= 0.8"),
    "shadow": ("SIMULATED, 10 ms; shadow 200 ms", "median plan time, with a shadow / without < 1.1"),
}


async def measure(names, seconds, device, program, folder):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url, config, rows = f"nats://127.0.0.1:{port}", folder / "routebus.toml", []
    config.write_text(f'{CONFIG}model = "{encoder_for(device)}"\n' + f'device = "{device}"\n' * bool(device))
    with process([program, "-js", "-sd", folder, "-a", "127.0.0.1", "-p", str(port)]) as server:
        nc = None
        while nc is None:
            if server.poll() is not None:
                sys.exit(f"{program} exited with {server.returncode}")
            await asyncio.sleep(0.1)
            with suppress(UnavailableError):
                nc = await connect(url)
        for name in names:
            row = {"scenario": name, "backend": SCENARIOS[name][0], "target": SCENARIOS[name][1]}
            try:
                rows.append(row | await getattr(Bench(nc, url, config, seconds, device), name)())
            except RoutebusError as error:
                rows.append(row | {"not_run": str(error)})
        await nc.close()
    return rows


def show(rows):
    table = Table("scenario", "backend", "target", "figures", "result", show_lines=True)
    for row in rows:
        figures = [f"{key} {value:.4g}" for key, value in row.items() if type(value) in (int, float)]
        result = "not run" if "not_run" in row else "met" if row["met"] else "MISSED"
        table.add_row(
            row["scenario"], row["backend"], row["target"], row.get("not_run") or "\n".join(figures), result
        )
    Console(markup=False).print(table)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", choices=SCENARIOS, action="append")
    parser.add_argument("--seconds", type=float, default=6, help="how long each figure is measured")
    parser.add_argument("--device", help="run the encoder with torch there: cpu, cuda or mps")
    parser.add_argument("--json", type=Path, metavar="FILE")
    options = parser.parse_args()
    places = os.pathsep.join([str(HERE.parent / ".tools" / "bin"), os.environ.get("PATH", "")])
    program = os.environ.get("NATS_SERVER_BIN") or shutil.which("nats-server", path=places)
    if not program:
        parser.error("nats-server is not on PATH; install it or set NATS_SERVER_BIN")
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # the same for the bare encoder and the worker
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = folder  # the planner's signing key
        rows = asyncio.run(
            measure(options.only or SCENARIOS, options.seconds, options.device, program, Path(folder))
        )
    show(rows)
    if options.json:
        machine = {"cores": os.cpu_count(), "load_average": os.getloadavg()[0], "device": options.device}
        options.json.write_text(json.dumps({"machine": machine, "results": rows}, indent=2) + "\n")


if __name__ == "__main__":
    main()
