"""`routebus eval` and `routebus calibrate`, as a user runs them."""

import json
from xml.etree import ElementTree

import pytest

from routebus.review.evaluation.cases import Case
from routebus.review.evaluation.outcomes import Judged, score
from routebus_contracts.plans import ExecutionPlan, ToolCall, Unplaced
from routebus_contracts.selections import Lookup
from routebus_services.cli.evaluate import _report_miss
from tests.support.cli import routebus

TEXT = {"type": "string"}
CATALOG = [
    {
        "tool": "home",
        "description": "",
        "endpoints": [
            {
                "name": "forecast",
                "description": "Get the weather forecast for a city",
                "input_schema": {"type": "object", "properties": {"city": TEXT}, "required": ["city"]},
            },
            {"name": "balance", "description": "Get a bank balance", "input_schema": {"type": "object"}},
        ],
    }
]
CASES = [
    {
        "query": "weather forecast for Zürich",
        "expected": ["home.forecast"],
        "arguments": {"city": ["zürich"]},
    },
    {"query": "weather forecast for Oslo", "expected": ["home.forecast"], "arguments": {"city": ["Bergen"]}},
    {"query": "get my bank balance", "expected": ["home.balance"]},
    {"id": "unfair", "query": "weather forecast", "expected": ["home.balance"]},
    {"query": "write a poem", "expected": []},
    {"query": "the balance of power", "expected": []},
]
FIGURES = {
    "suite": "cases",
    "cases": 6,
    "top1": 75.0,
    "recall5": 75.0,
    "supported": 75.0,
    "rejection": 50.0,
    "overall": 66.7,
    "exact_arguments": 50.0,
    "right_values": 50.0,
    "would_run_right": 50.0,
    "would_run_otherwise": 33.3,
}
LINES = [json.dumps(case, ensure_ascii=False) for case in CASES]
CLEAN = "\n".join(LINES) + "\n"


@pytest.fixture
def run(tmp_path):
    (tmp_path / "catalog.json").write_text(json.dumps(CATALOG))

    def run(command, *options, cases=CLEAN):
        (tmp_path / "cases.jsonl").write_bytes(cases if isinstance(cases, bytes) else cases.encode())
        return routebus(command, tmp_path / "cases.jsonl", "--catalog", tmp_path / "catalog.json", *options)

    return run


@pytest.mark.parametrize(
    "cases",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        "\r\n".join(LINES),
        "\r".join(LINES),
        "\n \n" + "  \n\n\t".join(LINES) + "\n\n",
    ],
    ids=["clean", "bom", "crlf", "cr", "blank lines"],
)
def test_eval_gives_the_same_figures_however_the_file_is_saved(run, cases):
    ran = run("eval", "--json", cases=cases)
    assert (ran.code, ran.json) == (0, FIGURES)


def test_eval_prints_a_table_and_the_misses(run):
    out = run("eval", "--misses").out
    assert "cases unfair: weather forecast\n  expected home.balance\n  got      home.forecast" in out
    assert "cases line 2:" in out and "Bergen" in out
    assert 'would run home.forecast {"city": "Oslo"}' in out and "missing  city" in out
    *_, routing, _, _, calls = out.splitlines()
    assert routing.split() + calls.split()[1:] == list(map(str, FIGURES.values()))


def call(name, lookups=(), missing=(), **arguments):
    extras = {"lookups": list(lookups), "missing_required_arguments": list(missing)}
    return ToolCall(tool="t", endpoint=name, schema_fingerprint="", arguments=arguments, **extras)


def judged(label, *calls, unplaced=()):
    query = "close 7 if idle"
    plan = ExecutionPlan(query=query, registry_version=1, calls=list(calls), unplaced=list(unplaced))
    return Judged(Case(query=query, **label), [], calls[0].route if calls else None, 1.0, plan=plan)


ONE = {"expected": ["t.a", "t.b"], "arguments": {"n": [7], "note": ["x", None]}}
BOTH = ONE | {"tags": ["multi"]}
IF_IDLE = Unplaced(start=8, end=15, kind="condition")


@pytest.mark.parametrize(
    ("outcome", "right", "otherwise"),
    [
        (judged(ONE, call("a", n=7)), 100, 0),
        (judged(ONE, call("b", n=7, note="x")), 100, 0),
        (judged({"expected": ["t.a"]}, call("a", n=1)), 100, 0),
        (judged(BOTH, call("b", n=1), call("a", n=7)), 100, 0),
        (judged(ONE, call("c", n=7)), 0, 100),
        (judged(ONE, call("a", n=8)), 0, 100),
        (judged(ONE, call("a")), 0, 100),
        (judged(ONE, call("a", n=7, force=True)), 0, 100),
        (judged(ONE, call("a", [Lookup(route="t.me", argument=["owner"])], n=7)), 0, 100),
        (judged(ONE, call("a", n=7), call("b", n=7)), 0, 100),
        (judged(BOTH, call("a", n=7)), 0, 100),
        (judged(BOTH, call("a", n=1), call("b", n=7)), 0, 100),
        (judged(ONE | {"tags": ["multi", "ordered"]}, call("b"), call("a", n=7)), 0, 100),
        (judged({"expected": []}, call("a")), None, 100),
        (judged({"expected": []}), None, 0),
        (judged(ONE), 0, 0),
        (judged(ONE, call("a", missing=["n"])), 0, 0),
        (judged(ONE, call("a", n=7), unplaced=[IF_IDLE]), 0, 0),
    ],
)
def test_a_plan_would_run_right_only_with_exactly_the_labelled_calls(outcome, right, otherwise):
    scores = score("cases", [outcome])
    assert (scores.would_run_right, scores.would_run_otherwise) == (right, otherwise)


