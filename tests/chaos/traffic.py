"""Callers, an approver and registry writers that keep trying, and note all that is acknowledged."""

import asyncio
import itertools
from collections import defaultdict
from contextlib import suppress

from routebus import EndpointSpec, RoutebusError, ToolSpec
from routebus.base.errors import UnavailableError

AT_ONCE = 12


async def insist(ask):
    async with asyncio.timeout(300):
        while True:
            with suppress(UnavailableError):
                return await ask()
            await asyncio.sleep(0.2)


class Traffic:
    def __init__(self, client, chance, writes):
        self.agent, self.approver = client.as_caller("agent"), client.as_caller("ops")
        # A tenth need approval, and a fifth are planned first.
        self.script = [
            (f"w{number}", 100 if chance.random() < 0.1 else 1, chance.random() < 0.2, chance.random() * 0.05)
            for number in range(writes)
        ]
        self.answers = defaultdict(list)
        self.plans, self.parked, self.approved, self.commits = [], set(), set(), {}
        self.finished = 0

    async def write_all(self):
        remaining = iter(self.script)

        async def caller():
            for line in remaining:
                await self._write_twice(*line)
                self.finished += 1

        await asyncio.gather(*(caller() for _ in range(AT_ONCE)))

    async def _write_twice(self, item, amount, planned, pause):
        arguments = {"item": item, "amount": amount}
        if planned:
            plan = await insist(lambda: self._plan(arguments))
            self.plans.append(plan.id)

        async def submit(delay):
            await asyncio.sleep(delay)
            execution = await insist(
                lambda: self.agent.call("shop.createOrder", arguments, idempotency_key=item)
            )
            while (result := execution.results[0]).status == "pending_approval":
                self.parked.add(result.approval_id)
                await asyncio.sleep(0.2)
                execution = await insist(lambda: self.agent.result(result.approval_id))
            self.answers[item].append(execution)

        await asyncio.gather(submit(0), submit(pause))

    async def _plan(self, arguments):
        try:
            return await self.agent.plan("create an order for a bike", arguments=arguments, only=["shop.*"])
        except RoutebusError as error:  # the analyzer is out of reach while NATS reconnects
            raise UnavailableError(str(error)) from error

    async def approve_for_ever(self):
        async def approve(approval_id):
            with suppress(RoutebusError):
                await self.approver.approve(approval_id)
                self.approved.add(approval_id)

        while True:
            with suppress(RoutebusError):
                await asyncio.gather(*(approve(approval.id) for approval in await self.approver.approvals()))
            await asyncio.sleep(0.2)

    async def commit_for_ever(self, logs):
        """The writers start each round together, so that they race for one version."""

        async def commit(log, name):
            with suppress(UnavailableError):
                self.commits[name] = await log.put(
                    [ToolSpec(name=name, endpoints=[EndpointSpec(name="get")])]
                )

        for turn in itertools.count():
            await asyncio.gather(*(commit(log, f"t{turn}-{number}") for number, log in enumerate(logs)))
            await asyncio.sleep(1)
