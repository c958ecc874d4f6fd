"""What slow tools, waiting approvals and large answers cost everyone else, through `routebus up`.

python -m scripts.benchmark_pressure [slow] [parked] [large]
"""

import argparse
import asyncio
import json
import statistics
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

import psutil
import uvloop

from routebus import Client
from tests.support.bus import eventually
from tests.support.cli import up
from tests.support.http import Reply
from tests.support.shop import Shop

TOOLS = ("fast", "slow", "slower")
POLICY = """
[[policy.rules]]
effect = "require_approval"
operation = "fast.createOrder"

[[policy.rules]]
effect = "allow"
"""
ROUNDS, READS = 5, 200
PARKED, IDLE_SECONDS = 1_000, 30
LARGE_READS, LARGE_BYTES = 8, 20_000_000


@dataclass
class Bench:
    client: Client
    shop: Shop
    executor: psutil.Process

    async def slow(self) -> dict[str, object]:
        """In turns, so that whatever else the machine does falls on every side alike."""
        loads = {"idle": [], "two tools, 32 calls each": [*TOOLS[1:]] * 32, "one tool, 300": ["slow"] * 300}
        times: dict[str, list[float]] = {name: [] for name in loads}
        await self._fast_reads()
        for _ in range(ROUNDS):
            for name, tools in loads.items():
                times[name] += await self._fast_reads_beside(tools)
        p99 = {name: statistics.quantiles(taken, n=100)[-1] for name, taken in times.items()}
        return {
            name: {
                "median ms": round(statistics.median(times[name]), 1),
                "p99 ms": round(p99[name], 1),
                "p99 to idle": round(p99[name] / p99["idle"], 2),
            }
            for name in loads
        }

    async def _fast_reads_beside(self, tools: list[str]) -> list[float]:
        self.shop.requests.clear()
        self.shop.reply(Reply(json={}, delay=(release := threading.Event())), path="/orders")
        calls = asyncio.gather(
            *(self.client.call(f"{tool}.createOrder", {"item": str(n)}) for n, tool in enumerate(tools))
        )
        await eventually(lambda: len(self.shop.orders) >= min(len(tools), 32))
        await self._until_accepted()
        times = await self._fast_reads()
        release.set()
        statuses = Counter(execution.results[0].status for execution in await calls)
        assert set(statuses) <= {"ok"}, statuses
        return times

    async def _until_accepted(self) -> None:
        """Taking in a burst is work of its own. What is measured is calls that wait."""
        while await self._busy(0.5) > 0.1:
            pass

    async def _busy(self, seconds: float) -> float:
        before = sum(self.executor.cpu_times()[:2])
        await asyncio.sleep(seconds)
        return (sum(self.executor.cpu_times()[:2]) - before) / seconds

    async def _fast_reads(self) -> list[float]:
        async def read() -> None:
            assert (await self.client.call("fast.listBikes")).results[0].status == "ok"

        return [await _milliseconds(read) for _ in range(READS)]

    async def parked(self) -> dict[str, object]:
        empty = await self._busy(IDLE_SECONDS)
        for start in range(0, PARKED, 50):
            items = ({"item": str(n)} for n in range(start, start + 50))
            await asyncio.gather(*(self.client.call("fast.createOrder", item) for item in items))
        assert len(await self.client.approvals()) == PARKED
        listing = statistics.median([await _milliseconds(self.client.approvals) for _ in range(ROUNDS)])
        return {
            "listing all, ms": round(listing),
            "idle executor's share of a core": round(await self._busy(IDLE_SECONDS), 3),
            "with none parked": round(empty, 3),
        }

    async def large(self) -> dict[str, object]:
        bikes = [{"id": n, "name": "x" * 180} for n in range(LARGE_BYTES // 200)]
        body = json.dumps({"id": 7, "parts": bikes}, separators=(",", ":"))
        self.shop.reply(Reply(body=body, headers={"Content-Type": "application/json"}), path="/bikes/7")

        async def read() -> None:
            (result,) = (await self.client.call("fast.getBike", {"id": 7})).results
            assert result.status == "ok" and len(result.data["parts"]) == len(bikes), result.error

        before = self.executor.memory_info().rss
        reads = asyncio.gather(*(read() for _ in range(LARGE_READS)))
        done = threading.Event()

        def watch() -> int:
            highest = before
            while not done.wait(0.01):
                highest = max(highest, self.executor.memory_info().rss)
            return highest

        reads.add_done_callback(lambda _: done.set())
        peak, _ = await asyncio.gather(asyncio.to_thread(watch), reads)
        return {"executor MB before": round(before / 1e6), "at its peak": round(peak / 1e6)}


async def _milliseconds(action: Callable[[], Awaitable[object]]) -> float:
    started = time.perf_counter()
    await action()
    return (time.perf_counter() - started) * 1000


async def _measure(name: str, url: str, shop: Shop, executor: psutil.Process) -> object:
    async with Client(url, timeout=120) as client:
        return await getattr(Bench(client, shop, executor), name)()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["slow", "parked", "large"])
    for name in parser.parse_args().parts:
        with tempfile.TemporaryDirectory() as scratch, Shop(folder := Path(scratch)) as shop:
            tools = "".join(f'[tools.{tool}]\nopenapi = "shop.json"\ntimeout = 100\n' for tool in TOOLS)
            (folder / "routebus.toml").write_text(tools + POLICY)
            with up(folder, "--http-port", 0, env={"XDG_STATE_HOME": scratch}) as stack:
                (executor,) = (p for p in psutil.Process(stack.pid).children() if "executor" in p.cmdline())
                print(name, json.dumps(uvloop.run(_measure(name, stack.url, shop, executor))), flush=True)


if __name__ == "__main__":
    main()
