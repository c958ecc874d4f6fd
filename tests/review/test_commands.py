"""`routebus audit`, as people and scripts call it."""

import asyncio
import json
import shutil
import sys
from pathlib import Path

import pytest

from tests.journal import shop
from tests.journal.events import refusal
from tests.review.test_fixture import EXPORT, FIXTURE
from tests.support.bus import Bus, configured


@pytest.fixture
def db(tmp_path):
    return ["--db", shutil.copy(FIXTURE / "log.db", tmp_path)]


async def test_every_command_works_on_the_bus(nats_server, tmp_path, cli):
    server = ["--server", nats_server.url]
    assert "no audit log yet" in (await cli("tail", *server)).err
    async with Bus(nats_server.url, configured(tmp_path, shop.TOOLS)) as bus:
        await bus.register(shop.tool("shop"))
        await bus.start()
        plan, execution = await bus.client.run("cancel order 7")
        await bus.client.feedback(plan.id, correct=True)
    Path("laxer.toml").write_text("[policy]\nallow_mutations = true\n")
    for arguments, code, expected in [
        (
            ["tail", "--status", "denied"],
            0,
            f"{execution.id} finished   anonymous: shop.cancel_order ended denied",
        ),
        (["show", execution.id], 0, "shop.cancel_order  (chosen)"),
        (["stats"], 0, "1 routed, 1 denied"),
        (["export", "--format", "csv"], 0, ",cancel order 7,"),
        (["feedback"], 0, '"expected":["shop.cancel_order"]'),
        (["verify"], 0, "intact"),
        (["replay"], 0, "1 of 1 plans identical"),
        (["what-if", "--config", "laxer.toml"], 1, "shop.cancel_order: deny -> allow"),
        (["what-if", "--config", "laxer.toml", "--allow", "newly-allowed"], 0, "newly allowed: 1"),
        (["what-if", "--config", tmp_path / "routebus.toml"], 0, "0 of 1 recorded requests would change"),
        (["what-if", "--config", "laxer.toml", "--caller", "nobody"], 1, "0 of 0"),
        (["retention"], 0, "kept for good"),
    ]:
        ran = await cli(*arguments, *server)
        assert ran.code == code and expected in ran.out, (arguments, ran)


@pytest.mark.parametrize("command", ["tail", "stats", "shadow", "feedback"])
async def test_an_export_reads_like_the_log_it_came_from(cli, db, command):
    stored, exported = await cli(command, "--json", *db), await cli(command, "--json", "--file", EXPORT)
    assert stored.rows and stored.rows == exported.rows
    assert (await cli(command, *db)).out == (await cli(command, "--file", EXPORT)).out != ""


async def test_an_export_is_verified_and_damage_exits_1(cli, db):
    assert (await cli("export", *db, "-o", "log.jsonl")).code == 0
    assert (await cli("verify", "log.jsonl")).code == 0
    assert (await cli("replay", "--file", "log.jsonl", *db, "--json")).rows[0]["total"] == 6
    assert (await cli("verify", "log.jsonl", "--key", "ab" * 32)).code == 1
    Path("log.jsonl").write_bytes(EXPORT.read_bytes().replace(b'"by":"bob"', b'"by":"eve"'))
    ran = await cli("verify", "--file", "log.jsonl", "--save-checkpoint", "none.json", "--json")
    assert ran.code == 1 and not Path("none.json").exists()
    assert [(damage["kind"], damage["where"]) for damage in ran.rows[0]["damage"]] == [("edited", "line 14")]


async def test_a_checkpoint_is_renewed_only_while_the_log_still_holds_it(cli, local):
    db, renew = ["--db", local.db], ["--checkpoint", "seen.json", "--save-checkpoint", "seen.json"]
    key = ["--key", (await cli("key")).out]
    async with local.client() as client:
        await client.plan("one")
        assert (await cli("verify", *db, "--save-checkpoint", "seen.json")).code == 0
        await client.plan("two")
    assert (await cli("verify", *db, "--save-checkpoint", "seen.json")).code == 2
    ran = await cli("verify", *db, *renew, *key)
    assert ran.code == 0 and "not checked" not in ran.out
    seen = Path("seen.json").read_text()
    local.sql("DELETE FROM audit_records WHERE position = (SELECT last FROM audit_state)")
    local.sql("UPDATE audit_state SET last = last - 1")
    assert (await cli("verify", *db)).code == 0
    assert (await cli("verify", *db, *renew)).code == 1
    assert Path("seen.json").read_text() == seen


