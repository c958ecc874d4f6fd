"""The seeded fault test: `make chaos`, or `python -m tests.chaos.run --help`."""

import argparse
import asyncio
import itertools
import json
import os
import random
import sys
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

from routebus.config.load import load_config
from routebus.registry.jetstream import open_log
from routebus.store.connection import connect
from tests.chaos.fleet import Fleet
from tests.chaos.judge import judge
from tests.chaos.traffic import Traffic
from tests.support.bus import Bus, eventually
from tests.support.cluster import Cluster
from tests.support.http import Reply
from tests.support.shop import Shop

VICTIMS = ("executor", "planner", "executor", "NATS leader", "executor", "decision-worker")


async def strike(fleet, traffic, nc, chance, kills):
    """Kills are spread over the writes, not over time, so that a seed means the same on any machine."""
    for number, victim in enumerate(itertools.islice(itertools.cycle(VICTIMS), kills)):
        due = (number + chance.random()) * 0.9 * len(traffic.script) / kills
        await eventually(lambda due=due: traffic.finished >= due, 600)
        if victim == "NATS leader":
            await fleet.kill_leader(nc)
        else:
            fleet.kill(victim, chance.randrange(2))


async def run(folder, *, writes, kills, seed=1, claims=True):
    async with AsyncExitStack() as stack:
        shop, cluster = stack.enter_context(Shop(folder)), stack.enter_context(Cluster(folder))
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
        traffic = Traffic(bus.client, random.Random(seed), writes)
        async with asyncio.TaskGroup() as group:
            background = [
                group.create_task(work)
                for work in (traffic.approve_for_ever(), traffic.commit_for_ever(logs))
            ]
            await asyncio.gather(traffic.write_all(), strike(fleet, traffic, nc, random.Random(seed), kills))
            await fleet.whole(nc)
            for task in background:
                task.cancel()
        statuses, broken = await judge(traffic, shop, bus)
    return {
        "writes": writes,
        "killed": dict(fleet.killed),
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
    parser = argparse.ArgumentParser(description="Submit every write twice while processes are killed.")
    parser.add_argument("--writes", type=int, default=2_000)
    parser.add_argument("--kills", type=int, default=36)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--no-claims", dest="claims", action="store_false", help="show that the test can fail"
    )
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the logs and streams here")
    options = vars(parser.parse_args())
    with tempfile.TemporaryDirectory() as scratch:
        (folder := (options.pop("keep") or Path(scratch)).absolute()).mkdir(exist_ok=True)
        os.environ["XDG_STATE_HOME"] = str(folder)
        report = asyncio.run(run(folder, **options))
    print(json.dumps(report, indent=2, default=str))
    sys.exit(bool(report["broken"]))


if __name__ == "__main__":
    main()
