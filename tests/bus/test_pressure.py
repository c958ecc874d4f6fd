"""A store that is full or away, tools that hang, and answers that are large."""

import asyncio
import signal
import threading
from collections import Counter

import httpx2
import pytest

from routebus.base.errors import StoreFullError
from routebus.bus.requests import roll_call
from routebus.store import streams
from routebus_contracts import codec
from routebus_contracts.events import Finished, Refused
from routebus_contracts.executions import CallRequest, Execution, ExecutionRequest
from tests.support.bus import Bus, configured, eventually
from tests.support.http import Reply
from tests.support.nats import NatsServer

WRITES = "[policy]\nallow_mutations = true\n"
ORDER = ("shop.createOrder", {"item": "bell"})
GATEWAY = '[gateway]\nport = 0\ntokens = [{ caller = "al", secret = "env:TOKEN" }]\n'


@pytest.mark.parametrize(
    ("server", "settings"),
    [("", "[bus]\nmax_bytes = 4194304\n"), ("jetstream { max_file_store: 3MB }", "")],
    ids=["our limit", "the server's"],
)
async def test_a_full_store_refuses_at_once_says_so_and_recovers(
    tmp_path, shop, monkeypatch, server, settings
):
    monkeypatch.setenv("TOKEN", "0123456789abcdef")
    nats = NatsServer(tmp_path / "nats", server).start()
    try:
        async with Bus(nats.url, configured(tmp_path, WRITES + GATEWAY + settings)) as bus:
            await bus.register(await shop.tool())
            url, js = (
                (await bus.start("analyzer", "planner", "executor", "gateway")).details["url"],
                bus.nc.jetstream(),
            )

            async def fill(*sizes):
                for size in sizes:
                    try:
                        await streams.persistently(js.publish, "ballast", b"x" * size)
                    except StoreFullError:
                        continue

            async def level():
                found = await roll_call(bus.nc, 0.2)
                return next(status.details["store"] for status in found if status.service == "executor")

            async def until(wanted):
                async def reached():
                    return await level() == wanted

                await eventually(reached)

            await js.add_stream(name="BALLAST", subjects=["ballast"])
            await fill(*[850_000] * 4)
            if settings:
                await until("low")
            await fill(850_000, *(2**n for n in range(19, -1, -1)))
            await until("full")
            for request in (bus.client.call(*ORDER), bus.client.plan("list the bikes")):
                with pytest.raises(Exception, match="the store is full"):
                    await request
            async with httpx2.AsyncClient(trust_env=False) as http:
                assert (await http.get(f"{url}/readyz")).json()["missing"] == ["room in the store"]
            await js.delete_stream("BALLAST")
            await until("ok")
            assert (await bus.client.call(*ORDER)).results[0].status == "ok" and len(shop.orders) == 1
    finally:
        nats.close()


async def test_an_outcome_outlasts_a_pause_of_nats_that_is_longer_than_its_lease(
    bus, nats_server, shop, tmp_path, monkeypatch
):
    monkeypatch.setattr(streams, "PATIENCE", 0.5)
    monkeypatch.setattr("routebus.execution.executor._LEASE_GRACE", 0)
    text = f'{WRITES}[tools.shop]\nbase_url = "{shop.url}"\ntimeout = 2'
    await bus.start("executor", "executor", config=configured(tmp_path, text))
    shop.reply(Reply(201, json={"n": 1}, delay=(release := threading.Event())), path="/orders")
    calls = [asyncio.create_task(bus.client.call("shop.createOrder", {"item": str(n)})) for n in range(4)]
    await eventually(lambda: len(shop.orders) == 4)
    nats_server.process.send_signal(signal.SIGSTOP)
    release.set()
    await asyncio.sleep(4)
    nats_server.process.send_signal(signal.SIGCONT)
    executions = await asyncio.gather(*calls)
    assert [execution.results[0].data for execution in executions] == [{"n": 1}] * 4
    await bus.stop()
    for execution in executions:
        assert {e.status for e in await bus.events(execution.id) if isinstance(e, Finished)} == {"ok"}


async def test_hanging_tools_hold_up_no_other_and_their_callers_learn_what_was_sent(
    bus, shop, tmp_path, monkeypatch
):
    monkeypatch.setattr("routebus.bus.requests._RESEND_SECONDS", 0.3)
    await bus.register(await shop.tool("depot"), await shop.tool("quick"))
    await bus.start(
        "executor", config=configured(tmp_path, f"{WRITES}[executor]\nconcurrency = 4\nqueue = 24")
    )
    shop.reply(Reply(json={}, delay=(release := threading.Event())), path="/orders")
    hasty = bus.client.as_caller("hasty")
    hasty.timeout = 5
    orders = [(f"{tool}.createOrder", {"item": str(n)}) for tool in ("shop", "depot") for n in range(6)]
    calls = asyncio.gather(*(hasty.call(*order) for order in orders), return_exceptions=True)
    await eventually(lambda: len(shop.orders) == 4)
    assert (await bus.client.call("quick.listBikes")).results[0].status == "ok" and not calls.done()
    fates = Counter(getattr(ended, "code", None) or ended.results[0].status for ended in await calls)
    release.set()
    assert (fates, len(shop.orders)) == ({"not_sent": 8, "in_progress": 4}, 4)
    assert not [entry async for entry in bus.audit.entries() if isinstance(entry.event, Refused)]


async def test_a_response_above_the_payload_limit_comes_in_parts(bus, shop, tmp_path):
    await bus.start("executor", config=configured(tmp_path, WRITES))
    large = {"id": 7, "name": "é" * 1_500_000}
    shop.reply(Reply(json=large), path="/bikes/7").reply(Reply(json=large), path="/orders")
    executions = await asyncio.gather(
        *(bus.client.call("shop.getBike", {"id": 7}) for _ in range(3)), bus.client.call(*ORDER)
    )
    assert all((e.results[0].data, e.results[0].error) == (large, None) for e in executions)
    plain = codec.encode(ExecutionRequest(calls=[CallRequest(route="shop.getBike", arguments={"id": 7})]))
    reply = await bus.nc.request("routebus.exec.anonymous", plain, 30)
    (result,) = codec.decode(reply.data, Execution).results
    assert (result.status, result.error.code) == ("failed", "too_large")


async def test_a_job_that_is_delivered_again_while_it_runs_is_not_run_again(bus, shop, monkeypatch):
    monkeypatch.setattr("routebus.bus.work._ACK_WAIT", 0.2)
    monkeypatch.setattr("nats.aio.msg.Msg.in_progress", lambda _: asyncio.sleep(0))
    await bus.start("executor")
    shop.reply(Reply(json=[], delay=1), path="/bikes")
    assert (await bus.client.call("shop.listBikes")).results[0].status == "ok" and len(shop.requests) == 1
