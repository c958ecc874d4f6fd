"""Measure the audit log, on a NATS server that this script starts and in SQLite. Memory is read on Linux.

python scripts/benchmark_audit.py [--only mixed|replay-speed|scale] [--events 1000000] [--json FILE]

`mixed` sends 10,000 requests through the services and replays them. `replay-speed` compares replay with
in-process planning. With ROUTEBUS_TEST_DATA set, both add the tools and requests of `routing/bfcl-live`.
`scale` grows a log from 10,000 events to `--events`, and at both sizes times `show` and runs the commands.
"""

import argparse
import asyncio
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path

import msgspec
import psutil

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from routebus import InMemoryRegistry, SchemaPlanner, SQLiteRegistry
from routebus.config.audit import AuditConfig
from routebus.journal.open import open_sqlite_log, open_sqlite_reader, open_stream_log
from routebus.local.client import LocalClient
from routebus.review.history import History
from routebus.review.replay import replay
from routebus.review.story import tell
from routebus.review.verify import Expectations, verify_store
from routebus.sources.load import load_tools
from routebus_contracts.base import new_id
from routebus_contracts.events import CallEvent, Configured, Planned
from routebus_contracts.plans import PlanRequest
from routebus_services import logs
from tests.journal import shop
from tests.journal.events import events_in
from tests.review import traffic
from tests.support.bus import Bus, configured
from tests.support.nats import NatsServer

SMALL = 10_000
LOOKUPS = 60
MEASURED = """
import atexit, sys, time
from routebus_services.cli.main import main
peak = lambda: open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
atexit.register(lambda: print(peak(), time.process_time(), file=sys.stderr))
main()
"""


async def workload():
    """More tools and queries, where the routing suites are at hand."""
    if not (data := os.environ.get("ROUTEBUS_TEST_DATA")):
        return [], []
    suite = Path(data, "routing", "bfcl-live")
    lines = (suite / "cases.jsonl").read_text().splitlines()
    return (await load_tools(str(suite / "catalog.json"))).tools, [
        json.loads(line)["query"] for line in lines
    ]


async def mixed(server, folder, count):
    tools, queries = await workload()
    await traffic.record_mixed(server, folder, count, tools=tools, queries=queries)
    async with Bus(server.url) as bus:
        report = await replay(History(bus.audit, bus.registry))
        found, _ = await verify_store(bus.audit.store, Expectations())
        versions = (await bus.registry.head()).version
    return {
        "plans": report.total,
        "identical": report.identical,
        "rulings": report.rulings.total,
        "rulings_identical": report.rulings.identical,
        "registry_versions": versions,
        "intact": found.intact,
        "examples": msgspec.to_builtins(report.examples),
    }


async def replay_speed(server, count=2_000):
    """The same requests, planned in this process and replayed from the stream, in turns."""
    (tools, queries), chance = await workload(), random.Random(1)
    tools = [shop.tool("shop"), shop.tool("sky"), *tools]
    requests = [PlanRequest(query=traffic.request(chance, queries)[0]) for _ in range(count)]
    (registry := InMemoryRegistry()).update_many(tools)
    async with Bus(server.url) as bus:
        await bus.register(*tools)
        await bus.start("analyzer", "planner")
        for request in requests:
            await bus.client.plan(request)
        await bus.stop()
        rounds = []
        for _ in range(5):
            started, planner = time.process_time(), SchemaPlanner(registry)
            for request in requests:
                planner.plan(request)
            planned = time.process_time()
            assert (await replay(History(bus.audit, bus.registry))).total == count
            rounds.append((planned - started, time.process_time() - planned))
    return {
        "plans_per_cpu_second": round(count / statistics.median(p for p, _ in rounds)),
        "replays_per_cpu_second": round(count / statistics.median(r for _, r in rounds)),
        "replay_speed_ratio": round(statistics.median(p / r for p, r in rounds), 2),
    }


async def seed(folder, db):
    """The configuration events, and those of fifty real calls. One in five began as a plan."""
    with SQLiteRegistry(db) as registry:
        registry.update_many([shop.tool("shop"), shop.tool("sky")])
        async with LocalClient(registry, configured(folder, shop.TOOLS)) as client:
            ids = [(await client.run(f"total of order {number}"))[0].id for number in range(1, 11)]
            ids += [(await client.call("sky.forecast", {"city": f"Town {n}"})).id for n in range(40)]
    reader = open_sqlite_reader(db)
    stories = [[entry.event for entry in await reader.find(id)] for id in ids]
    configuration = [event for event in await events_in(reader) if isinstance(event, Configured)]
    await reader.store.aclose()
    return configuration, stories


