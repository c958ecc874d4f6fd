"""The planner service."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from nats.aio.msg import Msg

from routebus.base.errors import ConfigError
from routebus.bus.decisions import RemoteBackend
from routebus.bus.serving import Responder
from routebus.handlers.planner import Planner, encoder_for
from routebus.handlers.planning import Planning
from routebus.handlers.protocol import Handler
from routebus.journal.open import open_stream_log
from routebus.journal.recorder import Recorder
from routebus.planning.drivers import Deciding
from routebus.planning.preparing import prepare
from routebus.policy.reload import LivePolicy
from routebus.ranking.index import Index
from routebus.registry.follow import Follower, IndexFollower
from routebus.registry.log import CommitLog
from routebus.store.kv import KVStore
from routebus.store.room import Room
from routebus_contracts.plans import ExecutionPlan, PlanRequest
from routebus_contracts.subjects import REGISTRY_BUCKET
from routebus_services.background import repeating, watching
from routebus_services.instance import Service
from routebus_services.planner.remote import Executors, remote_analyzer, within_deadline

CAPACITY = 512
_KEYWORD_TIMEOUT = 10.0


@asynccontextmanager
async def running(service: Service) -> AsyncIterator[None]:
    nc, config, decision = service.nc, service.config, service.config.decision
    if decision.enabled and not decision.backend:
        raise ConfigError("decision.enabled needs decision.backend")
    async with AsyncExitStack() as stack:
        audit = await open_stream_log(nc, config.audit, "planner", config.bus.replicas)
        stack.push_async_callback(audit.aclose)
        policy = LivePolicy(config)
        recorder = Recorder(audit, policy)
        await stack.enter_async_context(repeating(recorder.follow_policy, 1))
        indexes = await _follow_registry(service, policy, stack)
        executors = Executors(nc)
        await executors.listen()

        def remote(name: str) -> Deciding:
            backend = RemoteBackend(nc, name, decision.timeout)
            stack.push_async_callback(backend.aclose)
            return within_deadline(backend)

        timeout = _KEYWORD_TIMEOUT if config.analyzer.kind == "keyword" else config.analyzer.timeout + 1
        encoder = await asyncio.to_thread(encoder_for, config.planner)
        planner = Planner(
            config.planning,
            encoder,
            analyze=remote_analyzer(nc, timeout),
            decide=remote(decision.backend) if decision.enabled and decision.backend else None,
        )
        if encoder:
            await _keep_embedded(service, planner, indexes, stack)
        await _keep_prepared(indexes, stack)
        shadows = {name: remote(name) for name in decision.shadow}
        planning = Planning(
            planner,
            policy,
            recorder,
            index=indexes.recent,
            reach=executors.reach,
            searched=executors.tell,
            shadows=shadows,
        )
        stack.push_async_callback(planning.drain)
        responder = Responder(nc, "planner", CAPACITY, recorder.refusal)
        stack.push_async_callback(responder.drain)
        await stack.enter_async_context(watching(service.details, room := Room(nc, config.bus)))

        async def plan(caller: str, request: PlanRequest) -> ExecutionPlan:
            room.require()
            return await planning.plan(caller, request)

        await responder.serve({**planning.handlers, "plan": Handler(PlanRequest, plan)})
        yield


async def _follow_registry(service: Service, policy: LivePolicy, stack: AsyncExitStack) -> IndexFollower:
    def report(index: Index) -> None:
        routes = sum(len(entry.routes) for entry in index.snapshot.entries.values())
        service.details.update(registry_version=index.snapshot.version, routes=routes)

    async def hint(message: Msg) -> None:
        if (version := message.subject.rpartition(".")[2]).isdecimal():
            indexes.expect(int(version))

    config = service.config
    service.details.update(config.planner.model_dump())
    log = CommitLog(await KVStore.open(service.nc, REGISTRY_BUCKET, config.bus.replicas))
    indexes = IndexFollower(Follower(log), lambda: policy.routes, report)
    # A commit passes by here before its writer is answered, so the writer's next plan sees it. A KV watcher
    # would lag twenty seconds after a restart; the poll covers a hint that is missed.
    await service.nc.subscribe(f"$KV.{REGISTRY_BUCKET}.v.*", cb=hint)
    await indexes.current()
    await stack.enter_async_context(repeating(indexes.current, 1))
    return indexes


async def _keep_prepared(indexes: IndexFollower, stack: AsyncExitStack) -> None:
    prepared = None

    async def catch_up() -> None:
        nonlocal prepared
        if (index := await indexes.recent()) is not prepared:
            for _ in prepare(index):
                await asyncio.sleep(0.001)  # requests come first
            prepared = index

    await stack.enter_async_context(repeating(catch_up, 0.5))


async def _keep_embedded(
    service: Service, planner: Planner, indexes: IndexFollower, stack: AsyncExitStack
) -> None:
    """In the background, so that a large import holds up no plan."""

    async def catch_up() -> None:
        await planner.aembed(index := await indexes.recent())
        service.details["embedded_version"] = index.snapshot.version

    await catch_up()
    await stack.enter_async_context(repeating(catch_up, 0.1))
