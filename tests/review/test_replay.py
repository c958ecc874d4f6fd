import ast
import importlib.util
import shutil
from pathlib import Path

import pytest

import routebus
from routebus import InMemoryRegistry
from routebus.handlers import planning
from routebus.journal.filters import Filter, status_of
from routebus.planning import version as ranking_version
from routebus.planning.drivers import Answerer
from routebus.review.history import History
from routebus.review.replay import replay
from routebus.review.verify import Expectations, verify_store
from routebus.transports.invoker import Invoker
from routebus_contracts.events import Planned
from routebus_contracts.questions import Decided, Failed
from tests.journal import shop
from tests.journal.events import events_in
from tests.review.traffic import record_mixed
from tests.support.bus import Bus

ROOT = Path(routebus.__file__).parent


def edit(local, old, new):
    """Stands for a planner that gave something else. Replay does not look at signatures."""
    assert local.sql("SELECT 1 FROM audit_records WHERE instr(data, ?)", old)
    local.sql("UPDATE audit_records SET data = replace(data, ?, ?)", old, new)


async def test_mixed_traffic_replays_identically_and_calls_nothing(nats_server, tmp_path, monkeypatch):
    await record_mixed(nats_server, tmp_path, 240)
    monkeypatch.delattr(Answerer, "_ask")
    monkeypatch.delattr(Invoker, "invoke")
    async with Bus(nats_server.url) as bus:
        plans = [event for event in await events_in(bus.audit) if isinstance(event, Planned)]
        report = await replay(History(bus.audit, bus.registry))
        found, _ = await verify_store(bus.audit.store, Expectations())
    assert (report.total, report.identical, report.examples) == (240, 240, [])
    assert report.rulings.identical == report.rulings.total > 0
    assert found.intact
    assert {status_of(plan) for plan in plans} == {
        "routed",
        "missing_arguments",
        "unplaced",
        "no_route",
        "error",
    }
    assert {type(exchange.answer) for plan in plans for exchange in plan.exchanges} >= {Decided, Failed}
    assert len({plan.registry_version for plan in plans}) >= 8
    assert len({plan.settings_version for plan in plans}) == 4


async def test_a_relative_date_is_read_at_the_time_of_the_request(local):
    async with local.client() as client:
        plan = await client.plan("list the orders placed since yesterday", only=["shop.list_orders"])
    (event,) = [entry.event for entry in await local.reader.find(plan.id)]
    year = event.exchanges[0].answer.intent.read_at.year
    assert (await replay(local.history())).identical == 1
    edit(local, f'"read_at":"{year}', f'"read_at":"{year - 4}')
    (example,) = (await replay(local.history())).examples
    assert example.detail.startswith("calls[0].arguments.since was")


@pytest.mark.parametrize(
    ("old", "new", "detail"),
    [
        ('"endpoint":"get_order"', '"endpoint":"log_in"', "was shop.log_in, now shop.get_order"),
        ('"warnings":[]', '"warnings":["x"]', 'plan.warnings was ["x"], now []'),
        ("Look up an order", "Find an order", "the result is the same, but planning asked other questions"),
    ],
)
async def test_a_plan_that_differs_is_reported_with_the_difference(local, old, new, detail):
    async with local.client(shop.deciding("first")) as client:
        plan = await client.plan("look up the status and total of order 7")
    edit(local, old, new)
    report = await replay(local.history())
    assert (report.different, report.passed) == (1, False)
    assert [(example.id, example.detail) for example in report.examples] == [(plan.id, detail)]


async def test_a_ruling_that_differs_is_reported(local):
    async with local.client() as client:
        await client.call("shop.cancel_order", {"order_id": 7})
    edit(local, '"effect":"deny","reason"', '"effect":"allow","reason"')
    report = await replay(local.history())
    assert (report.rulings.different, report.passed) == (1, False)


async def test_plans_of_other_ranking_code_are_reported_as_such(local, monkeypatch):
    monkeypatch.setattr(planning, "RANKING_VERSION", "ranking-earlier")
    async with local.client() as client:
        await client.plan("order", only=["shop.get_order"])
        await client.plan("weather", only=["sky.forecast"])
    edit(local, '"endpoint":"forecast"', '"endpoint":"air_quality"')
    report = await replay(local.history())
    assert (report.identical, report.other_version, report.other_version_changed) == (0, 2, 1)
    assert report.passed


async def test_replay_says_where_redaction_limits_it(local):
    async with local.client('[routes."shop.get_order"]\nsensitive = ["order_id"]\n') as client:
        await client.plan("order", only=["shop.get_order"], arguments={"order_id": 7_654_321})
        await client.plan("look up order 7654321", only=["shop.get_order"])
    report = await replay(local.history())
    assert (report.different, report.passed) == (0, True)
    assert report.redacted >= 1 and report.examples[0].detail.startswith("order_id redacted")


async def test_missing_history_fails_replay_rather_than_passing_unchecked(local):
    async with local.client() as client:
        await client.plan("status of order 7")
    report = await replay(History(local.reader, InMemoryRegistry().log))
    assert (report.unavailable, report.passed) == (1, False)
    local.sql('DELETE FROM audit_records WHERE instr(data, \'"kind":"policy"\')')
    assert "does not hold policy-" in (await replay(local.history())).examples[0].detail


async def test_a_filtered_replay_finds_configuration_from_before_its_start(local):
    async with local.client() as client:
        await client.plan("status of order 7")
        plan = await client.as_caller("mallory").plan("weather forecast for Oslo", runnable=True)
    (entry,) = await local.reader.find(plan.id)
    report = await replay(local.history(), Filter(since=entry.at))
    assert (report.total, report.identical) == (1, 1)


def imported_by(path, found):
    found.add(path)
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "routebus":
            names = [f"{node.module}.{alias.name}" for alias in node.names]
            package = importlib.util.find_spec(node.module).submodule_search_locations
            for spec in map(importlib.util.find_spec, names if package else [node.module]):
                if spec and Path(spec.origin) not in found:
                    imported_by(Path(spec.origin), found)
    return found


def test_the_ranking_version_covers_all_that_the_pipeline_imports():
    """When this fails, add the module to `SOURCES`."""
    used = imported_by(ROOT / "planning/pipeline.py", set()) - set(ROOT.glob("base/*.py"))
    assert ROOT / "ranking/ranking.py" in used
    assert used - set(ranking_version.source_files()) == set()


def test_the_ranking_version_follows_the_ranking_code_and_nothing_else(tmp_path):
    copy = Path(shutil.copytree(ROOT, tmp_path / "copy", ignore=shutil.ignore_patterns("__pycache__")))
    before = ranking_version.ranking_version(copy)
    (copy / "client.py").write_text("")
    (ranking := copy / "ranking/ranking.py").write_bytes(ranking.read_bytes().replace(b"\n", b"\r\n"))
    assert ranking_version.ranking_version(copy) == before
    ranking.write_bytes(ranking.read_bytes() + b"BOOST = 2\n")
    assert ranking_version.ranking_version(copy) != before
