"""The executor service: it accepts calls onto the work queue, and runs calls from it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial

import nats.errors
from nats.aio.msg import Msg

from routebus.bus.serving import Responder
from routebus.bus.work import QueueRunner, QueueWorker, ensure_queue
from routebus.execution.declared import read_document
from routebus.execution.executor import Executor
from routebus.execution.ledger import Ledger
from routebus.execution.notifier import SOURCES, Notifier
from routebus.execution.searches import Searches
from routebus.handlers.execution import Executing
from routebus.journal.open import open_stream_log
from routebus.journal.recorder import Recorder
from routebus.policy.limits import Limiter
from routebus.policy.reload import LivePolicy
from routebus.registry.follow import Follower
from routebus.registry.jetstream import connected_log
from routebus.registry.log import CommitLog
from routebus.registry.watch import AUTHOR, ChangeWatcher
from routebus.store.kv import KVStore
from routebus.store.room import Room
from routebus.store.shelf import KVShelf
from routebus.store.slots import KVSlots
from routebus.transports.invoker import Invoker
from routebus_contracts import codec, subjects
from routebus_contracts.discovery import Searched
from routebus_services.background import repeating, watching
from routebus_services.instance import Service

_SWEEP_SECONDS = 15
_NOTICE_PAUSE_SECONDS = 0.25


@asynccontextmanager
async def running(service: Service) -> AsyncIterator[None]:
    nc, config = service.nc, service.config
    async with AsyncExitStack() as stack:
        executor = await _executor(service, stack)
        await ensure_queue(nc, config)
        room = Room(nc, config.bus, executor.ledger.shelf)
        await stack.enter_async_context(watching(service.details, room))
        runner, worker = (
            QueueRunner(nc, executor.ledger, config.executor.queue, room),
            QueueWorker(nc, executor),
        )
        await runner.listen()
        executing = Executing(executor, runner)
        await _hear_searches(service, executing.searches)
        await stack.enter_async_context(repeating(executor.recorder.follow_policy, 1))
        notifiers = await _notifiers(service, executor, stack)

        # Leaving runs these backwards: accept no more and answer those waiting, then stop pulling.
        working = asyncio.create_task(worker.run())
        stack.push_async_callback(asyncio.wait, [working])
        stack.callback(worker.stop)
        await stack.enter_async_context(repeating(executing.resume_decided, _SWEEP_SECONDS))
        responder = Responder(nc, "executor", config.executor.queue, executor.recorder.refusal)
        stack.push_async_callback(executing.passing.drain)
        stack.push_async_callback(responder.drain)
        await responder.serve(executing.handlers)
        await stack.enter_async_context(_announcing(service, executor, notifiers))
        yield


async def _executor(service: Service, stack: AsyncExitStack) -> Executor:
    nc, config, replicas = service.nc, service.config, service.config.bus.replicas
    audit = await open_stream_log(nc, config.audit, "executor", replicas)
    stack.push_async_callback(audit.aclose)
    registering = config.model_copy(update={"server": config.executor.registry_login or config.server})
    watcher = ChangeWatcher(config, partial(connected_log, registering, AUTHOR))
    invoker = Invoker(
        config.tools, config.allowed_hosts, read_document, reserved=config.reserved, on_change=watcher.notice
    )
    stack.push_async_callback(invoker.aclose)
    stack.push_async_callback(watcher.aclose)
    policy, keep = LivePolicy(config), config.executor.retention_days * 86_400
    return Executor(
        config,
        policy,
        Follower(CommitLog(await KVStore.open(nc, subjects.REGISTRY_BUCKET, replicas))),
        Ledger(
            await KVStore.open(nc, subjects.LEDGER_BUCKET, replicas, keep), await KVShelf.open(nc, replicas)
        ),
        Limiter(await KVSlots.open(nc, replicas)),
        invoker,
        Recorder(audit, policy),
        persistent=True,
    )


async def _hear_searches(service: Service, searches: Searches) -> None:
    async def hear(message: Msg) -> None:
        with suppress(codec.CodecError):
            await searches.note(codec.decode(message.data, Searched))

    await service.nc.subscribe(subjects.SEARCHED, cb=hear)


async def _notifiers(service: Service, executor: Executor, stack: AsyncExitStack) -> list[Notifier]:
    config, notifiers = service.config, []
    for hook in config.notify:
        slots = await KVSlots.open(service.nc, config.bus.replicas)
        notifier = Notifier(hook, config.gateway.console_url, executor.ledger, slots, executor.policy)
        await notifier.enrol()
        executor.ledger.watch(SOURCES, notifier.wake)
        await stack.enter_async_context(repeating(notifier.turn, _NOTICE_PAUSE_SECONDS))
        notifiers.append(notifier)
    return notifiers


@asynccontextmanager
async def _announcing(service: Service, executor: Executor, notifiers: list[Notifier]) -> AsyncIterator[None]:
    """Tell the planners what this executor can reach, and at the end that it is leaving."""

    async def announce() -> None:
        service.details.update(policy=executor.policy.current.version, policy_error=executor.policy.error)
        service.details["notify_error"] = next((n.error for n in notifiers if n.error), None)
        with suppress(nats.errors.Error):
            await service.nc.publish(subjects.STATUS, codec.encode(service.status()))

    service.reach = executor.invoker.reach
    try:
        async with repeating(announce, 0.5):
            yield
    finally:
        service.reach = None
        await announce()
