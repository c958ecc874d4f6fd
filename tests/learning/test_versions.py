"""What is learned as a version of the registry, and as the commands show it."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from routebus import InMemoryRegistry, RegistrationError, SchemaPlanner, SQLiteRegistry
from routebus.base.errors import StorageFormatError
from routebus.catalog.lessons import Example, Lessons
from routebus.registry import lessons as stored
from routebus.registry.log import CommitLog
from routebus_contracts.specs import ToolSpec
from tests.learning import office
from tests.learning.office import FUTURE, PAST
from tests.support import needs
from tests.support.cli import routebus

LESSONS = Lessons(
    examples={"office.getMenu": [Example("lunch", "ann")], "office.getDesk": [Example("cubicle")]},
    weights={"lexical": {"words": 9.5}},
)


@pytest.fixture
async def log():
    log = InMemoryRegistry().log
    await log.teach(LESSONS, await log.put([office.tool()]))
    return log


async def taught(log, version=None):
    return list((await CommitLog(log.store).snapshot(version)).lessons.examples)


async def test_lessons_survive_a_re_import_and_lapse_with_their_route(log):
    await log.put([office.tool(suffix=", reworded")], replace=True)
    assert (await log.snapshot()).lessons == LESSONS
    await log.put([office.tool(without=["getMenu"])], replace=True)
    await log.put([office.tool()], replace=True)
    assert await taught(log) == ["office.getDesk"]
    await log.remove(["office"])
    await log.put([office.tool()])
    assert await taught(log) == []
    assert [await taught(log, version) for version in (1, 2)] == [[], list(LESSONS.examples)]
    await log.rollback(2)
    assert (await log.snapshot()).lessons == LESSONS


async def test_a_reader_that_starts_after_many_versions_has_them(log):
    for number in range(101):
        await log.put([ToolSpec(name=f"other{number}", endpoints=office.tool().endpoints[:1])])
    assert await taught(log) == list(LESSONS.examples)


async def test_lessons_measured_on_an_older_version_are_refused(log):
    with pytest.raises(RegistrationError, match="changed meanwhile"):
        await log.teach(Lessons(), 1)


async def test_a_newer_format_is_named(log, monkeypatch):
    monkeypatch.setattr(stored, "FORMAT", 2)
    await log.teach(LESSONS, 2)
    monkeypatch.undo()
    with pytest.raises(StorageFormatError, match="format 2; upgrade"):
        await log.snapshot()


def test_format_1_opens_whole(tmp_path):
    """The fixture is never regenerated: a new format gets a new one."""
    file = shutil.copy(needs.ROOT / "tests/fixtures/lessons-1/routebus.sqlite", tmp_path)
    with SQLiteRegistry(file) as registry:
        assert registry.snapshot(None).lessons == LESSONS
        assert SchemaPlanner(registry).plan("cubicle").candidates[0].route == "office.getDesk"


@pytest.fixture
def db(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with SQLiteRegistry("r.db") as registry:
        registry.register(office.tool())
    lines = (json.dumps({"query": query, "expected": [route]}) for query, route in PAST)
    (tmp_path / "cases.jsonl").write_text("\ufeff" + "\r\n".join(lines), encoding="utf-8")
    return "--db", "r.db"


def test_the_commands_try_commit_show_and_undo_it(db):
    query, route = next(pair for pair in FUTURE if "lunch" in pair[0])

    def planned():
        return routebus("plan", query, *db, "--json").json | {"id": "", "registry_version": 0}

    before = planned()
    tried = routebus("audit", "what-if", "--learn", "--cases", "cases.jsonl", *db, "--json")
    assert [(change["kind"], change["after"]) for change in tried.json["changes"]] == [("rerouted", route)]
    dry = routebus("learn", "cases.jsonl", *db, "--dry-run")
    assert all(word in dry.out for word in ("top-1", "rejection", "would run the wrong route"))
    assert "measuring" in dry.err and planned() == before

    assert "`routebus tools rollback 1` undoes it" in routebus("learn", "cases.jsonl", *db).out
    assert planned()["calls"][0]["endpoint"] == "getMenu"
    assert routebus("learn", "cases.jsonl", *db, "--json").json["registry_version"] is None
    assert [line["action"] for line in routebus("tools", "history", *db, "--json").lines] == ["learn", "put"]
    routebus("tools", "rollback", 1, *db)
    assert planned() == before
    replay = routebus("audit", "replay", *db, "--json").json
    assert replay["identical"] == replay["total"] == 4
    assert routebus("audit", "verify", *db).code == 0


def test_cases_for_another_catalog_are_refused(db, tmp_path):
    (tmp_path / "other.jsonl").write_text('{"query": "x", "expected": ["shop.getBike"]}')
    ran = routebus("learn", "other.jsonl", *db)
    assert ran.code == 2 and "shop.getBike" in ran.err


def test_damaged_lessons_are_named_and_a_rollback_gets_past_them(db):
    routebus("learn", "cases.jsonl", *db)
    with closing(sqlite3.connect("r.db")) as file, file:
        file.execute("UPDATE registry SET value = x'00' WHERE key LIKE 'lessons.%'")
    assert "missing or damaged" in routebus("plan", "garage permit", *db).err
    assert routebus("tools", "rollback", 1, *db).code == 0
    assert routebus("plan", "garage permit", *db).code == 0
