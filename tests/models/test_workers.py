"""Workers and the planner's side of their queue, on a real NATS server."""

import asyncio
import threading
import time
from contextlib import AsyncExitStack

import nats
import pytest

from routebus.base.errors import (
    BusyError,
    DeadlineError,
    InvalidDecisionError,
    RoutebusError,
    TooLargeError,
    UnavailableError,
)
from routebus.bus import decisions
from routebus.bus.decisions import RemoteBackend, ensure_queue
from routebus.models.backends.callable import CallableDecisionBackend
from routebus.store.connection import connect, settle
from routebus_contracts import codec, subjects
from routebus_contracts.decisions import DecisionJob
from routebus_services.decision_worker.worker import Worker
from tests.support.decisions import SECRET, answer, ask, chosen, until
from tests.support.nats import NatsServer

PATIENT = 120


@pytest.fixture
async def nc(nats_server):
    client = await connect(nats_server.url)
    yield client
    await client.close()


@pytest.fixture
def remote(nc):
    return RemoteBackend(nc, "main", PATIENT)


@pytest.fixture
def patient(monkeypatch):
    """Requests wait in the queue although no worker is there yet."""
    monkeypatch.setattr(decisions, "MISSED_BEATS", 10_000)


def first(_):
    return answer("candidate:0")


def worker(nc, function=first, name="main", id="w1", **options):
    backend = function if hasattr(function, "decide") else CallableDecisionBackend(function)
    return Worker(nc, name, backend, id, model="toy", **options)


class Gate:
    """An async model that answers once it is opened."""

    def __init__(self):
        self.opened, self.seen = asyncio.Event(), []

    async def __call__(self, request):
        self.seen.append(request.query)
        await self.opened.wait()
        return first(request)


async def queued(nc):
    return (await nc.jetstream().stream_info(subjects.DECIDE_STREAM)).state.messages


async def fill(nc, remote, queries):
    await ensure_queue(nc.jetstream(), ["main"])
    tasks = [asyncio.create_task(remote.decide(ask(query))) for query in queries]
    await until(lambda: queued(nc), len(tasks))
    return tasks


async def test_an_answer_names_its_worker_model_and_time_and_no_metadata_crosses(nc, remote):
    watcher = await nc.subscribe(f"{subjects.DECIDE}.*")
    async with worker(nc, lambda _: answer("candidate:1") | {"metadata": {"worker": "forged"}}).serving():
        result = await remote.decide(ask())
    assert chosen(result) == ["candidate:1"]
    assert result.metadata == {"worker": "w1", "model": "toy", "seconds": result.metadata["seconds"]}
    assert SECRET.encode() not in (await watcher.next_msg()).data
    assert await queued(nc) == 0


async def test_each_backend_has_its_own_queue(nc, remote):
    async with worker(nc).serving(), worker(nc, lambda _: answer(), "shadow", "w2").serving():
        shadow = RemoteBackend(nc, "shadow", PATIENT)
        results = await asyncio.gather(*(backend.decide(ask()) for backend in [remote, shadow] * 5))
    assert [(r.metadata["worker"], r.abstained) for r in results] == [("w1", False), ("w2", True)] * 5


async def test_a_busy_worker_takes_only_what_it_can_start_and_its_sibling_the_rest(nc, remote):
    gate = Gate()
    async with worker(nc, gate, concurrency=2).serving():
        tasks = [asyncio.create_task(remote.decide(ask(str(at)))) for at in range(10)]
        await until(lambda: len(gate.seen), 2)
        async with worker(nc, id="w2").serving():
            await until(lambda: sum(task.done() for task in tasks), 8)
        gate.opened.set()
        results = await asyncio.gather(*tasks)
    assert [result.metadata["worker"] for result in results] == ["w1"] * 2 + ["w2"] * 8


async def test_a_long_blocking_decision_stays_with_its_worker(nc, remote):
    threads = []

    def slow(request):
        threads.append(threading.current_thread())
        time.sleep(2 * decisions.ACK_WAIT)
        return first(request)

    async with worker(nc, slow, concurrency=2).serving():
        await remote.decide(ask())
    assert len(threads) == 1 and threads[0] is not threading.current_thread()