def test_a_miss_quotes_the_unplaced_words(capsys):
    outcome = judged(ONE, call("a", n=7), unplaced=[IF_IDLE])
    _report_miss("cases", outcome, as_json=True)
    assert json.loads(capsys.readouterr().out)["unplaced"] == [{"words": "if idle", "kind": "condition"}]
    _report_miss("cases", outcome, as_json=False)
    assert 'unplaced "if idle" (condition)' in capsys.readouterr().out


def test_a_folder_of_suites_gives_a_row_each_and_their_mean(tmp_path):
    for name, lines in (("all", LINES), ("easy", LINES[:1])):
        (tmp_path / name).mkdir()
        (tmp_path / name / "catalog.json").write_text(json.dumps(CATALOG))
        (tmp_path / name / "cases.jsonl").write_text("\n".join(lines), encoding="utf-8")
    rows = routebus("eval", tmp_path, "--json").lines
    assert [(row["suite"], row["top1"]) for row in rows] == [("all", 75), ("easy", 100), ("mean", 87.5)]


def test_a_multi_case_counts_the_share_of_its_routes(run):
    case = {"query": "bank balance", "expected": ["home.balance", "home.forecast"]}
    assert run("eval", "--json", cases=json.dumps(case)).json["recall5"] == 100
    assert run("eval", "--json", cases=json.dumps(case | {"tags": ["multi"]})).json["recall5"] == 50


@pytest.mark.parametrize(
    ("cases", "said"),
    [
        (f"{LINES[0]}\n\n{LINES[1]},", "line 3"),
        (f"# cases\n{CLEAN}", "line 1"),
        (json.dumps(CASES), "Each line is one case"),
        ('{"query": "rain"}', "`expected`"),
        ('{"query": "rain", "expected": "home.forecast"}', "$.expected"),
        ('{"query": " ", "expected": []}', "`query` must have"),
        ('{"query": "rain", "expected": [], "arguments": {"city": ["Oslo"]}}', "needs an `expected` route"),
        ('{"query": "rain", "expected": ["other.forecast"]}', "not registered (other.forecast)"),
        ("\n", "holds no cases"),
        (CLEAN.encode("utf-16"), "save it as UTF-8"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_refused_with_its_cause(run, cases, said):
    ran = run("eval", cases=cases)
    assert (ran.code, ran.out) == (2, "")
    assert said in " ".join(ran.err.split())


def test_a_mistyped_label_among_good_ones_is_reported(run):
    ran = run("eval", cases=CLEAN + '{"query": "rain", "expected": ["home.forcast"]}')
    assert ran.code == 0
    assert "home.forcast" in ran.err


@pytest.mark.parametrize(("rate", "rejection"), [(0, 100), (0.5, 50)])
def test_the_calibrated_threshold_does_what_calibrate_says(run, tmp_path, rate, rejection):
    cases = CLEAN + '{"query": "is the bank open or shut on public holidays", "expected": ["home.balance"]}'
    chosen = run("calibrate", "--false-route-rate", rate, "--json", cases=cases).json
    printed = run("calibrate", "--false-route-rate", rate, cases=cases).out
    (tmp_path / "fitted.toml").write_text(printed.partition("routebus.toml:")[2])
    figures = run("eval", "--config", tmp_path / "fitted.toml", "--json", cases=cases).json
    assert figures["rejection"] == 100 * (1 - chosen["false_routes"]) == rejection
    assert figures["supported"] == pytest.approx(100 * chosen["supported"])


def test_cases_that_no_threshold_changes_do_not_turn_abstention_off(run):
    ran = run("calibrate", "--json", cases=f"{LINES[2]}\n{LINES[4]}")
    assert ran.json["threshold"] > 0.3
    assert "too few" in ran.err


def test_calibrate_draws_the_curve(run, tmp_path):
    points = run("calibrate", "--curve", tmp_path / "curve.svg", "--json").json["curve"]
    lines = ElementTree.parse(tmp_path / "curve.svg").findall("{*}polyline")
    assert [len(line.get("points").split()) for line in lines] == [len(points)] * 3


@pytest.mark.parametrize(
    ("options", "cases", "said"),
    [
        ([], LINES[0], '"expected": []'),
        (["--curve", "curve.png"], CLEAN, "curve.svg"),
        (["--false-route-rate", "5"], CLEAN, "false-route-rate"),
    ],
    ids=["no off-topic case", "not svg", "a percentage"],
)
def test_calibrate_refuses_what_it_cannot_do(run, options, cases, said):
    ran = run("calibrate", *options, cases=cases)
    assert ran.code == 2
    assert said in " ".join(ran.err.split())
