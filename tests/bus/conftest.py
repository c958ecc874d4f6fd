import pytest

from tests.support.bus import Bus


@pytest.fixture
async def bus(nats_server, shop):
    """The shop is registered; no service runs yet."""
    async with Bus(nats_server.url) as bus:
        await bus.register(await shop.tool())
        yield bus
