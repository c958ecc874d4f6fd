"""Callers, an approver and registry writers that keep trying, and note all that is acknowledged."""

import asyncio
import itertools
import statistics
import time
from collections import Counter, defaultdict, deque
from contextlib import suppress

from routebus import EndpointSpec, RoutebusError, ToolSpec
from routebus.base.errors import UnavailableError

AT_ONCE = 24
ERRORS = Counter()


async def insist(ask):
    async with asyncio.timeout(300):
        while True:
            try:
                return await ask()
            except UnavailableError as error:
                ERRORS[error.code] += 1
            await asyncio.sleep(0.2)


class Traffic:
    def __init__(self, client, other, chance, writes):
        self.elsewhere, self.keyless = other.as_caller("agent"), Counter()
        self.agent, self.approver = client.as_caller("agent"), client.as_caller("ops")
        # A tenth need approval, a fifth are planned first, and a quarter have no key.
        self.script = [
            (
                f"w{number}",
                100 if chance.random() < 0.1 else 1,
                chance.random() < 0.2,
                chance.random() < 0.25,
                chance.random(),
            )
            for number in range(writes)
        ]
        self.answers = defaultdict(list)
        self.plans, self.parked, self.approved, self.commits = [], set(), set(), {}
        self.finished, self.seconds = 0, deque([0.5], maxlen=50)

    async def write_all(self):
        remaining = iter(self.script)

        async def caller():
            for line in remaining:
                await self._write_twice(*line)
                self.finished += 1

        await asyncio.gather(*(caller() for _ in range(AT_ONCE)))

    async def _write_twice(self, item, amount, planned, keyless, luck):
        arguments = {"item": item, "amount": amount}
        if planned:
            plan = await insist(lambda: self._plan(arguments))
            self.plans.append(plan.id)

        async def submit(client, key, delay=0):
            await asyncio.sleep(delay)
            return await insist(lambda: client.call("shop.createOrder", arguments, idempotency_key=key))

        async def follow(submitting):
            execution = await submitting
            self.keyless["retries that got the earlier outcome"] += execution.repeated
            while (result := execution.results[0]).status == "pending_approval":
                self.parked.add(result.approval_id)
                await asyncio.sleep(0.2)
                execution = await insist(lambda: self.agent.result(result.approval_id))
            self.answers[item].append(execution)

        async def give_up_and_retry():
            self.keyless["writes"] += 1
            with suppress(TimeoutError):
                # At any stage of the call, however fast the machine is.
                async with asyncio.timeout(luck * 1.5 * statistics.median(self.seconds)):
                    return await submit(self.agent, None)
            self.keyless["retried"] += 1
            return await submit(self.elsewhere, None)

        if keyless:
            await follow(give_up_and_retry())
        else:
            started = time.monotonic()
            await asyncio.gather(
                follow(submit(self.agent, item)), follow(submit(self.elsewhere, item, luck / 20))
            )
            self.seconds.append(time.monotonic() - started)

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
            await asyncio.sleep(0.5)

    async def commit_for_ever(self, logs):
        """The writers start each round together, so that they race for one version."""

        async def commit(log, name):
            with suppress(UnavailableError):
                self.commits[name] = await log.put(
                    [ToolSpec(name=name, endpoints=[EndpointSpec(name="get")])]
                )

        for turn in itertools.count():
            await asyncio.gather(*(commit(log, f"t{turn}-{number}") for number, log in enumerate(logs)))
            await asyncio.sleep(3)
