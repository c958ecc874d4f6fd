import asyncio
from contextlib import suppress

import pytest
import uvloop

from routebus.store.connection import connect, disconnect
from tests.support.nats import NatsServer


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
@pytest.mark.parametrize("draining", [False, True])
def test_a_connection_closes_at_any_step_of_losing_its_server(tmp_path, run, draining):
    async def closed_after(turns):
        server = NatsServer(tmp_path / str(turns)).start()
        try:
            nc = await connect(server.url)
            subscription = await nc.subscribe("requests")
            await nc.flush()
        finally:
            server.close()
        await nc.publish("unsent")
        for _ in range(turns):
            await asyncio.sleep(0)
        if draining:
            with suppress(TimeoutError):
                await asyncio.wait_for(subscription.drain(), 0.05)
        await disconnect(nc)
        return nc.is_closed

    assert [run(closed_after(turns)) for turns in range(7)] == [True] * 7
