import pytest
import pytest_asyncio

from tests.console.desk import running_desk
from tests.support.browser import chromium, watched_page


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def browser():
    async with chromium() as browser:
        yield browser


@pytest_asyncio.fixture(loop_scope="session")
async def page(browser):
    async with watched_page(browser) as page:
        yield page


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def _desk(tmp_path_factory):
    async with running_desk(tmp_path_factory.mktemp("desk")) as desk:
        yield desk


@pytest.fixture
def desk(_desk):
    _desk.reset()
    return _desk
