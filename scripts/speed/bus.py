"""Plans through `routebus up`, beside the floor on the same NATS server."""

import asyncio
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import uvloop
from nats.aio.client import Client

from routebus import JetStreamRegistry, ToolSpec
from routebus.store.connection import connect
from scripts.speed import floor
from scripts.speed.workload import TIMED, WARM_UP
from tests.support.cli import COMMAND, up
from tests.support.nats import NatsServer

PLAN = "routebus.plan.benchmark"
CONCURRENCY, ROUNDS, ROUND_SECONDS = 64, 5, 2.0
KILOBYTE = b"x" * 1024


@contextmanager
def _stack(tools: Sequence[ToolSpec]) -> Iterator[subprocess.Popen[str]]:
    with (
        tempfile.TemporaryDirectory() as scratch,
        up(Path(scratch), env={"XDG_STATE_HOME": scratch}) as stack,
    ):
        with JetStreamRegistry(stack.url) as registry:
            registry.update_many(tools)
        yield stack


@contextmanager
def beside(command: Sequence[str], ready: str) -> Iterator[None]:
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            while ready not in (said := Path(log.name).read_text()):
                assert process.poll() is None, said
                time.sleep(0.1)
            yield
        finally:
            process.terminate()


async def _ask(nc: Client, subject: str, payload: bytes) -> float:
    started = time.perf_counter()
    reply = await nc.request(subject, payload, timeout=60)
    assert not reply.data.startswith(b'{"error"'), reply.data
    return (time.perf_counter() - started) * 1000


async def _rate(nc: Client, subject: str, payloads: Iterator[bytes]) -> float:
    started = time.perf_counter()

    async def keep_asking() -> int:
        done = 0
        while time.perf_counter() - started < ROUND_SECONDS:
            await _ask(nc, subject, next(payloads))
            done += 1
        return done

    answered = await asyncio.gather(*(keep_asking() for _ in range(CONCURRENCY)))
    return sum(answered) / (time.perf_counter() - started)


async def _measure(url: str, floor_url: str, payloads: Sequence[bytes]) -> dict[str, float]:
    nc, plain = await connect(url), await connect(floor_url)
    plans, floors = [], []
    # In turns of a hundred, so that neither side is timed while the other's processes hold the caches.
    for at in range(0, WARM_UP + TIMED, 100):
        plans += [await _ask(nc, PLAN, payload) for payload in payloads[at : at + 100]]
        floors += [await _ask(plain, floor.FRONT, KILOBYTE) for _ in range(100)]
    ours, bare = itertools.cycle(payloads), itertools.repeat(KILOBYTE)
    rates = [(await _rate(nc, PLAN, ours), await _rate(plain, floor.FRONT, bare)) for _ in range(ROUNDS)]
    await nc.close()
    await plain.close()
    return {
        "plan": statistics.median(plans[WARM_UP:]),
        "floor": statistics.median(floors[WARM_UP:]),
        "rate": statistics.median(rate for rate, _ in rates),
        "floor_rate": statistics.median(rate for _, rate in rates),
    }


def _payloads(queries: Sequence[str]) -> list[bytes]:
    return [json.dumps({"query": query}).encode() for query in queries]


def over_the_bus(tools: Sequence[ToolSpec], queries: Sequence[str], planners: int) -> dict[str, float]:
    with _stack(tools) as stack, ExitStack() as others:
        # The stack's users may not use the floor's subjects, so it has a server that syncs as theirs does.
        scratch = Path(others.enter_context(tempfile.TemporaryDirectory()))
        plain = NatsServer(scratch, "jetstream { sync_interval: always }").start()
        others.callback(plain.close)
        for role in ("back", "front"):
            others.enter_context(beside([sys.executable, "-m", floor.__name__, role, plain.url], "ready"))
        for _ in range(planners - 1):
            command = [*COMMAND, "serve", "planner", "--server", stack.url]
            others.enter_context(beside(command, "service.ready"))
        return uvloop.run(_measure(stack.url, plain.url, _payloads(queries)))


def planner_resident(tools: Sequence[ToolSpec], queries: Sequence[str]) -> float:
    """MB that the planner service holds once it has planned every request."""

    async def plan_all(url: str) -> None:
        nc = await connect(url)
        for payload in _payloads(queries):
            await _ask(nc, PLAN, payload)
        await nc.close()

    with _stack(tools) as stack:
        uvloop.run(plan_all(stack.url))
        (planner,) = (child for child in psutil.Process(stack.pid).children() if "planner" in child.cmdline())
        return planner.memory_info().rss / 1e6
