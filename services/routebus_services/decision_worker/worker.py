"""The pull loop: take only what can start now, keep it claimed, answer, acknowledge."""

import asyncio
import inspect
import time
import traceback
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg

from routebus.base import hooks, tracing
from routebus.base.errors import DeadlineError, RoutebusError, UnavailableError
from routebus.base.logs import log
from routebus.bus.decisions import BEAT, MAX_SECONDS, alive_subject, ensure_queue
from routebus.models.backends.protocol import DecisionBackend, checked
from routebus.store.connection import settle
from routebus_contracts import codec, subjects
from routebus_contracts.decisions import DecisionJob, DecisionReply, DecisionResult
from routebus_contracts.executions import Problem

Inferred = DecisionResult | RoutebusError


class Inference:
    def __init__(self, backend: DecisionBackend, threads: int) -> None:
        self._backend: Any = backend
        self._threads = ThreadPoolExecutor(threads, thread_name_prefix="decide")
        self.batches = hasattr(backend, "decide_many")

    async def load(self) -> None:
        if hasattr(self._backend, "load"):
            await self._call(self._backend.load)

    async def aclose(self) -> None:
        if hasattr(self._backend, "aclose"):
            await self._backend.aclose()
        self._threads.shutdown(wait=False)

    async def decide(self, jobs: Sequence[DecisionJob]) -> list[Inferred]:
        if len(jobs) > 1:
            try:
                requests, deadline = [job.request for job in jobs], max(job.deadline for job in jobs)
                answers = await self._call(self._backend.decide_many, requests, deadline=deadline)
                return [checked(request, found) for request, found in zip(requests, answers, strict=True)]
            except Exception as error:  # one bad request must not fail those that came with it
                log.info("decision.batch_split", size=len(jobs), error=type(error).__name__)
        return [await self._decide_one(job) for job in jobs]

    async def _decide_one(self, job: DecisionJob) -> Inferred:
        try:
            if time.time() >= job.deadline:
                raise TimeoutError
            return checked(
                job.request, await self._call(self._backend.decide, job.request, deadline=job.deadline)
            )
        except RoutebusError as error:
            return error
        except TimeoutError:
            return DeadlineError("the backend did not decide in time")
        except Exception as error:
            # Only the type and the place: a provider's own message may quote a credential.
            place = traceback.extract_tb(error.__traceback__)[-1]
            at = f"{place.filename}:{place.lineno}"
            log.warning("decision.failed", request_id=job.plan_id, error=type(error).__name__, at=at)
            return RoutebusError(f"the backend raised {type(error).__name__}; see the worker's log")

    async def _call(
        self, function: Callable[..., Any], *arguments: object, deadline: float | None = None
    ) -> Any:
        # A thread cannot be cancelled, so it keeps its slot to the end; only an awaitable is cut short.
        found = await asyncio.get_running_loop().run_in_executor(self._threads, function, *arguments)
        if not inspect.isawaitable(found):
            return found
        async with asyncio.timeout(None if deadline is None else deadline - time.time()):
            return await found


MAX_DELIVERIES = 3
POLL = 0.5
"""Seconds that one fetch waits, and so the longest that an idle worker takes to stop."""
IDLE_POLLS_BETWEEN_CHECKS = 10
_NEXT = f"$JS.API.CONSUMER.MSG.NEXT.{subjects.DECIDE_STREAM}"


