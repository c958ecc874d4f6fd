"""The seeded fault test: `make chaos`, or `python -m tests.chaos.run --help`."""

import argparse
import asyncio
import itertools
import json
import os
import random
import sys
import tempfile
from collections import Counter
from contextlib import AsyncExitStack
from pathlib import Path

from routebus import Client
from routebus.config.load import load_config
from routebus.registry.jetstream import open_log
from routebus.store.connection import connect
from tests.chaos.cluster import FrailCluster
from tests.chaos.fleet import LEASE, Fleet
from tests.chaos.judge import judge
from tests.chaos.traffic import ERRORS, Traffic
from tests.support.bus import Bus, eventually
from tests.support.http import Reply
from tests.support.shop import Shop


def faults(fleet, nc, chance):
    """Each pause and partition outlasts a lease. That of NATS outlasts the services' patience with it too."""

    async def kill(service):
        fleet.kill(service, chance.randrange(2))

    servers = fleet.cluster.servers.values()
    return {
        "executor killed": lambda: kill("executor"),
        "planner killed": lambda: kill("planner"),
        "worker killed": lambda: kill("decision-worker"),
        "NATS leader killed": lambda: fleet.kill_leader(nc),
        "executor paused": lambda: fleet.stop(LEASE + 6, fleet.processes["executor", chance.randrange(2)]),
        "NATS paused": lambda: fleet.stop(25, *(server.process for server in servers)),
        "executor cut off": lambda: fleet.stop(LEASE + 6, fleet.relay.process),
        "NATS node cut off": lambda: fleet.stop(LEASE + 6, fleet.cluster.relay.process),
        "store full": lambda: fleet.fill_store(LEASE),
        "disk full": lambda: fleet.fill_disk(nc, LEASE),
    }


SCHEDULE = (
    *("executor killed", "planner killed", "executor paused", "NATS leader killed", "store full"),
    *(
        "executor killed",
        "executor cut off",
        "worker killed",
        "NATS node cut off",
        "disk full",
        "NATS paused",
    ),
)


async def strike(fleet, traffic, nc, chance, schedule):
    """Faults are spread over the writes, not over time, so that a seed means the same on any machine."""
    inflict = faults(fleet, nc, chance)
    for number, fault in enumerate(schedule):
        due = (number + chance.random()) * 0.9 * len(traffic.script) / len(schedule)
        await eventually(lambda due=due: traffic.finished >= due, None)
        print(f"{traffic.finished:>6} writes done: {fault}", file=sys.stderr, flush=True)
        await inflict[fault]()


async def run(folder, *, writes, schedule, seed=1, claims=True):
    async with AsyncExitStack() as stack:
        shop, cluster = stack.enter_context(Shop(folder)), stack.enter_context(FrailCluster(folder))
        # Slow enough that a kill usually finds a write in flight.
        shop.reply(lambda request: Reply(json={"ordered": request.json["item"]}, delay=0.1), path="/orders")
        fleet = stack.enter_context(Fleet(folder, cluster, shop, claims))
        nc = await connect(cluster.url)
        stack.push_async_callback(nc.close)
        await fleet.whole(nc)
        bus = await stack.enter_async_context(Bus(cluster.url, load_config(folder / "routebus.toml")))
        await bus.register(await shop.tool())
        logs = [await stack.enter_async_context(open_log(c, bus.config)) for c in (nc, nc, bus.nc)]
        bus.client.timeout = 30
        other = await stack.enter_async_context(Client(cluster.url, timeout=30))
        traffic = Traffic(bus.client, other, random.Random(seed), writes)
        async with asyncio.TaskGroup() as group:
            background = [
                group.create_task(work)
                for work in (traffic.approve_for_ever(), traffic.commit_for_ever(logs))
            ]
            await asyncio.gather(
                traffic.write_all(), strike(fleet, traffic, nc, random.Random(seed), schedule)
            )
            await fleet.whole(nc)
            for task in background:
                task.cancel()
        statuses, broken = await judge(traffic, shop, bus)
    return {
        "writes": writes,
        "faults": dict(Counter(schedule)),
        "with no key": dict(traffic.keyless),
        "errors that callers saw": dict(ERRORS),
        "statuses": dict(statuses),
        "unknown share": statuses["unknown"] / writes,
        "acknowledged": {
            "plans": len(traffic.plans),
            "approvals": len(traffic.parked),
            "commits": len(traffic.commits),
        },
        "broken": broken,
    }


def main():
    parser = argparse.ArgumentParser(description="Submit every write twice while faults strike.")
    parser.add_argument("--writes", type=int, default=10_000)
    parser.add_argument("--faults", type=int, default=33)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--no-claims", dest="claims", action="store_false", help="show that the test can fail"
    )
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the logs and streams here")
    options = vars(parser.parse_args())
    options["schedule"] = list(itertools.islice(itertools.cycle(SCHEDULE), options.pop("faults")))
    with tempfile.TemporaryDirectory() as scratch:
        (folder := (options.pop("keep") or Path(scratch)).absolute()).mkdir(exist_ok=True)
        os.environ["XDG_STATE_HOME"] = str(folder)
        report = asyncio.run(run(folder, **options))
    print(json.dumps(report, indent=2, default=str))
    sys.exit(bool(report["broken"]))


if __name__ == "__main__":
    main()
