import json
from contextlib import AsyncExitStack

import pytest

from routebus import ExecutionPolicy, InMemoryRegistry, LocalClient, load_tools
from routebus.config.load import Config
from tests.support.http import HttpServer


@pytest.fixture
def server():
    with HttpServer() as running:
        yield running


@pytest.fixture
def save(tmp_path):
    """Write text, bytes or a JSON value to a file, and give its path."""

    def write(content, name="api.json"):
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return write


@pytest.fixture
def load(save):
    async def run(content, file="api.json", **options):
        return await load_tools(save(content, file), **options)

    return run


@pytest.fixture
def tool(load):
    """The one tool of a source that imports whole."""

    async def run(content, file="api.json", **options):
        imported = await load(content, file, **options)
        assert imported.skipped == []
        (only,) = imported.tools
        return only

    return run


@pytest.fixture
async def client_for():
    """The whole pipeline over some tools, with every kind of call allowed."""
    policy = ExecutionPolicy(allow_mutations=True, allow_destructive=True, allow_unclassified_remote=True)
    async with AsyncExitStack() as stack:

        async def connect(tools, **declared):
            registry = InMemoryRegistry()
            registry.update_many(tools)
            client = LocalClient(registry, Config(tools=declared), policy=policy)
            return await stack.enter_async_context(client)

        yield connect
