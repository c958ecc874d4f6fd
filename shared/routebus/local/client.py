"""The client with no server: the services' own handlers, called in this process."""

import asyncio
import dataclasses
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, AsyncExitStack, nullcontext
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

from routebus.base.errors import ConfigError, InputError, RoutebusError
from routebus.client import Client
from routebus.config.load import Config, load_config
from routebus.config.policy import PolicyConfig
from routebus.config.rules import ExecutionPolicy
from routebus.execution.attempt import NotYet
from routebus.execution.declared import read_document
from routebus.execution.executor import Approver, Executor
from routebus.execution.ledger import Job, Ledger
from routebus.handlers.execution import Executing
from routebus.handlers.planner import Planner, encoder_for
from routebus.handlers.planning import Planning
from routebus.handlers.protocol import Handlers
from routebus.journal.open import open_sqlite_log
from routebus.journal.recorder import Recorder
from routebus.models.analyzer.build import build_analyzer
from routebus.policy.limits import Limiter
from routebus.policy.reload import LivePolicy
from routebus.ranking.index import Index
from routebus.registry.follow import Follower, IndexFollower
from routebus.registry.local import InMemoryRegistry, SQLiteRegistry
from routebus.registry.log import Commit, CommitLog
from routebus.registry.sync import Synced, sync_tools
from routebus.registry.watch import AUTHOR, ChangeWatcher, log_synced
from routebus.store.shelf import SQLiteShelf
from routebus.store.slots import SQLiteSlots
from routebus.store.sqlite import Database, SQLiteStore
from routebus.transports.invoker import Invoker
from routebus_contracts.base import Message
from routebus_contracts.discovery import Reach
from routebus_contracts.executions import Delivery
from routebus_contracts.subjects import Operation

if TYPE_CHECKING:
    from routebus.models.backends.protocol import DecisionBackend

M = TypeVar("M", bound=Message)
Functions = Mapping[str, Sequence[Callable[..., Any]]]


class LocalClient(Client):
    """`Client`'s methods on a local registry. With a SQLite one, claims, approvals and events go in its file.

    `config` is a `routebus.toml`, whose policy `policy` replaces. Given its path, the client syncs the tools
    that it declares on opening, and `synced` says how that went. `functions` holds, by tool, the Python
    functions that may be called. `approve(tool, endpoint, call)` decides in place of parking the call.
    """

    def __init__(
        self,
        registry: InMemoryRegistry | SQLiteRegistry,
        config: str | Path | Config | None = None,
        *,
        policy: ExecutionPolicy | None = None,
        functions: Functions | None = None,
        approve: Approver | None = None,
        caller: str | None = None,
        timeout: float = 60,
    ) -> None:
        if not isinstance(registry, InMemoryRegistry | SQLiteRegistry):
            raise InputError("LocalClient takes an InMemoryRegistry or a SQLiteRegistry")
        settings = config if isinstance(config, Config) else load_config(config)
        if policy:
            switches = {
                field.name: getattr(policy, field.name) for field in dataclasses.fields(ExecutionPolicy)
            }
            settings.policy = PolicyConfig(**switches, limits=settings.policy.limits)
        self.synced: list[Synced] = []
        self._to_sync = None if isinstance(config, Config) else settings
        self._local = _InProcess(registry, settings, functions, approve)
        self._bind(self._local, caller, timeout)

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as opening:
            await super().__aenter__()
            opening.push_async_exit(self.__aexit__)
            if self._to_sync and self._to_sync.tools:
                self.synced = await sync_tools(self.audited_log(), self._to_sync)
                log_synced(self.synced)
            opening.pop_all()
        return self

    def audited_log(self, author: str | None = None) -> CommitLog:
        """The registry's commit log. Each commit made through it is also an audit event."""
        return self._local.audited_log(author)


