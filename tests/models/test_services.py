"""A planner and its workers, from a `[decision]` section to the audit log."""

import asyncio
import json
import os
import subprocess
import sys
import time
from contextlib import asynccontextmanager

import pytest

from routebus import EndpointSpec, PlanningError, ToolSpec
from routebus.base.errors import ConfigError
from routebus.bus import decisions
from routebus.bus.decisions import RemoteBackend
from routebus.bus.requests import roll_call
from routebus.handlers import shadows
from routebus_contracts import codec
from routebus_contracts.decisions import DecisionJob
from routebus_contracts.events import Planned, Shadowed
from routebus_contracts.questions import Decide
from tests.models import models
from tests.support import laya as tiny
from tests.support import needs
from tests.support.bus import Bus, configured, eventually
from tests.support.decisions import chosen

QUERY = "current weather in the city"
WEATHER = ToolSpec(
    name="weather",
    endpoints=[
        EndpointSpec(name="current", description="Get the current weather in a city", read_only=True),
        EndpointSpec(name="history", description="Past weather records", read_only=True),
    ],
)


def settings(backend, **more):
    keys = {"enabled": True, "endpoint_selection": True, "timeout": 120, "backend": backend} | more
    return "".join(
        ["[decision]\n", *(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())]
        + [
            f'[decision.backends.{name}]\nkind = "callable"\nfunction = "tests.models.models:{name}"\n'
            for name in ("first", "last", "unsure", "inventive", "held", "blocked")
        ]
    )


@pytest.fixture
def deployed(nats_server, tmp_path, monkeypatch):
    monkeypatch.setattr(models, "released", asyncio.Event())

    @asynccontextmanager
    async def deploy(text, *workers):
        async with Bus(nats_server.url, configured(tmp_path, text)) as bus:
            await bus.register(WEATHER)
            await bus.start("analyzer", "planner")
            bus.workers = [await bus.start("decision-worker", backend=name) for name in workers]
            yield bus

    return deploy


@pytest.fixture
def spawn(nats_server, tmp_path):
    """Starts worker processes as an operator does, and waits until they answer a roll call."""
    started = []

    async def start(bus, count):
        command = [sys.executable, "-m", "routebus_services", "serve", "decision-worker"]
        command += ["--backend", "blocked", "--config", tmp_path / "routebus.toml", "--server", bus.url]
        environment = os.environ | {"GATE": str(tmp_path), "PYTHONPATH": str(needs.ROOT)}
        started.extend(subprocess.Popen(command, env=environment) for _ in range(count))

        async def ready():
            assert all(process.poll() is None for process in started)
            return sum(s.service == "decision-worker" for s in await roll_call(bus.nc, 0.1)) == count

        await eventually(ready, 120)
        return {process.pid: process for process in started}

    yield start
    for process in started:
        process.kill()
        process.wait()


async def deciding(folder):
    """The id of the process that has begun a decision."""
    (mark,) = await eventually(lambda: list(folder.glob("*.pid")))
    return int(mark.stem)


async def decision_of(bus, plan):
    (planned,) = (event for event in await bus.events(plan.id) if isinstance(event, Planned))
    (exchange,) = (found for found in planned.exchanges if isinstance(found.question, Decide))
    return exchange


async def shadowed(bus, plan, count):
    async def stored():
        found = {event.backend: event for event in await bus.events(plan.id) if isinstance(event, Shadowed)}
        return len(found) == count and found

    return await eventually(stored)


def routes(plan):
    return [call.route for call in plan.calls]


async def test_a_decision_is_audited_with_its_options_answer_worker_model_and_time(deployed):
    async with deployed(settings("last"), "last") as bus:
        plan = await bus.client.plan(QUERY)
        exchange = await decision_of(bus, plan)
    assert routes(plan) == ["weather.history"]
    assert [(o.id, o.label, o.metadata) for o in exchange.question.request.options] == [
        ("candidate:0", "weather.current", {}),
        ("candidate:1", "weather.history", {}),
    ]
    facts = exchange.answer.result.metadata
    assert chosen(exchange.answer.result) == ["candidate:1"]
    assert (facts["worker"], facts["model"]) == (bus.workers[0].id, "tests.models.models:last")
    assert 0 < facts["seconds"] < exchange.seconds


