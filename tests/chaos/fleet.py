"""The services as processes, and the faults that strike them and their cluster."""

import asyncio
import os
import resource
import signal
import subprocess
import sys
from collections import Counter

from routebus.bus.requests import roll_call
from routebus.store.streams import persistently
from routebus_contracts.subjects import LEDGER_BUCKET
from tests.chaos.relay import Relay
from tests.support import needs
from tests.support.bus import eventually

CONFIG = """
[bus]
replicas = 3

[tools.shop]
base_url = "{url}"
timeout = 5
breaker_failures = 1000

[policy]
allow_mutations = true

[[policy.rules]]
effect = "require_approval"
when = {{ amount = {{ at_least = 100 }} }}

[decision]
enabled = true
endpoint_selection = true
backend = "first"
timeout = 2

[decision.backends.first]
kind = "callable"
function = "tests.chaos.fleet:first_option"
"""
LEASE = 8
COPIES = Counter({"analyzer": 1, "planner": 2, "executor": 2, "decision-worker": 2})


def first_option(request):
    return {"selections": [{"option_id": request.options[0].id}]}


class Fleet:
    def __init__(self, folder, cluster, shop, claims):
        self.folder, self.cluster = folder, cluster
        self.module = "routebus_services" if claims else "tests.chaos.without_claims"
        (folder / "routebus.toml").write_text(CONFIG.format(url=shop.url))
        self.processes, self.relay = {}, Relay()
        ports = [self.relay.to(server.port) for server in cluster.servers.values()]
        self.relayed = ",".join(f"nats://127.0.0.1:{port}" for port in ports)

    def __enter__(self):
        self.relay.start()
        for service, count in COPIES.items():
            for number in range(count):
                self._start(service, number)
        return self

    def __exit__(self, *_):
        for process in self.processes.values():
            process.kill()
            process.wait()
        self.relay.close()

    def _start(self, service, number):
        url = self.relayed if (service, number) == ("executor", 0) else self.cluster.url
        env = os.environ | {"ROUTEBUS_SERVER": url, "PYTHONPATH": str(needs.ROOT)}
        with (self.folder / f"{service}-{number}.log").open("a") as log:
            command = [sys.executable, "-m", self.module, "serve", service]
            self.processes[service, number] = subprocess.Popen(command, cwd=self.folder, env=env, stderr=log)

    async def whole(self, nc):
        """Wait until every copy answers. One that ended by itself is a failure."""

        async def answering():
            ended = [name for name, process in self.processes.items() if process.poll() is not None]
            assert not ended, f"{ended} ended; the logs are in {self.folder}"
            if nc.is_connected:
                found = await roll_call(nc, 0.5, lambda found: len(found) == COPIES.total())
                return len(found) == COPIES.total()
            return False

        await eventually(answering, 180)

    def kill(self, service, number):
        self.processes[service, number].kill()
        self.processes[service, number].wait()
        self._start(service, number)

    async def stop(self, seconds, *processes):
        for process in processes:
            process.send_signal(signal.SIGSTOP)
        try:
            await asyncio.sleep(seconds)
        finally:
            for process in processes:
                process.send_signal(signal.SIGCONT)

    async def fill_store(self, seconds):
        self.cluster.set_room(1024)
        await asyncio.sleep(seconds)
        self.cluster.set_room(-1)

    async def fill_disk(self, nc, seconds):
        """The kernel refuses every write of the ledger's leader. NATS needs a restart after that."""
        server = await self._leader(nc)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (0, 0))
        await asyncio.sleep(seconds)
        await asyncio.to_thread(server.restart)

    async def kill_leader(self, nc):
        server = await self._leader(nc)
        server.kill()
        await asyncio.sleep(1)
        await asyncio.to_thread(server.start)

    async def _leader(self, nc):
        """The server that leads the claims, once all three replicas are current: a quorum must survive."""

        async def leader():
            group = (await persistently(nc.jetstream().stream_info, f"KV_{LEDGER_BUCKET}")).cluster
            return [peer.current for peer in group.replicas or ()] == [True, True] and group.leader

        return self.cluster.servers[await eventually(leader, 180)]