async def test_what_waits_is_batched_and_a_bad_request_fails_alone(nc, remote, patient):
    class Batching:
        sizes = []

        def decide(self, request):
            return answer("absent" if request.query == "bad" else "candidate:0")

        def decide_many(self, requests):
            self.sizes.append(len(requests))
            return [self.decide(request) for request in requests]

    tasks = await fill(nc, remote, ["a", "b", "c", "d", "bad", "f"])
    async with worker(nc, Batching(), batch_size=4).serving():
        results = await asyncio.gather(*tasks, return_exceptions=True)
    assert Batching.sizes == [4, 2]
    assert [isinstance(result, InvalidDecisionError) for result in results] == [False] * 4 + [True, False]


async def test_idle_workers_that_batch_do_not_wait_for_a_batch_to_fill(nc, remote, monkeypatch):
    class Batching:
        decide = staticmethod(first)

        def decide_many(self, requests):
            return map(first, requests)

    monkeypatch.setattr("routebus_services.decision_worker.worker.POLL", 10 * PATIENT)
    async with AsyncExitStack() as stack:
        for at in range(3):
            await stack.enter_async_context(worker(nc, Batching(), id=f"w{at}", batch_size=32).serving())
        for size in [1, 2, 5, 3] * 5:
            assert len(await asyncio.gather(*(remote.decide(ask()) for _ in range(size)))) == size
        await nc.close()  # ends the long polls


async def test_the_model_loads_before_any_work_is_taken(nc, remote, patient):
    class Broken:
        def load(self):
            raise UnavailableError("no model")

        decide = staticmethod(first)

    (task,) = await fill(nc, remote, ["a"])
    with pytest.raises(UnavailableError, match="no model"):
        async with worker(nc, Broken()).serving():
            pass
    assert (await nc.jetstream().consumer_info(subjects.DECIDE_STREAM, "main")).delivered.consumer_seq == 0
    task.cancel()


async def test_expired_and_malformed_requests_never_reach_the_model(nc, remote):
    await ensure_queue(nc.jetstream(), ["main"])
    job = DecisionJob(id="d1", inbox="p1", deadline=time.time() - 1, request=ask("expired"))
    elsewhere = job.model_dump() | {"inbox": "p1.other", "deadline": time.time() + PATIENT}
    for data in (codec.encode(job), codec.encode(elsewhere), b"\xff"):
        await nc.jetstream().publish(f"{subjects.DECIDE}.main", data)
    gate = Gate()
    gate.opened.set()
    serving = worker(nc, gate)
    async with serving.serving():
        await remote.decide(ask("fresh"))
    assert gate.seen == ["fresh"]
    assert serving.counts == {"expired": 1, "malformed": 2, "decided": 1}
    assert await queued(nc) == 0


async def test_a_decision_past_its_deadline_frees_the_worker(nc, remote):
    gate = Gate()
    async with worker(nc, gate).serving():
        with pytest.raises(DeadlineError):
            await remote.decide(ask("late"), deadline=time.time() + 0.3)
        following = asyncio.create_task(remote.decide(ask("next")))
        await until(lambda: gate.seen[-1:], ["next"])
        gate.opened.set()
        await following


async def test_stopping_finishes_what_was_taken_and_leaves_the_rest(nc, remote, patient):
    gate = Gate()
    tasks = await fill(nc, remote, ["a", "b"])
    async with worker(nc, gate).serving():
        await until(lambda: gate.seen, ["a"])
        asyncio.get_running_loop().call_later(0.1, gate.opened.set)
    assert chosen(await tasks[0]) == ["candidate:0"]
    assert gate.seen == ["a"] and await queued(nc) == 1
    tasks[1].cancel()


async def test_a_request_that_keeps_killing_workers_is_given_up(nc, remote, patient):
    (task,) = await fill(nc, remote, ["poison"])
    queue = await nc.jetstream().pull_subscribe_bind("main", stream=subjects.DECIDE_STREAM)
    for _ in range(3):
        await (await queue.fetch(1))[0].nak()
    async with worker(nc).serving():
        with pytest.raises(UnavailableError, match="none answered"):
            await task


async def test_with_no_worker_the_planner_stops_queueing_until_one_comes(nc, remote):
    with pytest.raises(UnavailableError, match="serve decision-worker --backend main"):
        await remote.decide(ask())  # no stream either
    await ensure_queue(nc.jetstream(), ["main"])
    for _ in range(5):
        with pytest.raises(UnavailableError, match="no worker is serving"):
            await remote.decide(ask())
    assert await queued(nc) == 1
    async with worker(nc).serving():
        assert chosen(await remote.decide(ask())) == ["candidate:0"]


