"""What every service process shares: a FastStream application, presence, and a drain on SIGTERM.

FastStream owns the connection, the life cycle and the roll call. Requests are served by nats-py on the same
connection: FastStream's subscribers drop queued requests when they stop, and cost five times the CPU.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from importlib import import_module

import nats.errors
import structlog

from routebus.base.errors import UnavailableError
from routebus.base.logs import log
from routebus.bus.serving import may_reply
from routebus.config.load import Config
from routebus.store import connection
from routebus_contracts import codec, subjects
from routebus_services.instance import Service
from routebus_services.monitoring.setup import monitored


def running(service: Service) -> AbstractAsyncContextManager[None]:
    """Enter to start the service and leave to drain it."""
    module = import_module(f"routebus_services.{service.name.replace('-', '_')}.service")
    return module.running(service)  # type: ignore[no-any-return]


async def serve(name: str, config: Config, backend: str | None = None) -> None:
    """Run one service until SIGTERM or Ctrl-C. It waits for NATS at the start and reconnects for ever."""
    from faststream import FastStream
    from faststream.nats import NatsBroker, NatsMessage
    from faststream.security import BaseSecurity

    structlog.contextvars.bind_contextvars(service=name)
    tls = connection.tls_context(config.server)
    broker = NatsBroker(
        connection.servers(config.server),
        name=f"routebus-{name}",
        security=BaseSecurity(ssl_context=tls) if tls else None,
        error_cb=_error_logger(config.server),
        logger=None,
        **connection.options(config.server),
    )
    app, stack = FastStream(broker, logger=None), AsyncExitStack()
    started: list[Service] = []

    @broker.subscriber(subjects.PING, no_reply=True)
    async def answer_roll_call(message: NatsMessage) -> None:
        if started and may_reply(inbox := message.raw_message.reply):
            await started[0].nc.publish(inbox, codec.encode(started[0].status()))

    @app.after_startup
    async def start() -> None:
        service = Service(name, await broker.connect(), config, backend)
        connection.require_current(connection.server_version(service.nc), connection.shown(config.server))
        if monitoring:
            service.details["monitoring"] = monitoring
        while not started:
            try:
                await stack.enter_async_context(running(service))
                started.append(service)
            except UnavailableError as error:  # a cluster that has yet to elect its leaders
                log.warning("service.waiting", error=str(error))
                await asyncio.sleep(1)
        log.info("service.ready", id=service.id)

    @app.on_shutdown
    async def drain() -> None:
        leaving = started.pop() if started else None
        await stack.aclose()
        if leaving:
            # FastStream would drain it, and wait half a minute on any pull inbox with unread mail.
            with suppress(nats.errors.Error, TimeoutError):
                await leaving.nc.flush(2)
            await connection.disconnect(leaving.nc)
        log.info("service.drained")

    def ready() -> Service | None:
        return started[0] if started and started[0].nc.is_connected else None

    try:
        async with monitored(name, config.monitoring, ready) as monitoring:
            await app.run()
    except* nats.errors.Error:  # FastStream stops its subscriber on a connection that is already closed
        log.debug("bus.closed")


def _error_logger(url: str) -> Callable[[Exception], Awaitable[None]]:
    """Reconnecting fails four times a second; say so once in a while."""
    said: dict[str, float] = {}

    async def log_error(error: Exception) -> None:
        now, kind = asyncio.get_running_loop().time(), type(error).__name__
        if now - said.get(kind, -60) >= 10:
            said[kind] = now
            log.warning("bus.error", server=connection.shown(url), error=str(error) or kind)

    return log_error