class _InProcess:
    def __init__(
        self,
        registry: InMemoryRegistry | SQLiteRegistry,
        config: Config,
        functions: Functions | None,
        approve: Approver | None,
    ) -> None:
        self._registry = registry
        self._config = config
        self._functions = functions
        self._approve = approve
        self._stack: AsyncExitStack | None = None

    def audited_log(self, author: str | None) -> CommitLog:
        async def record(commit: Commit) -> None:
            await self.recorder.record(commit.event())

        return CommitLog(self._registry.log.store, author, record)

    async def open(self) -> None:
        config, log = self._config, self._registry.log
        path = self._registry.path if isinstance(self._registry, SQLiteRegistry) else None
        self._stack = stack = AsyncExitStack()
        database = Database(path or ":memory:")
        stack.callback(database.close)
        audit = open_sqlite_log(Path(path), config.audit, "local") if path else None
        policy = LivePolicy(config)
        self.recorder = Recorder(audit, policy)
        if audit:
            stack.push_async_callback(audit.aclose)
        watcher = ChangeWatcher(config, lambda: nullcontext(self.audited_log(AUTHOR)))
        invoker = Invoker(
            config.tools,
            config.allowed_hosts,
            read_document,
            self._functions,
            config.reserved,
            watcher.notice,
        )
        stack.push_async_callback(invoker.aclose)
        stack.push_async_callback(watcher.aclose)
        self._claims = ledger = SQLiteStore(database, "ledger")
        if "retention_days" in config.executor.model_fields_set:
            ledger.retain(config.executor.retention_days * 86_400)
        ledger.prune()
        self._retained = ledger.retention() is not None
        self._executor = Executor(
            config,
            policy,
            Follower(log),
            Ledger(ledger, SQLiteShelf(database)),
            Limiter(SQLiteSlots(database)),
            invoker,
            self.recorder,
            approver=self._approve,
        )
        executing = Executing(self._executor, self)
        stack.push_async_callback(executing.passing.drain)
        self._executing, self._searches = executing.handlers, executing.searches
        self._running: set[asyncio.Task[None]] = set()

    async def close(self) -> None:
        if self._stack:
            await asyncio.gather(*self._running, return_exceptions=True)
            await self._stack.aclose()
        self._stack = None
        self.__dict__.pop("_planning", None)

    async def ask(
        self, operation: Operation, caller: str, request: Message, reply: type[M], deadline: float
    ) -> M:
        if self._stack is None:
            raise InputError("the client is not open; use it as `async with LocalClient(...) as client`")
        handler = self._executing.get(operation) or self._planning[operation]
        try:
            return cast(M, await handler.serve(caller, request))
        except RoutebusError as error:
            await self.recorder.refusal(operation, caller, error)
            raise

    @cached_property
    def _planning(self) -> Handlers:
        """Built on first use, so that a call by name loads no model."""
        config, executor = self._config, self._executor
        encoder = encoder_for(config.planner)
        analyzer, backend = build_analyzer(config.analyzer, encoder), _backend(config)
        for model in (analyzer, backend):
            if self._stack and (close := getattr(model, "aclose", None)):
                self._stack.push_async_callback(close)
        planner = Planner(
            config.planning,
            encoder,
            analyze=analyzer.analyze_shortlist if analyzer else None,
            decide=None if backend is None else lambda asked, _: backend.decide(asked),
        )
        indexes = IndexFollower(executor.follower, lambda: config.routes)

        async def index() -> Index:
            await planner.aembed(current := await indexes.current())
            return current

        async def reach() -> Reach:
            return executor.invoker.reach()

        return Planning(
            planner,
            executor.policy,
            self.recorder,
            index=index,
            reach=reach,
            searched=self._searches.note,
            snapshot=executor.follower.current,
        ).handlers

    def waiting_for(self, job: Job) -> AbstractContextManager[None]:
        return nullcontext()

    def require_room(self) -> None:
        """SQLite refuses at once by itself."""

    def admit(self, job: Job) -> None:
        """A file that has no retention yet takes that of the first configuration to make a call."""
        if not self._retained:
            self._claims.retain(self._config.executor.retention_days * 86_400)
            self._retained = True

    async def start(self, job: Job, deadline: float) -> None:
        while True:
            try:
                return await self._executor.run(job, deadline)
            except NotYet as wait:
                await asyncio.sleep(wait.seconds)

    async def finish(self, job: Job, deadline: float | None, until: float) -> Delivery | None:
        if deadline is not None:
            # A caller that is cancelled must not abandon a write halfway.
            task = asyncio.create_task(self.start(job, deadline))
            self._running.add(task)
            task.add_done_callback(self._running.discard)
            await asyncio.shield(task)
        while not (state := await self._executor.ledger.state(job)) and time.time() < until:
            await asyncio.sleep(0.1)
        return state


def _backend(config: Config) -> "DecisionBackend | None":
    decision = config.decision
    if not decision.enabled:
        return None
    if decision.backend not in decision.backends:
        raise ConfigError("decision.backend must name a [decision.backends.NAME] section")
    from routebus.models.backends.build import build_backend

    return build_backend(decision.backends[decision.backend])