async def test_an_invalid_answer_is_audited_with_its_worker_and_model(deployed):
    async with deployed(settings("inventive"), "inventive") as bus:
        plan = await bus.client.plan(QUERY)
        failed = (await decision_of(bus, plan)).answer
    assert routes(plan) == ["weather.current"] and failed.kind == "invalid"
    assert f"worker {bus.workers[0].id}, model tests.models.models:inventive" in failed.message


async def test_an_outage_falls_back_and_says_so_where_an_abstention_gives_no_route(deployed):
    async with deployed(settings("unsure", candidate_abstention="no_route")) as bus:
        plan = await bus.client.plan(QUERY)
        assert routes(plan) == ["weather.current"]
        assert any("no worker is serving" in text and "fallback" in text for text in plan.warnings)
        assert (await decision_of(bus, plan)).answer.kind == "unavailable"
        await bus.start("decision-worker", backend="unsure")
        assert (await bus.client.plan(QUERY)).no_route == "abstained"


async def test_an_outage_is_an_error_where_the_policy_says_so(deployed):
    async with deployed(settings("last", fallback="error")) as bus:
        with pytest.raises(PlanningError, match="no worker is serving the backend 'last'"):
            await bus.client.plan(QUERY)


async def test_the_requests_deadline_reaches_the_worker_with_time_left_to_fall_back(deployed):
    async with deployed(settings("first"), "first") as bus:
        queue, deadline = await bus.nc.subscribe("routebus.decide.first"), time.time() + 50
        await bus.nc.flush()
        await bus.client.plan(QUERY, deadline=deadline)
        job = codec.decode((await queue.next_msg()).data, DecisionJob)
    assert deadline - 1 < job.deadline < deadline


async def test_a_worker_that_takes_too_long_is_a_timeout_and_a_fallback(deployed):
    async with deployed(settings("held", timeout=0.2), "held") as bus:
        plan = await bus.client.plan(QUERY)
        assert routes(plan) == ["weather.current"]
        assert (await decision_of(bus, plan)).answer.kind == "timeout"


async def test_on_sigterm_a_worker_finishes_its_decision_and_exits_cleanly(deployed, spawn, tmp_path):
    async with deployed(settings("blocked")) as bus:
        workers = await spawn(bus, 1)
        planning = asyncio.create_task(bus.client.plan(QUERY))
        worker = workers[await deciding(tmp_path)]
        worker.terminate()

        async def draining():
            return all(status.service != "decision-worker" for status in await roll_call(bus.nc, 0.1))

        await eventually(draining)
        assert worker.poll() is None
        (tmp_path / "open").touch()
        assert routes(await planning) == ["weather.history"]
        assert await asyncio.to_thread(worker.wait, 60) == 0


async def test_a_sibling_takes_over_from_a_killed_worker_and_with_none_left_the_planner_falls_back(
    deployed, spawn, tmp_path
):
    async with deployed(settings("blocked")) as bus:
        workers = await spawn(bus, 2)
        planning = asyncio.create_task(bus.client.plan(QUERY))
        workers.pop(await deciding(tmp_path)).kill()
        ((pid, survivor),) = workers.items()
        await eventually((tmp_path / f"{pid}.pid").exists)
        (tmp_path / "open").touch()
        assert routes(await planning) == ["weather.history"]

        for mark in (tmp_path / "open", *tmp_path.glob("*.pid")):
            mark.unlink()
        planning = asyncio.create_task(bus.client.plan(QUERY))
        await deciding(tmp_path)
        survivor.kill()
        plan = await planning
    assert routes(plan) == ["weather.current"]
    assert any("no worker is serving" in warning for warning in plan.warnings)


