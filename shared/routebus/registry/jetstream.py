"""The registry in a JetStream KV bucket."""

import os
from collections.abc import AsyncIterator, Coroutine
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from typing import Any, TypeVar, cast

from anyio.from_thread import start_blocking_portal
from nats.aio.client import Client

from routebus.config.load import Config
from routebus.journal.open import open_stream_log
from routebus.registry.local import Registry
from routebus.registry.log import Commit, CommitLog
from routebus.store.connection import DEFAULT_SERVER, connect, user_of
from routebus.store.kv import KVStore
from routebus_contracts.subjects import OWNER, REGISTRY_BUCKET

T = TypeVar("T")


@asynccontextmanager
async def open_log(nc: Client, config: Config, author: str | None = None) -> AsyncIterator[CommitLog]:
    """The commit log on this server. Each commit made through it is also an audit event."""
    store = await KVStore.open(nc, REGISTRY_BUCKET, config.bus.replicas)
    async with AsyncExitStack() as stack:
        audit = None

        async def record(commit: Commit) -> None:
            nonlocal audit
            if audit is None:  # a reader needs neither a signing key nor the right to write events
                audit = await open_stream_log(nc, config.audit, "registry", config.bus.replicas)
                stack.push_async_callback(audit.aclose)
            await audit.record(commit.event())

        user = user_of(config.server)
        yield CommitLog(store, (author or user) if user in (None, OWNER) else user, record)


@asynccontextmanager
async def connected_log(config: Config, author: str | None = None) -> AsyncIterator[CommitLog]:
    """`open_log`, on a connection of its own."""
    nc = await connect(config.server)
    try:
        async with open_log(nc, config, author) as log:
            yield log
    finally:
        await nc.close()


class JetStreamRegistry(Registry):
    """The catalog that the services read. Its methods block; the connection has a thread of its own."""

    def __init__(self, server: str | None = None) -> None:
        url = server or os.environ.get("ROUTEBUS_SERVER") or DEFAULT_SERVER
        with ExitStack() as stack:
            self._portal = stack.enter_context(start_blocking_portal())
            super().__init__(
                stack.enter_context(
                    self._portal.wrap_async_context_manager(connected_log(Config(server=url)))
                )
            )
            self._open = stack.pop_all()

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        return cast(T, self._portal.call(lambda: work))

    def close(self) -> None:
        self._open.close()
