"""Starting, watching and stopping the stack."""

import asyncio
import json
import os
import re
import signal
import sys
from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from nats.aio.client import Client

from routebus.base.errors import ConfigError, RoutebusError, UnavailableError
from routebus.bus.access.folder import AccessFolder
from routebus.bus.requests import roll_call
from routebus.config.gateway import DEFAULT_PORT
from routebus.config.load import Config
from routebus.registry.jetstream import open_log
from routebus.registry.sync import Synced, sync_tools
from routebus.store.connection import connect, disconnect
from routebus.store.logins import announced
from routebus.store.room import disk_room
from routebus_contracts.subjects import OWNER
from routebus_services.stack.data_folder import DataFolder
from routebus_services.stack.processes import Supervised, free_port, nats_server

_DRAIN_SECONDS = 35.0
_BAD_INPUT = 2
_OUT_OF_SPACE = re.compile("no space left|disk quota exceeded|out of .*resources", re.IGNORECASE)


@dataclass
class Stack:
    """`async with Stack(...).running()`. `notify` gets what an operator should see.

    Without `access`, it makes identities of its own in `data`.
    """

    config: Config
    data: Path
    port: int
    notify: Callable[[str], None]
    workers: int = 1
    access: AccessFolder | None = None
    url: str = field(default="", init=False)
    console: str = field(default="", init=False)
    sign_in: str = field(default="", init=False)
    monitoring: list[tuple[str, str]] = field(default_factory=list, init=False)
    hurry: asyncio.Event = field(default_factory=asyncio.Event)
    synced: list[Synced] = field(default_factory=list)
    children: list[Supervised] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._folder = DataFolder(self.data.absolute())
        self._out_of_space = False

    def _server(self, user: str) -> str:
        return self._users.login(user, f"127.0.0.1:{self.port}")

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        nats = nats_server()
        async with AsyncExitStack() as stack:
            self._claim(stack)
            wanted = self._services()
            server = self._start_nats(nats)
            self.config.server = self._server("registry")
            stack.push_async_callback(server.stop, 10, asyncio.Event())
            nc = await self._connect()
            stack.push_async_callback(disconnect, nc)
            if not self.access:
                self._announce(stack)
            services: list[Supervised] = []
            stack.push_async_callback(self._stop_services, services)
            for number, (name, arguments) in enumerate(wanted.items()):
                command = [sys.executable, "-P", "-m", "routebus_services", "serve", *arguments]
                env = self._environment(arguments[0]) | self._monitoring_port(number)
                services.append(self._start(name, command, env))
            async with open_log(nc, self.config) as log:
                self.synced = await sync_tools(log, self.config)
                self._require_documents((await log.head()).manifest)
            await self._await_services(nc, Counter(arguments[0] for arguments in wanted.values()))
            if not self.access:
                self.sign_in = self._folder.sign_in_link(self.console)
            for child in self.children:
                watching = asyncio.create_task(child.keep_running(self._report_exit))
                stack.callback(watching.cancel)
            stack.callback(asyncio.create_task(self._revive(server)).cancel)
            yield

    def _claim(self, stack: AsyncExitStack) -> None:
        if not (port := free_port(self.port)):
            raise UnavailableError(
                f"port {self.port} is in use; stop what has it, or choose another with --port"
            )
        self.port = port
        stack.enter_context(self._folder.claimed())
        if self.access:
            self.access.refresh()
        self._users = self.access or self._folder.identities(port)
        if not self.access:
            self._folder.extend(self.config)

    def _announce(self, stack: AsyncExitStack) -> None:
        try:
            stack.enter_context(announced(self.port, self._users.user_file(OWNER).parent))
        except OSError as error:
            self.notify(
                f"cannot write {error.filename} ({error.strerror}), so commands will not find their login; "
                f"set ROUTEBUS_SERVER={self._users.login(OWNER)}"
            )

    def _start_nats(self, program: str) -> Supervised:
        roster, address = self._users.read(), f"127.0.0.1:{self.port}"
        if not {address, f"localhost:{self.port}"} & set(roster.addresses):
            self.notify(
                f"users' files name {roster.addresses[0]}; connect here with file:FILE?address={address}"
            )
        self.url = f"{'tls' if roster.tls else 'nats'}://{address}"
        where = ["-a", "127.0.0.1", "-p", str(self.port), "-js", "-sd", str(self._folder.store)]
        command = [str(Path(program).absolute()), *where, "-c", str(self._folder.server_config(self._users))]
        return self._start("nats", command, {}, self._users.server)

    def _services(self) -> dict[str, list[str]]:
        """The arguments of `routebus serve` for each process."""
        wanted = {name: [name] for name in ("analyzer", "planner", "executor")}
        gateway = self.config.gateway
        if not (gateway.tokens or gateway.oidc):
            self.notify("no console or HTTP API: with --access, the gateway needs [[gateway.tokens]]")
        else:
            if self.config.notify and not gateway.port:  # the executor's notices link to it
                gateway.port = free_port(DEFAULT_PORT if gateway.port is None else 0) or free_port(0)
            wanted["gateway"] = ["gateway", *([] if gateway.port is None else ["--port", str(gateway.port)])]
        decision = self.config.decision
        if decision.enabled and decision.backend:
            for backend in dict.fromkeys([decision.backend, *decision.shadow]):
                # A backend with no section here has its workers elsewhere.
                if backend not in decision.backends:
                    continue
                count = self.workers if backend == decision.backend else 1
                for number in range(1, count + 1):
                    wanted[f"worker-{backend}-{number}"] = ["decision-worker", "--backend", backend]
        return wanted

    def _environment(self, service: str) -> dict[str, str]:
        planner = self.config.planner
        tokens = [token.model_dump(mode="json") for token in self.config.gateway.tokens]
        return {
            "ROUTEBUS_SERVER": self._server(service),
            "ROUTEBUS_CONFIG": str(self.config.path or os.devnull),
            "ROUTEBUS_PLANNER__RETRIEVAL": planner.retrieval,
            "ROUTEBUS_PLANNER__ENCODER": planner.encoder,
            "ROUTEBUS_EXECUTOR__OWNER": self.config.executor.owner or "",
            "ROUTEBUS_BUS__STORE_DIR": str(self._folder.store),
            "ROUTEBUS_EXECUTOR__REGISTRY_LOGIN": self._server("registry") if service == "executor" else "",
            "ROUTEBUS_GATEWAY__TOKENS": json.dumps(tokens),
            "ROUTEBUS_GATEWAY__PORT": str(self.config.gateway.port or ""),
        }

    def _monitoring_port(self, number: int) -> dict[str, str]:
        """Each process takes the next port."""
        first = self.config.monitoring.port
        return {"ROUTEBUS_MONITORING__PORT": str(first + number)} if first else {}

    def _start(
        self, name: str, command: list[str], env: Mapping[str, str], cwd: Path | None = None
    ) -> Supervised:
        child = Supervised(
            name, command, os.environ | env, self._folder.logs, partial(self._forward, name), cwd
        )
        self.children.append(child)
        return child

    def _forward(self, name: str, line: str) -> None:
        if name == "nats" and _OUT_OF_SPACE.search(line):
            self._out_of_space = True
        if '"level": "error"' in line:
            with suppress(ValueError, KeyError):
                entry = json.loads(line)
                self.notify(f"{name}: {entry['event']} {entry.get('error') or entry.get('reason') or ''}")

    async def _revive(self, server: Supervised) -> None:
        """NATS stops writing for good once it has met a full disk, so it is restarted when there is room."""
        while True:
            await asyncio.sleep(1)
            if self._out_of_space and disk_room(self._folder.store)[0] > 0:
                self._out_of_space = False
                server.process.terminate()

    def _report_exit(self, child: Supervised) -> None:
        self.notify(
            f"{child.name} ended with status {child.process.returncode}; restarting it (see {child.log})"
        )

    def _require_running(self) -> None:
        for child in self.children:
            if child.ended:
                kind = ConfigError if child.process.returncode == _BAD_INPUT else RoutebusError
                raise kind(f"{child.name} could not start (see {child.log}):\n{child.last_words()}")

    def _require_documents(self, registered: Mapping[str, str]) -> None:
        """A server may be down for now, but a file that has never been read is a mistake."""
        for outcome in self.synced:
            if outcome.state == "failed" and outcome.tool not in registered:
                document = self.config.tools[outcome.tool].openapi
                if document and "://" not in document:
                    raise ConfigError(outcome.reason)

    async def _connect(self) -> Client:
        for _ in range(1_200):
            self._require_running()
            with suppress(UnavailableError):
                return await connect(self.config.server)
            await asyncio.sleep(0.05)
        return await connect(self.config.server)

    async def _await_services(self, nc: Client, wanted: Counter[str]) -> None:
        """For as long as it takes: a first start may download a model."""
        while True:
            self._require_running()
            found = await roll_call(nc, 0.5, lambda found: Counter(s.service for s in found) >= wanted)
            if Counter(status.service for status in found) >= wanted:
                self.console = next((s.details["url"] for s in found if s.service == "gateway"), "")
                self.monitoring = sorted(
                    (s.service, s.details["monitoring"]) for s in found if "monitoring" in s.details
                )
                return
            await asyncio.sleep(0.05)

    async def _stop_services(self, services: list[Supervised]) -> None:
        # A gateway that is draining still needs the rest, and a planner its analyzer and its workers.
        first = [child for child in services if child.name == "gateway"]
        last = [child for child in services if child.name.startswith(("analyzer", "worker"))]
        for group in (first, [child for child in services if child not in first + last], last):
            await asyncio.gather(*(child.stop(_DRAIN_SECONDS, self.hurry) for child in group))


@asynccontextmanager
async def until_signalled(hurry: asyncio.Event) -> AsyncIterator[None]:
    """Ctrl-C, SIGTERM or a closed terminal ends the block in order; a second one sets `hurry`."""
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task

    def interrupt() -> None:
        if task.cancelling():
            hurry.set()
        else:
            task.cancel()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(number, interrupt)
    with suppress(asyncio.CancelledError):
        yield
