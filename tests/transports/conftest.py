import asyncio
import time

import pytest
import uvloop

from routebus.catalog.reach import LOOPBACK
from routebus.config.tools import ToolConfig
from routebus.execution.declared import read_document
from routebus.transports.invoker import Invoker
from tests.support.http import HttpServer


def pytest_asyncio_loop_factories(item):
    """Services and commands run on uvloop, whose sockets and TLS are its own."""
    both = item.path.stem in {"test_wire", "test_tls"}
    return {"asyncio": asyncio.new_event_loop} | ({"uvloop": uvloop.new_event_loop} if both else {})


@pytest.fixture
def server():
    with HttpServer() as running:
        yield running


@pytest.fixture
def other():
    """A second origin."""
    with HttpServer() as running:
        yield running


@pytest.fixture
def secret(monkeypatch):
    """Put a value in the environment and give the reference to it."""
    names = (f"TRANSPORT_SECRET_{number}" for number in range(100))

    def keep(value):
        monkeypatch.setenv(name := next(names), value)
        return f"env:{name}"

    return keep


class Caller:
    def __init__(self, invoker):
        self.invoker = invoker

    async def __call__(self, route, arguments=None, *, read=None, seconds=60, caller="ada"):
        read = route.endpoint.method == "GET" if read is None else read
        deadline = time.time() + seconds
        return await self.invoker.invoke(
            route, arguments or {}, caller=caller, read_only=read, deadline=deadline
        )


@pytest.fixture
async def connect():
    """An invoker in which the tool `api` has these settings; with none, it is undeclared."""
    opened = []

    def make(*, hosts=LOOPBACK, functions=None, **settings):
        opened.append(
            Invoker(
                {"api": ToolConfig(**settings)} if settings else {}, list(hosts), read_document, functions
            )
        )
        return Caller(opened[-1])

    yield make
    for invoker in opened:
        await invoker.aclose()


@pytest.fixture
def call(connect):
    return connect()
