import json
import os
import subprocess
import sys

import pytest

from tests.support import needs
from tests.support.cli import COMMAND, routebus
from tests.support.http import Reply
from tests.support.shop import BIKE

APPROVAL = '[[policy.rules]]\neffect = "require_approval"\noperation = "shop.create*"\n'


def test_exit_codes(db, shop):
    shop.reply(Reply(404), path="/bikes/8")
    expected = [
        (0, "plan", "list the bikes in stock"),
        (0, "run", "get the bike with id 7"),
        (1, "call", "shop.getBike", "--args", '{"id": 8}'),
        (1, "call", "shop.getBike"),
        (2, "call", "shop.getBike", "--args", "[1]"),
        (2, "plan", "list bikes", "--arg", "nameless"),
        (2, "plan", "list bikes", "--max-calls", "0"),
        (2, "plan", " "),
        (2, "plan"),
        (2, "result", "exec-none"),
        (3, "plan", "will it rain on the moon"),
        (3, "run", "get a bike by its id"),
        (4, "run", "delete the bike with id 7"),
        (4, "policy", "explain", "shop.deleteBike"),
    ]
    for code, *arguments in expected:
        for flags in ([], ["--json"]):
            ran = db(*arguments, *flags)
            assert ran.code == code, (arguments, ran)
            assert ran.err.startswith("error: ") if code == 2 else (ran.json if flags else ran.out)
    assert {request.method for request in shop.requests} == {"GET"}


def test_run_prints_an_execution(db):
    execution = db("run", "get the colour of the bike with id 7", "--json").json
    (result,) = execution["results"]
    assert (result["route"], result["status"], result["warnings"]) == ("shop.getBike", "ok", [])
    assert (result["arguments"], result["data"]) == ({"id": 7}, {"id": 7, "colour": "green"})
    assert "shop.getBike" in db("audit", "show", execution["id"]).out
    assert db("feedback", execution["plan_id"], "--wrong", "--route", "shop.listBikes").code == 0


@pytest.mark.parametrize("text", ["1.10", "true", "null", "007", "[draft]", '{"a": 1}', "a=b", ""])
def test_a_typed_argument_takes_the_type_that_the_schema_wants(db, shop, tmp_path, text):
    (tmp_path / "routebus.toml").write_text("[policy]\nallow_mutations = true")
    for command in (["run", "create an order"], ["call", "shop.createOrder"]):
        assert db(*command, "--arg", f"item={text}", "--arg", "amount=2").code == 0
    assert shop.orders == [{"item": text, "amount": 2}] * 2


def test_a_batch_gives_a_line_for_each_line_in_order(shop, tmp_path):
    queries = [f"get the bike with id {number}\u2028" for number in range(40)] + ["will it rain"]
    lines = [json.dumps({"query": query, "label": 1}, ensure_ascii=False) for query in queries]
    (tmp_path / "good.jsonl").write_text("\r\n".join(lines) + "\r\n\r\n", "utf-8-sig", newline="")
    ran = routebus("plan", "--batch", "good.jsonl", "--catalog", shop.file)
    assert (ran.code, [plan["query"] for plan in ran.lines]) == (0, queries)
    (tmp_path / "bad.jsonl").write_text(f"{lines[0]}\n{{oops\n{lines[1]}\n")
    ran = routebus("plan", "--batch", "bad.jsonl", "--catalog", shop.file)
    assert (ran.code, ["error" in line for line in ran.lines]) == (2, [False, True, False])
    assert "line 2" in ran.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.jsonl", "good.jsonl", "shop.json"]


def test_approvals_from_the_command_line(db, shop, tmp_path):
    (tmp_path / "routebus.toml").write_text(APPROVAL)
    order = ["call", "shop.createOrder", "--args", '{"item": "bell"}', "--idempotency-key", "k", "--json"]
    parked = db(*order)
    assert (parked.code, db(*order).json) == (4, parked.json)
    approval = db("approvals", "list", "--json").json["id"]
    assert approval in db("approvals", "list").out
    assert db("approvals", "approve", approval).code == 0
    assert db("approvals", "reject", approval).code == 2
    assert db(*order, "--wait").json == db("result", approval, "--json").json
    assert shop.orders == [{"item": "bell"}]


def test_settling_from_the_command_line(db, shop, tmp_path):
    (tmp_path / "routebus.toml").write_text("[policy]\nallow_mutations = true")
    shop.reply(Reply(drop=True), path="/orders")
    assert db("call", "shop.createOrder", "--arg", "item=bell").code == 1
    assert db("unknown", "settle", db("unknown", "list", "--json").json["id"], "not_sent").code == 0
    assert db("unknown", "list", "--json").out == ""


