from contextlib import AsyncExitStack

import pytest

from tests.bus.access.secured import Secured


@pytest.fixture
async def stack():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
async def secured(stack, tmp_path):
    bus = Secured(stack, tmp_path)
    await bus.start()
    return bus