def copied(story):
    plan_id, execution_id = new_id("plan"), new_id("exec")
    for event in story:
        if isinstance(event, Planned):
            yield msgspec.structs.replace(
                event, id=plan_id, plan=msgspec.structs.replace(event.plan, id=plan_id)
            )
        elif isinstance(event, CallEvent):
            yield msgspec.structs.replace(event, id=execution_id, plan_id=event.plan_id and plan_id)


async def grow(log, stories, count):
    """Sixteen requests at a time, so that they share records as they do under load. Returns some ids."""
    ids = []
    while count > 0:
        batch = [list(copied(random.choice(stories))) for _ in range(16)]
        await asyncio.gather(*(log.record(*events) for events in batch))
        ids += [events[-1].id for events in batch if isinstance(events[0], Planned)][:1]
        count -= sum(map(len, batch))
    return ids


async def show_times(reader, ids, server):
    """By execution id, which takes two lookups. CPU time includes the server's, and ignores other load."""

    def cpu():
        return time.process_time() + (sum(server.cpu_times()[:2]) if server else 0)

    walls, before = [], cpu()
    for id in random.sample(ids, LOOKUPS):
        started = time.perf_counter()
        assert len((await tell(reader, id)).steps) == 3
        walls.append(time.perf_counter() - started)
    spent = (cpu() - before) / LOOKUPS
    return {"show_ms": round(statistics.median(walls) * 1000, 2), "show_cpu_ms": round(spent * 1000, 2)}


def command(*arguments):
    """A command's peak memory and CPU time. It reports the peak itself: a child inherits its parent's."""
    ran = subprocess.run(
        [sys.executable, "-c", MEASURED, "audit", *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    assert ran.returncode == 0, ran.stderr
    kilobytes, seconds = ran.stderr.split()[-2:]
    return {"peak_mb": round(int(kilobytes) / 1024), "cpu_s": round(float(seconds), 1)}


async def scale(server, folder, largest):
    configuration, stories = await seed(folder, db := folder / "log.db")
    async with AsyncExitStack() as stack:
        if server:
            bus = await stack.enter_async_context(Bus(server.url))
            await bus.register(shop.tool("shop"), shop.tool("sky"))
            log, reader = await open_stream_log(bus.nc, AuditConfig(), "planner"), bus.audit
        else:
            log, reader = open_sqlite_log(db, AuditConfig(), "local"), open_sqlite_reader(db)
        stack.push_async_callback(log.aclose)
        await log.record(*configuration)
        target, process = (
            (["--server", server.url], psutil.Process(server.process.pid)) if server else (["--db", db], None)
        )
        ids, results, size = [], {}, 0
        for wanted in (SMALL, largest):
            ids += await grow(log, stories, wanted - size)
            size = wanted
            row = results[size] = await show_times(reader, ids, process)
            row["stored_mb"] = round((await reader.store.extent()).size / 2**20)
            row["show"] = await asyncio.to_thread(command, "show", ids[len(ids) // 2], *target)
            for name in ("export", "verify", "replay"):
                row[name] = await asyncio.to_thread(command, name, *target)
            print(size, json.dumps(row), file=sys.stderr, flush=True)
    small, large = results[SMALL], results[largest]
    ratios = {name: large[name] / small[name] for name in ("show_ms", "show_cpu_ms")}
    ratios |= {
        f"{name}_memory": large[name]["peak_mb"] / small[name]["peak_mb"]
        for name in ("export", "verify", "replay")
    }
    return results | {"ratios": {name: round(ratio, 2) for name, ratio in ratios.items()}}


async def main(options):
    parts = {
        "mixed": lambda server, folder: mixed(server, folder, options.requests),
        "replay-speed": lambda server, _: replay_speed(server),
        "scale-stream": lambda server, folder: scale(server, folder, options.events),
        "scale-sqlite": lambda _, folder: scale(None, folder, options.events),
    }
    results = {}
    for name, part in parts.items():
        if name.startswith(options.only):
            with tempfile.TemporaryDirectory() as scratch:
                os.environ["XDG_STATE_HOME"] = scratch
                server = NatsServer(Path(scratch, "nats")).start()
                try:
                    results[name] = await part(server, Path(scratch))
                finally:
                    server.close()
            print(name, json.dumps(results[name], indent=2), flush=True)
    if options.json:
        options.json.write_text(json.dumps(results, indent=2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--only", default="", choices=["mixed", "replay-speed", "scale", "scale-stream", "scale-sqlite"]
    )
    parser.add_argument("--requests", type=int, default=10_000)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--json", type=Path)
    logs.configure("error")
    asyncio.run(main(parser.parse_args()))