async def test_shadows_neither_change_a_plan_nor_hold_it_up(deployed):
    text = settings("first", shadow=["held", "inventive", "unsure"], fallback="error")
    async with deployed(text, "first", "held", "inventive", "unsure") as bus:
        plan = await bus.client.plan(QUERY)
        assert routes(plan) == ["weather.current"] and not any("backend" in text for text in plan.warnings)
        assert set(await shadowed(bus, plan, 2)) == {"inventive", "unsure"}
        models.released.set()
        said = await shadowed(bus, plan, 3)
    assert chosen(said["held"].result) == ["candidate:1"]
    assert said["held"].result.metadata["worker"] == bus.workers[1].id
    assert QUERY not in said["held"].model_dump_json()
    assert (said["inventive"].result, said["inventive"].error) == (None, "invalid")
    assert said["unsure"].result.abstained


async def test_a_shadow_does_not_stand_in_for_an_absent_backend(deployed, monkeypatch):
    monkeypatch.setattr(decisions, "MISSED_BEATS", 10_000)
    async with deployed(settings("first", shadow=["last"], timeout=0.3), "last") as bus:
        assert routes(await bus.client.plan(QUERY)) == ["weather.current"]
        await eventually(lambda: bus.workers[0].details["decisions"])


async def test_a_shadow_that_falls_behind_is_skipped_and_its_siblings_are_not(deployed, monkeypatch):
    monkeypatch.setattr(shadows, "MAX_UNANSWERED", 2)
    async with deployed(settings("first", shadow=["held", "last"]), "first", "held", "last") as bus:
        for _ in range(5):
            assert "last" in await shadowed(bus, await bus.client.plan(QUERY), 1)
        models.released.set()
        await bus.stop("planner")
    assert [worker.details["decisions"]["decided"] for worker in bus.workers] == [5, 2, 5]


async def test_an_embedding_worker_runs_from_its_section(deployed):
    needs.module("onnxruntime")
    async with deployed(settings("near") + '[decision.backends.near]\nkind = "embedding"\n', "near") as bus:
        plan = await bus.client.plan("what was the weather like years ago")
        facts = (await decision_of(bus, plan)).answer.result.metadata
    assert (routes(plan), facts["model"]) == (["weather.history"], "Xenova/all-MiniLM-L6-v2")


async def test_laya_and_ollama_workers_run_from_their_sections(deployed, checkpoint, ollama, tmp_path):
    (tmp_path / "tuned").symlink_to(checkpoint)
    text = settings("laya") + '[decision.backends.laya]\nkind = "laya"\nmodel = "tuned"\ndevice = "cpu"\n'
    text += f'[decision.backends.llm]\nkind = "ollama"\nmodel = "{ollama.model}"\nurl = "{ollama.url}"\n'
    async with deployed(text + "timeout = 240", "laya", "llm") as bus:
        laya, llm = [await RemoteBackend(bus.nc, name, 240).decide(tiny.RAIN) for name in ("laya", "llm")]
    assert (chosen(laya), laya.metadata["device"]) == (["candidate:0"], "cpu")
    assert (llm.metadata["model"], llm.metadata["worker"]) == (ollama.model, bus.workers[1].id)


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("", r"--backend must name .*blocked, first"),
        ('kind = "callable"\nfunction = "absent:decide"', "cannot import 'absent:decide'"),
        ('kind = "callable"\nfunction = "os:sep"', "must name a function"),
        ('kind = "ollama"', "needs 'model'"),
        ('kind = "ollama"\nmodel = "m"\nmin_confidence = 0.5', "has no key 'min_confidence'"),
        ('kind = "jev"\napi_key = "sk-123"', "api_key"),
    ],
)
async def test_a_wrong_section_stops_the_worker_and_names_the_cause(deployed, section, message):
    with pytest.raises(ConfigError, match=message) as raised:
        async with deployed(settings("mine") + (section and f"[decision.backends.mine]\n{section}"), "mine"):
            pass
    assert "sk-123" not in str(raised.value)


def test_a_backend_cannot_shadow_itself(tmp_path):
    with pytest.raises(ConfigError, match="cannot shadow itself"):
        configured(tmp_path, settings("first", shadow=["first"]))
