"""MCP calls through the gateway of `routebus up`, beside FastMCP's server for the same tool."""

import asyncio
import itertools
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2
import uvloop

from routebus.store.connection import connect
from scripts.speed import read_floor, tool
from scripts.speed.bus import ROUND_SECONDS, ROUNDS, beside
from tests.support.cli import up
from tests.support.nats import NatsServer
from tests.support.needs import free_port

CALLERS, TURNS, TURN = 16, 6, 100
HANDSHAKE, STATELESS = "2025-11-25", "2026-07-28"
_CONFIG = """
[tools.notes]
openapi = "notes.json"

[policy]
allow_mutations = true
"""
_numbers = itertools.count()


@dataclass(frozen=True)
class Side:
    """One kind of call on one MCP server. No two have the same arguments."""

    url: str
    token: str
    name: str
    arguments: Callable[[int], dict[str, Any]]
    version: str = HANDSHAKE

    async def call(self, http: httpx2.AsyncClient) -> float:
        params = {"name": self.name, "arguments": self.arguments(number := next(_numbers))}
        headers = {
            "Authorization": f"Bearer {self.token}",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": self.version,
        }
        if self.version == STATELESS:
            headers |= {"Mcp-Method": "tools/call", "Mcp-Name": self.name}
            envelope = {"protocolVersion": self.version, "clientCapabilities": {}}
            params["_meta"] = {f"io.modelcontextprotocol/{key}": value for key, value in envelope.items()}
        message = {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}
        started = time.perf_counter()
        response = await http.post(self.url, json=message, headers=headers)
        took = (time.perf_counter() - started) * 1000
        assert "Buy milk" in response.text and not response.json()["result"].get("isError"), response.text
        return took


@dataclass(frozen=True)
class Site:
    folder: Path
    bus: str
    tool: str
    gateway: str
    pid: int

    def side(self, route: str, arguments: Callable[[int], dict[str, Any]], version: str = HANDSHAKE) -> Side:
        token = (self.folder / ".routebus/tokens/agent").read_text()
        return Side(
            self.gateway, token, "call_tool", lambda n: {"route": route, "arguments": arguments(n)}, version
        )


@contextmanager
def site() -> Iterator[Site]:
    """The tool, and `routebus up` with its default settings in front of it."""
    with ExitStack() as stack:
        folder, port = Path(stack.enter_context(tempfile.TemporaryDirectory())), free_port()
        stack.enter_context(beside([sys.executable, "-m", tool.__name__, str(port)], "ready"))
        (folder / "notes.json").write_text(json.dumps(tool.document(url := f"http://127.0.0.1:{port}")))
        (folder / "routebus.toml").write_text(_CONFIG)
        gateway = free_port()
        running = stack.enter_context(up(folder, "--http-port", gateway, env={"XDG_STATE_HOME": str(folder)}))
        yield Site(folder, running.url, url, f"http://127.0.0.1:{gateway}/mcp", running.pid)


async def rate(side: Side, clients: list[httpx2.AsyncClient]) -> float:
    started = time.perf_counter()

    async def keep_calling(http: httpx2.AsyncClient) -> int:
        done = 0
        while time.perf_counter() - started < ROUND_SECONDS:
            await side.call(http)
            done += 1
        return done

    return sum(await asyncio.gather(*map(keep_calling, clients))) / (time.perf_counter() - started)


async def _measure(sides: dict[str, Side], loaded: list[str]) -> dict[str, float]:
    async with AsyncExitStack() as stack:
        clients = [
            await stack.enter_async_context(httpx2.AsyncClient(timeout=60, trust_env=False))
            for _ in range(CALLERS)
        ]
        times: dict[str, list[float]] = {name: [] for name in sides}
        rates: dict[str, list[float]] = {name: [] for name in loaded}
        for _, (name, side) in itertools.product(range(TURNS), sides.items()):
            times[name] += [await side.call(clients[0]) for _ in range(TURN)]
        for _, name in itertools.product(range(ROUNDS), loaded):
            rates[name].append(await rate(sides[name], clients))
    medians = {name: statistics.median(found[TURN:]) for name, found in times.items()}
    return medians | {f"{name}_rate": statistics.median(found) for name, found in rates.items()}


async def _synced_ms(url: str) -> float:
    """One acknowledged publish to a server that syncs each to disk."""
    nc = await connect(url)
    stream, times = nc.jetstream(), []
    await stream.add_stream(name="FLOOR", subjects=["floor"])
    for _ in range(TURNS * TURN):
        started = time.perf_counter()
        await stream.publish("floor", tool.NOTE)
        times.append((time.perf_counter() - started) * 1000)
    await nc.close()
    return statistics.median(times)


async def _stored(url: str) -> int:
    nc = await connect(url)
    streams = await nc.jetstream().streams_info()
    await nc.close()
    return sum(stream.state.last_seq for stream in streams)


async def _stores_for(side: Side, url: str, callers: int) -> float:
    """How many messages NATS stores, and so syncs, for each call."""

    async def call_in_turn() -> None:
        async with httpx2.AsyncClient(timeout=60, trust_env=False) as http:
            for _ in range(TURN // 4):
                await side.call(http)

    before = await _stored(url)
    await asyncio.gather(*(call_in_turn() for _ in range(callers)))
    await asyncio.sleep(0.5)  # a read's copy is stored behind its answer
    return (await _stored(url) - before) / (callers * (TURN // 4))


@contextmanager
def _floor(bus: str, tool_url: str) -> Iterator[Side]:
    command, port = [sys.executable, "-m", read_floor.__name__], free_port()
    with (
        beside([*command, "executor", bus, tool_url.rpartition(":")[2]], "ready"),
        beside([*command, "gateway", bus, str(port)], "running on"),
    ):
        yield Side(f"http://127.0.0.1:{port}/mcp", "none", "getNote", lambda n: {"id": n})


def through_the_gateway(peer: list[str] | None) -> dict[str, float]:
    """`peer` is the command that runs `peers.py`."""
    with site() as ours, ExitStack() as stack:
        plain = NatsServer(ours.folder / "floor", "jetstream { sync_interval: always }").start()
        stack.callback(plain.close)
        sides = {
            "floor": stack.enter_context(_floor(plain.url, ours.tool)),
            "read": ours.side("notes.getNote", lambda n: {"id": n}),
            "read_stateless": ours.side("notes.getNote", lambda n: {"id": n}, STATELESS),
            "write": ours.side("notes.addNote", lambda n: {"title": f"note {n}"}),
        }
        if peer:
            port = free_port()
            stack.enter_context(
                beside([*peer, "serve", str(ours.folder / "notes.json"), str(port)], "running on")
            )
            for name, version in (("peer", HANDSHAKE), ("peer_stateless", STATELESS)):
                sides[name] = Side(
                    f"http://127.0.0.1:{port}/mcp", "none", "getNote", lambda n: {"id": n}, version
                )
        found = uvloop.run(_measure(sides, [name for name in ("read", "write", "peer") if name in sides]))
        for name, callers in (("read", 1), ("write", 1), ("write", CALLERS)):
            found[f"{name}_stores_{callers}"] = uvloop.run(_stores_for(sides[name], ours.bus, callers))
        return found | {"sync": uvloop.run(_synced_ms(plain.url))}