async def test_a_full_queue_is_busy_and_does_not_block_another_backend(nc, remote, patient, monkeypatch):
    monkeypatch.setattr(decisions, "MAX_QUEUED", 3)
    tasks = await fill(nc, remote, "abc")
    with pytest.raises(BusyError):
        await remote.decide(ask())
    async with worker(nc, name="other").serving():
        assert chosen(await RemoteBackend(nc, "other", PATIENT).decide(ask())) == ["candidate:0"]
    async with worker(nc).serving():
        assert len(await asyncio.gather(*tasks)) == 3


async def test_an_oversized_decision_is_refused_before_it_is_sent(nc, remote):
    with pytest.raises(TooLargeError):
        await remote.decide(ask("x" * decisions.MAX_BYTES))
    assert nc.stats["out_msgs"] == 0


async def test_a_providers_error_is_an_error_without_its_text(nc, remote, capsys):
    def leaky(_):
        raise RuntimeError("bad key sk-123")

    async with worker(nc, leaky).serving():
        with pytest.raises(RoutebusError, match="RuntimeError") as raised:
            await remote.decide(ask())
    assert "sk-123" not in str(raised.value) + "".join(capsys.readouterr())


@pytest.mark.parametrize("metadata", [{"client": object()}, {"text": "x" * 2_000_000}])
async def test_metadata_that_the_bus_cannot_carry_does_not_cost_the_answer(nc, remote, metadata):
    async with worker(nc, lambda request: first(request) | {"metadata": metadata}).serving():
        assert set((await remote.decide(ask())).metadata) == {"worker", "model", "seconds"}


async def test_the_planner_validates_what_a_worker_says(nc, remote):
    async def reply(message):
        job = codec.decode(message.data, DecisionJob)
        await nc.publish(job.reply_subject, job.request.query.encode())

    await nc.subscribe(f"{subjects.DECIDE}.main", cb=reply)
    wrong = [answer("admin"), answer("candidate:0", "candidate:1"), {"selections": [{}]}, None]
    for data in [b"nonsense", *(codec.encode({"result": result}) for result in wrong)]:
        with pytest.raises(InvalidDecisionError):
            await remote.decide(ask(data.decode()))


async def test_a_worker_recreates_its_queue_after_a_server_restart(nats_server, nc, remote):
    async def decided():
        try:
            return chosen(await remote.decide(ask()))
        except UnavailableError:
            return None

    async with worker(nc).serving():
        await remote.decide(ask())
        await asyncio.to_thread(nats_server.restart)
        await until(decided, ["candidate:0"])


ACCOUNTS = """
jetstream {}
accounts {
  CORE {
    imports: [{service: {account: WORK, subject: "routebus.decide.*"}},
              {stream: {account: WORK, subject: "routebus.decided.>"}}]
    users: [{user: planner, password: p,
             permissions: {publish: "routebus.decide.*", subscribe: "routebus.decided.>"}}]
  }
  WORK {
    jetstream: enabled
    exports: [{service: "routebus.decide.*"}, {stream: "routebus.decided.>"}]
    users: [{user: worker, password: w}]
  }
}
"""


async def test_workers_can_live_in_an_account_of_their_own(tmp_path, monkeypatch):
    monkeypatch.setattr(decisions, "MAX_QUEUED", 1)
    server = NatsServer(tmp_path, ACCOUNTS).start()
    try:
        async with (
            await nats.connect(server.url, user="planner", password="p") as planner,
            await nats.connect(server.url, user="worker", password="w") as workers,
        ):
            remote, gate = RemoteBackend(planner, "main", PATIENT), Gate()
            with pytest.raises(UnavailableError, match="no worker is serving"):
                await remote.decide(ask())
            async with worker(workers, gate).serving():
                await settle(planner)
                task = asyncio.create_task(remote.decide(ask("a")))
                await until(lambda: gate.seen, ["a"])
                with pytest.raises(BusyError):
                    await remote.decide(ask())
                gate.opened.set()
                assert chosen(await task) == ["candidate:0"]
    finally:
        server.close()
