"""Run mixed traffic through `routebus up`, and report each process's memory over time.

python -m scripts.soak [--minutes 10]
"""

import argparse
import asyncio
import itertools
import random
import statistics
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import psutil

from routebus import Client, EndpointSpec, JetStreamRegistry, RoutebusError, ToolSpec
from tests.support.cli import up
from tests.support.shop import Shop

CONFIG = """
[tools.shop]
openapi = "shop.json"

[policy]
allow_mutations = true

[[policy.rules]]
effect = "require_approval"
when = { amount = { at_least = 100 } }
operation = "shop.createOrder"
"""
FLAT = 1.05
"""The last fifth of the run against the second: the first is warm-up."""


async def one_request(client, chance):
    """Every request has words and a caller never seen before, so that any unbounded cache grows."""
    word = "".join(chance.choices("abcdefghijklmnop", k=9))
    client, kind = client.as_caller(word), chance.random()
    if kind < 0.5:
        return "plan" if (await client.plan(f"list the bikes in stock {word}")).calls else "no route"
    if kind < 0.7:
        return (await client.run("get the price of the bike with id 7"))[1].results[0].status
    if kind < 0.75:
        return (await client.call(f"{word}.absent")).results[0].status
    order = {"item": word, "amount": 100 if kind > 0.97 else 1}
    (result,) = (await client.call("shop.createOrder", order)).results
    if result.approval_id:
        (result,) = (await client.as_caller("ops").approve(result.approval_id)).results
    return result.status


async def soak(stack, shop, seconds):
    outcomes, samples, end = Counter(), defaultdict(list), time.monotonic() + seconds
    processes = {"up": psutil.Process(stack.pid)}
    for child in processes["up"].children():
        words = child.cmdline()
        processes[words[words.index("serve") + 1] if "serve" in words else "nats-server"] = child

    async def call_on(client, chance):
        while time.monotonic() < end:
            try:
                outcomes[await one_request(client, chance)] += 1
            except RoutebusError as error:
                outcomes[f"error: {error.code}"] += 1

    async def watch(registry):
        for turn in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count()):
            changing = ToolSpec(name="changing", endpoints=[EndpointSpec(name=f"version{turn}")])
            await asyncio.to_thread(registry.register, changing, replace=True)
            shop.requests.clear()
            for name, process in processes.items():
                samples[name].append(process.memory_info().rss / 1e6)
            await asyncio.sleep(seconds / 100)

    with JetStreamRegistry(stack.url) as registry:
        async with Client(stack.url) as client:
            await asyncio.gather(
                watch(registry), *(call_on(client, random.Random(seed)) for seed in range(8))
            )
    return outcomes, samples


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=10)
    minutes = parser.parse_args().minutes
    with tempfile.TemporaryDirectory() as scratch, Shop(folder := Path(scratch)) as shop:
        (folder / "routebus.toml").write_text(CONFIG)
        with up(folder, env={"XDG_STATE_HOME": scratch}) as stack:
            outcomes, samples = asyncio.run(soak(stack, shop, minutes * 60))
    print(f"{outcomes.total():,} requests in {minutes:g} minutes: {dict(outcomes)}")
    print("MB resident, median of each fifth of the run")
    growing = []
    for name, sizes in samples.items():
        fifths = [statistics.median(sizes[n * len(sizes) // 5 : (n + 1) * len(sizes) // 5]) for n in range(5)]
        print(f"{name:<12}", *(f"{size:7.1f}" for size in fifths), f"  x{fifths[-1] / fifths[1]:.3f}")
        # The server indexes every ledger key until its retention ends, so it grows by design.
        growing += [name] * (name != "nats-server" and fifths[-1] / fifths[1] > FLAT)
    sys.exit(f"not flat: {', '.join(growing)}" if growing else 0)


if __name__ == "__main__":
    main()