def test_what_a_tool_says_stays_text(db, shop):
    shop.reply(Reply(body="\x1b[2J[bold]hi", headers={"Content-Type": "text/plain"}), path="/bikes")
    assert "\\x1b[2J[bold]hi" in db("call", "shop.listBikes").out
    assert db("call", "shop.getBike", "--arg", "id=7", "--json").json["results"][0]["data"] == BIKE


def test_doctor_names_the_safeguards_that_match_nothing(db, tmp_path):
    def notes(text):
        (tmp_path / "routebus.toml").write_text(text)
        return [line["detail"] for line in db("doctor", "--json").lines if line["status"] == "note"]

    sensitive = '[routes."shop.*"]\nsensitive = ["item"]\n'
    assert notes(APPROVAL + sensitive) == []
    assert notes(APPROVAL.replace("create", "Create") + sensitive.replace("item", "itme")) == [
        "policy rule 1: 'shop.Create*' matches no route",
        "[routes]: no route of 'shop.*' declares the argument 'itme'",
    ]
    assert "absent.json does not exist" in notes('[tools.other]\nopenapi = "absent.json"')[0]
    (tmp_path / "web.key").write_text("secret")
    tool = '[tools.shop]\nbase_url = "http://127.0.0.1:9"\nheaders.Key = "file:{group}.key"\n'
    groups = 'callers = ["group:web", "group:data", "group:dta"]\n[groups]\nweb = []\ndata = []\nsre = []'
    assert notes(tool + groups) == [
        "here, the group data has no credential",
        "tools.shop.callers: 'group:dta' matches no group of [groups]",
    ]


def test_missing_things_get_a_message(shop, tmp_path):
    (tmp_path / "text.db").write_text("not a database, but long enough to be read as one" * 9)
    server = f"nats://127.0.0.1:{needs.free_port()}"
    for code, words, *options in [
        (1, "routebus up", "--server", server),
        (2, "not a NATS address", "--server", "http://127.0.0.1"),
        (2, "routebus tools add", "--db", "none.db"),
        (2, "cannot open text.db", "--db", "text.db"),
        (2, "none.json", "--catalog", "none.json"),
        (2, "cannot read", "--catalog", shop.file, "--config", "none.toml"),
        (2, "choose one", "--catalog", shop.file, "--server", server),
    ]:
        ran = routebus("plan", "list bikes", "--json", *options)
        assert (ran.code, ran.out) == (code, "") and words in ran.err, ran
    findings = routebus("doctor", "--server", server, "--json")
    assert findings.code == 1 and {line["check"]: line["status"] for line in findings.lines}["nats"] == "fail"


@pytest.mark.parametrize(
    "program",
    [
        "import routebus",
        "from routebus import SchemaPlanner, Client, LocalClient",
        "from routebus_services.cli.main import application as a; a()(['--help'], standalone_mode=False)",
    ],
)
def test_nothing_heavy_is_loaded(program):
    check = "import sys; print('loaded:', *{'torch', 'onnxruntime', 'mcp', 'faststream'} & set(sys.modules))"
    done = subprocess.run([sys.executable, "-c", f"{program}; {check}"], capture_output=True, text=True)
    assert done.stdout.splitlines()[-1] == "loaded:", done.stderr


def test_output_is_utf8_in_any_locale(shop):
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = subprocess.run(
        [*COMMAND, "plan", "get bike 7", "--catalog", shop.file], env=env, capture_output=True
    )
    assert "id = 7 from “7”" in done.stdout.decode()


@pytest.mark.parametrize(
    "words",
    [
        ["plan", "what is in the caf\udce9 window"],
        ["plan", "add a bike", "--arg", "colour=caf\udce9"],
        ["plan", "add a bike", "--arg", "caf\udce9=1"],
    ],
)
def test_a_command_line_that_is_not_utf8_is_refused(db, words):
    ran = db(*words)
    assert (ran.code, "give the text as UTF-8" in ran.err) == (2, True), ran


def test_call_chooses_from_a_list(db, shop):
    shop.reply(Reply(json=[{"id": n, "price": n % 3} for n in range(9)]), path="/bikes")
    call = ("call", "shop.listBikes", "--where", "price>0")
    assert db(*call, "--count", "--json").json["results"][0]["data"] == {"count": 6}
    first = db(*call, "--order", "-id", "--limit", "2", "--field", "id")
    assert first.code == 0 and "part of 6 records" in first.out
    cursor = first.out.partition("--cursor ")[2].partition("`")[0]
    rest = db("call", "shop.listBikes", "--cursor", cursor, "--json").json["results"][0]["data"]
    assert [bike["id"] for bike in rest] == [5, 4]
    assert db("call", "shop.listBikes", "--where", "price").code == 2
