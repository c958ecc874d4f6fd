"""The executors' durable work queue. A message names a job in the ledger; it carries no arguments."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import api
from nats.js.errors import APIError, NotFoundError

from routebus.base import hooks, tracing
from routebus.base.counts import count_down
from routebus.base.errors import BusyError, UnavailableError
from routebus.base.logs import log, request_id
from routebus.config.load import Config
from routebus.execution.attempt import NotYet
from routebus.execution.executor import Executor
from routebus.execution.ledger import Job, Ledger
from routebus.store.room import Room
from routebus.store.streams import ATTEMPT_SECONDS, ensure_stream, persistently, publish
from routebus_contracts import codec, subjects
from routebus_contracts.executions import DeadLetter, Delivery, Work
from routebus_contracts.subjects import DEAD_STREAM

CONSUMER = "executors"
_ACK_WAIT = 3.0
_TRIES = 3
_POLL_SECONDS = 1.0
_LONGEST_PAUSE = 9.0
_FULL = 10077


async def ensure_queue(nc: Client, config: Config) -> None:
    js, keep = nc.jetstream(), config.executor.retention_days * 86_400
    queue = api.StreamConfig(
        name=subjects.WORK_STREAM,
        subjects=[subjects.WORK],
        retention=api.RetentionPolicy.WORK_QUEUE,
        discard=api.DiscardPolicy.NEW,
        max_msgs=config.executor.queue,
        max_age=keep / 2,  # a message must never outlive the claim that guards its write
        num_replicas=config.bus.replicas,
    )
    dead = api.StreamConfig(
        name=subjects.DEAD_STREAM,
        subjects=[subjects.DEAD],
        max_msgs=10_000,
        max_age=keep,
        num_replicas=config.bus.replicas,
    )
    consumer = api.ConsumerConfig(
        durable_name=CONSUMER, ack_policy=api.AckPolicy.EXPLICIT, ack_wait=_ACK_WAIT, max_ack_pending=-1
    )
    await ensure_stream(js, queue)
    await ensure_stream(js, dead)
    await persistently(js.add_consumer, subjects.WORK_STREAM, consumer)


class QueueRunner:
    """Puts jobs on the queue and waits for word from whichever executor runs them."""

    def __init__(self, nc: Client, ledger: Ledger, queue_size: int, room: Room) -> None:
        self._nc = nc
        self._ledger = ledger
        self._queue_size, self._room = queue_size, room
        self._waiting_on: Counter[str] = Counter()
        self._waiters: dict[str, set[asyncio.Event]] = {}

    async def listen(self) -> None:
        async def wake(message: Msg) -> None:
            for waiter in self._waiters.get(message.data.decode(errors="replace"), ()):
                waiter.set()

        await self._nc.subscribe(subjects.DONE, cb=wake)

    async def start(self, job: Job, deadline: float) -> None:
        work = codec.encode(Work(id=job.id, deadline=deadline))
        headers = tracing.outgoing_headers() | {"Nats-Msg-Id": f"{job.id}-{deadline}"}
        try:
            await persistently(publish, self._nc, subjects.WORK, work, headers)
        except APIError as error:
            if error.err_code == _FULL:
                raise BusyError(
                    "the executors' queue is full, so nothing was sent; try again shortly"
                ) from None
            raise UnavailableError(f"the executors' queue refused the call: {error.description}") from None

    @contextmanager
    def waiting_for(self, job: Job) -> Iterator[None]:
        self._waiting_on[_tool(job)] += 1
        try:
            yield
        finally:
            count_down(self._waiting_on, _tool(job))

    def require_room(self) -> None:
        self._room.require()

    def admit(self, job: Job) -> None:
        self.require_room()
        # A tool may take as much of the queue as is left, so hanging tools always leave room for the others.
        if self._waiting_on[tool := _tool(job)] > max(self._queue_size - self._waiting_on.total(), 1):
            raise BusyError(
                f"too many calls are waiting on {tool[:200]}, so nothing was sent; try again shortly"
            )

    async def finish(self, job: Job, deadline: float | None, until: float) -> Delivery | None:
        done = asyncio.Event()
        self._waiters.setdefault(job.id, set()).add(done)
        try:
            if deadline is not None:
                await self.start(job, deadline)
            return await self._wait(job, done, until)
        finally:
            self._waiters[job.id].discard(done)
            if not self._waiters[job.id]:
                del self._waiters[job.id]

    async def _wait(self, job: Job, done: asyncio.Event, until: float) -> Delivery | None:
        state, pause = None, _POLL_SECONDS
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(done.wait(), max(min(until - time.time(), pause), 0.01))
            # Word comes once the outcome is audited. If it is lost, a second look allows a little more time.
            if state:
                return state
            told = done.is_set()
            done.clear()
            state = await self._ledger.state(job)
            if (state and told) or time.time() >= until:
                return state
            pause = _POLL_SECONDS if state else min(pause * 3, _LONGEST_PAUSE)


def _tool(job: Job) -> str:
    return job.calls[0].route.rpartition(".")[0]


class QueueWorker:
    """Pulls as many jobs as there is room for. A job is acknowledged only after its outcome is audited."""

    def __init__(self, nc: Client, executor: Executor) -> None:
        self._nc = nc
        self._js = nc.jetstream(timeout=ATTEMPT_SECONDS)
        self._executor = executor
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._stopping = False
        self._crashes: Counter[int] = Counter()

    def stop(self) -> None:
        self._stopping = True
        self._executor.lanes.close()

    async def run(self) -> None:
        """Until `stop`; then it finishes what it holds."""
        queue = await self._js.pull_subscribe_bind(CONSUMER, subjects.WORK_STREAM)
        concurrency = self._executor.config.executor.concurrency
        while not self._stopping:
            # Calls that are with a tool do not count, or slow tools would keep the next job from a fast one.
            if len(self._tasks) - self._executor.lanes.occupied >= concurrency:
                await asyncio.sleep(0.005)
                continue
            try:
                (message,) = await queue.fetch(1, timeout=0.5)
            except TimeoutError:
                continue
            except (nats.errors.Error, APIError):
                await asyncio.sleep(0.25)
                continue
            # A busy executor is late to say that it still has a job. Running it again would make that worse.
            if (sequence := message.metadata.sequence.stream) not in self._tasks:
                self._tasks[sequence] = task = asyncio.create_task(self._hold(message))
                task.add_done_callback(partial(self._tasks.pop, sequence))
        await asyncio.gather(*self._tasks.values())

    async def _hold(self, message: Msg) -> None:
        hooks.dequeued(message)
        with tracing.span("work", "consumer", message.headers):
            working = asyncio.create_task(self._work(message))
            while not (await asyncio.wait([working], timeout=_ACK_WAIT / 3))[0]:
                with suppress(nats.errors.Error):
                    await message.in_progress()
        # If this is lost the job comes again, and its claims say what has been done.
        with suppress(nats.errors.Error):
            delay = working.result()
            await (message.ack() if delay is None else message.nak(delay))

    async def _work(self, message: Msg) -> float | None:
        """Seconds until the next try; `None` when there is to be none."""
        sequence, job = message.metadata.sequence.stream, None
        try:
            work = codec.decode(message.data, Work)
            request_id.set(work.id)
            if not (job := await self._executor.ledger.get("job", work.id, Job)):
                raise codec.CodecError(f"the ledger has no job {work.id}")
            await self._executor.run(job, work.deadline, redelivered=message.metadata.num_delivered > 1)
            with suppress(nats.errors.Error):
                await self._nc.publish(subjects.DONE, job.id.encode())
        except NotYet as wait:
            return wait.seconds
        except UnavailableError as error:
            log.warning("work.delayed", error=str(error))
            return _POLL_SECONDS
        except codec.CodecError as error:
            return await self._bury(message, str(error))
        except Exception as error:
            log.exception("work.crashed")
            self._crashes[sequence] += 1
            if self._crashes[sequence] < _TRIES:
                return _POLL_SECONDS
            del self._crashes[sequence]
            reason = f"it crashed the executor {_TRIES} times: {type(error).__name__}"
            if job:
                await self._give_up(job, reason)
            return await self._bury(message, reason)
        return None

    async def _give_up(self, job: Job, reason: str) -> None:
        """Its caller must not wait for ever. A write that is claimed will end unknown, as after any crash."""
        try:
            await self._executor.withdraw(job, "executor_crashed", f"{reason}; see the executor's log")
            await self._nc.publish(subjects.DONE, job.id.encode())
        except Exception:
            log.exception("work.crashed")

    async def _bury(self, message: Msg, reason: str) -> float | None:
        log.error("work.dead", reason=reason)
        letter = DeadLetter(
            at=datetime.now(UTC), reason=reason, body=message.data[:4096].decode(errors="replace")
        )
        try:
            await persistently(publish, self._nc, subjects.DEAD, codec.encode(letter))
        except (UnavailableError, APIError):
            return _POLL_SECONDS
        return None


async def newest_letters(nc: Client, limit: int) -> list[DeadLetter]:
    """Oldest first."""
    js, letters = nc.jetstream(), []
    try:
        state = (await persistently(js.stream_info, DEAD_STREAM)).state
    except NotFoundError:
        return []
    for sequence in range(max(state.first_seq, state.last_seq - limit + 1, 1), state.last_seq + 1):
        with suppress(NotFoundError, codec.CodecError):
            stored = await persistently(js.get_msg, DEAD_STREAM, sequence)
            letters.append(codec.decode(stored.data or b"", DeadLetter))
    return letters