async def test_replay_exits_1_when_a_plan_differs(cli, local):
    async with local.client() as client:
        await client.plan("weather", only=["sky.forecast"])
    local.sql(
        'UPDATE audit_records SET data = replace(data, \'"endpoint":"forecast\', \'"endpoint":"other\')'
    )
    ran = await cli("replay", "--db", local.db)
    assert ran.code == 1 and "was sky.other, now sky.forecast" in ran.out


async def test_what_if_gates_a_changed_document(cli, tmp_path):
    def document(**operation):
        paths = {"/pets": {"get": {"operationId": "listPets", "summary": "List pets", **operation}}}
        Path("pets.json").write_text(json.dumps({"openapi": "3.0.0", "info": {}, "paths": paths}))

    db = ["--db", tmp_path / "pets.db"]
    document()
    await cli("add", "pets.json", "--base-url", "http://127.0.0.1:9", *db, command="tools")
    assert (await cli("list pets", *db, command="plan")).code == 0
    assert (await cli("what-if", "--tool", "pets.json", *db)).code == 0
    document(parameters=[{"name": "owner", "in": "query", "required": True, "schema": {"type": "integer"}}])
    ran = await cli("what-if", "--tool", "pets.json", *db, "--json")
    assert ran.code == 1 and ran.rows[0]["changes"][0]["after"] == "pets.listPets without owner"


async def test_exported_feedback_is_read_by_eval(cli, local):
    async with local.client() as client:
        for query, route in (("look up an order's status", None), ("compose a sonnet", "sky.forecast")):
            await client.feedback((await client.plan(query)).id, correct=not route, route=route)
    await cli("feedback", "--db", local.db, "-o", "cases.jsonl")
    ran = await cli("cases.jsonl", "--db", local.db, command="eval")
    assert ran.code == 0 and "50.0" in ran.out, ran


async def test_retention_changes_only_when_applied(cli, place):
    await (await place.writer()).record(refusal("kept"))
    Path("routebus.toml").write_text("[audit]\nmax_age_days = 30\nmax_bytes = 1_000_000\n")
    assert (await cli("retention", *place.target, "--json")).rows[0]["in_force"]["max_age"] is None
    (row,) = (await cli("retention", *place.target, "--apply", "--json")).rows
    assert (row["records"], row["in_force"]) == (1, {"max_age": 30 * 86_400, "max_bytes": 1_000_000})


async def test_follow_prints_new_events_as_they_come(place):
    log = await place.writer()
    await log.record(refusal("first"))
    command = [sys.executable, "-m", "routebus_services", "audit", "tail", "--follow", *place.target]
    process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
    try:
        assert b" first " in await process.stdout.readline()
        await log.record(refusal("second"))
        assert b" second " in await process.stdout.readline()
    finally:
        process.terminate()
        await process.communicate()


async def test_a_request_cannot_forge_a_line_or_drive_the_terminal(cli, local):
    async with local.client() as client:
        plan = await client.plan("\x1b[2J[bold]sonnet\nforged \u202e")
        await client.call("no\nforged\x1b[2J.route")
    for arguments in (["tail"], ["show", plan.id], ["stats"]):
        out = (await cli(*arguments, "--db", local.db)).out
        assert "[bold]sonnet" in out and not {"\x1b", "\u202e"} & set(out) and "\nforged" not in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["show", "plan-absent"], "has nothing about plan-absent"),
        (["tail", "--since", "03/04/2026"], "is not a time"),
        (["tail", "--since", "99999999999w"], "is not a time"),
        (["tail", "--since", "1h", "--until", "2h"], "earlier than"),
        (["tail", "--status", "fine"], "choose from routed"),
        (["tail", "--server", "nats://127.0.0.1:9"], "choose one of"),
        (["export", "-o", "."], "exists"),
        (["export", "-o", "absent/log.jsonl"], "cannot write"),
        (["verify", "--key", "xyz"], "64 hex digits"),
        (["verify", "--checkpoint", EXPORT], "is not a checkpoint"),
        (["what-if"], "name a change"),
        (["what-if", "--remove", "absent"], "no tool absent"),
        (["what-if", "--remove", "shop", "--allow", "all"], "--allow takes"),
    ],
)
async def test_bad_input_exits_2_and_names_the_cause(cli, db, arguments, message):
    ran = await cli(*arguments, *db)
    assert (ran.code, ran.out) == (2, "") and message in ran.err