@dataclass
class Worker:
    """`concurrency` batches of up to `batch_size` run at once."""

    nc: Client
    name: str
    backend: DecisionBackend
    id: str
    model: str = ""
    concurrency: int = 1
    batch_size: int = 1
    replicas: int = 1
    counts: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self._inference = Inference(self.backend, self.concurrency)
        self._batch_size = self.batch_size if self._inference.batches else 1
        self._running: dict[asyncio.Task[None], list[tuple[Msg, DecisionJob]]] = {}
        self._slots = asyncio.Semaphore(self.concurrency)
        self._js = self.nc.jetstream()
        self._stopping = False

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """Load the model, then take work. On exit, finish what was taken and leave the rest queued."""
        async with aclosing(self._inference):
            await self._inference.load()
            await ensure_queue(self._js, [self.name], self.replicas)
            self._queue = await self._js.pull_subscribe_bind(self.name, stream=subjects.DECIDE_STREAM)
            await self._show_life()
            await settle(self.nc)
            pulling, beating = asyncio.create_task(self._pull()), asyncio.create_task(self._beat())
            try:
                yield
            finally:
                try:
                    await self._drain(pulling)
                finally:
                    for task in (pulling, beating, *self._running):
                        task.cancel()

    async def _drain(self, pulling: asyncio.Task[None]) -> None:
        self._stopping = True
        self._slots.release()  # wakes a loop that is waiting for a slot
        await pulling  # not cancelled: what its last fetch brings is already claimed
        if self._running:
            latest = max(job.deadline for taken in self._running.values() for _, job in taken)
            await asyncio.wait(self._running, timeout=min(latest - time.time(), MAX_SECONDS))
        with suppress(nats.errors.Error):
            await self._queue.unsubscribe()
            await settle(self.nc)

    async def _pull(self) -> None:
        idle, reconnects = 0, self.nc.stats["reconnects"]
        while await self._slots.acquire() and not self._stopping and not self.nc.is_closed:
            taken = []
            try:
                # The queue is in memory, so a restarted server has lost it.
                if idle >= IDLE_POLLS_BETWEEN_CHECKS or reconnects != self.nc.stats["reconnects"]:
                    idle, reconnects = 0, self.nc.stats["reconnects"]
                    await ensure_queue(self._js, [self.name], self.replicas)
                taken = await self._admit(await self._fetch())
                idle = 0
            except TimeoutError:
                idle += 1
            except (nats.errors.Error, RoutebusError) as error:
                log.debug("decision.queue_unavailable", backend=self.name, error=str(error))
                idle = IDLE_POLLS_BETWEEN_CHECKS if self.nc.is_connected else 0
                await asyncio.sleep(BEAT)
            if taken:
                task = asyncio.create_task(self._serve(taken))
                self._running[task] = taken
                task.add_done_callback(self._finished)
            else:
                self._slots.release()

    async def _fetch(self) -> list[Msg]:
        """Wait for one request, then add those that are already queued.

        Not `fetch(n)`: when a sibling is also pulling, it holds a lone request until its timeout.
        """
        found = await self._queue.fetch(1, timeout=POLL)
        if self._batch_size == 1 or not found[0].metadata.num_pending:
            return found
        inbox = await self.nc.subscribe(self.nc.new_inbox())
        pull = codec.encode({"batch": self._batch_size - 1, "no_wait": True})
        await self.nc.publish(f"{_NEXT}.{self.name}", pull, reply=inbox.subject)
        with suppress(TimeoutError):
            # A status, which has no reply subject, ends a batch that is not full.
            while len(found) < self._batch_size and (message := await inbox.next_msg(POLL)).reply:
                found.append(message)
        await inbox.unsubscribe()
        return found

    def _finished(self, task: asyncio.Task[None]) -> None:
        del self._running[task]
        self._slots.release()

    async def _admit(self, messages: list[Msg]) -> list[tuple[Msg, DecisionJob]]:
        taken = []
        for message in messages:
            hooks.dequeued(message)
            try:
                job = codec.decode(message.data, DecisionJob)
            except codec.CodecError as error:
                log.warning("decision.malformed", backend=self.name, error=str(error)[:200])
                self.counts["malformed"] += 1
                await message.term()
                continue
            if not job.deadline > time.time():
                await self._answer(message, job, DeadlineError("the decision expired in the queue"))
            elif message.metadata.num_delivered > MAX_DELIVERIES:
                lost = UnavailableError(f"{MAX_DELIVERIES} workers took the decision and none answered")
                await self._answer(message, job, lost)
            else:
                taken.append((message, job))
        return taken

    async def _serve(self, taken: list[tuple[Msg, DecisionJob]]) -> None:
        started = time.perf_counter()
        outcomes = await self._inference.decide([job for _, job in taken])
        seconds = round(time.perf_counter() - started, 6)
        for (message, job), outcome in zip(taken, outcomes, strict=True):
            await self._answer(message, job, outcome, seconds)

    async def _answer(self, message: Msg, job: DecisionJob, outcome: Inferred, seconds: float = 0) -> None:
        if isinstance(outcome, RoutebusError):
            self.counts[outcome.code] += 1
            blamed = f"{outcome} [worker {self.id}, model {self.model}]"
            reply = DecisionReply(error=Problem(code=outcome.code, message=blamed))
        else:
            self.counts["decided"] += 1
            # First, because the planner keeps only so much metadata; last, so a backend cannot replace them.
            own = {"worker": self.id, "seconds": seconds}
            outcome.metadata = own | {"model": self.model} | outcome.metadata | own
            reply = DecisionReply(result=outcome)
        # A batch serves several traces at once, so each one's span is written afterwards.
        with tracing.span("decide", "consumer", message.headers, age=seconds):
            for observer in hooks.observers:
                code = reply.error.code if reply.error else "ok"
                observer.answered("decide", "", code, job.plan_id or "", seconds)
        try:
            await self.nc.publish(job.reply_subject, codec.encode(reply))
            await message.ack()
        except nats.errors.Error as error:  # unacknowledged, so it is delivered again
            log.warning("decision.not_delivered", backend=self.name, error=str(error))

    async def _beat(self) -> None:
        while True:
            await asyncio.sleep(BEAT)
            with suppress(nats.errors.Error):
                await self._show_life()

    async def _show_life(self) -> None:
        now = time.time()
        wanted = [
            [message for message, job in taken if job.deadline > now] for taken in self._running.values()
        ]
        # With every slot stuck on a decision that nobody awaits, this worker is as good as gone.
        if any(wanted) or len(wanted) < self.concurrency:
            await self.nc.publish(alive_subject(self.name), b"")
        for messages in wanted:
            for message in messages:
                await message.in_progress()
