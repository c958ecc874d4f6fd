"""The specification's own examples, names and signatures, read from the specification."""

import asyncio
import dataclasses
import inspect
import re

import pytest

import routebus
from routebus import PlanningError, SchemaPlanner
from tests.planning.catalog import registry, routes
from tests.planning.drivers import picks, selecting
from tests.support import needs

PACKAGE = "schemarouter"
_CODE = re.compile(r"from \w+[\w.]* import |\w+ = \w+\(|async def | {4}|\)$|$")


def page(name):
    return needs.data("spec", name).read_text("utf-8").replace(PACKAGE, "routebus")


def examples():
    """The runs of lines that are Python, in a page of plain text."""
    text = "".join(
        f"{line}\n" if _CODE.match(line) else "\0" for line in page("decision-backends.txt").splitlines()
    )
    return [block for block in text.split("\0") if re.search(r"^\w+ = \w+\(", block, re.MULTILINE)]


def run(marker):
    """Execute the one example that holds `marker`, given what it takes for granted."""

    async def cloud(payload):
        return selecting(payload["options"][-1]["id"])

    [code] = [block for block in examples() if marker in block]
    given = {
        "registry": registry(),
        "my_decision_model": picks("weather.get_alerts"),
        "existing_cloud_model_json_call": cloud,
        "embed_batch": lambda texts: [
            [1, 0] if n == 0 or "alerts" in t else [0, 1] for n, t in enumerate(texts)
        ],
    }
    exec("from routebus import *", given)
    exec(code, given)
    return given


def test_every_example_on_the_page_is_run_below():
    assert len(examples()) == 8


def test_the_opt_in_example():
    assert routes(run("my_decision_model")["planner"].plan("weather forecast")) == ["weather.get_alerts"]


def test_the_field_selection_example():
    backend = routebus.CallableDecisionBackend(picks("humidity"))
    planner = SchemaPlanner(
        registry(), decision_backend=backend, decision_policy=run("field_selection")["policy"]
    )
    assert planner.plan("weather forecast").calls[0].fields == ["station_id", "humidity"]


@pytest.mark.parametrize(
    ("verdict", "expected"), [("sufficient", ["materials.get_electronic"]), ("insufficient", [])]
)
def test_the_evidence_example(verdict, expected):
    made, backend = run("evidence_sufficiency"), routebus.CallableDecisionBackend(picks(verdict))
    planner = SchemaPlanner(registry(), decision_backend=backend, decision_policy=made["policy"])
    assert routes(planner.plan(made["request"])) == expected


def test_the_cloud_example_needs_the_async_path():
    planner = run("cloud_decider")["planner"]
    assert routes(asyncio.run(planner.aplan("weather forecast"))) == ["weather.get_alerts"]
    with pytest.raises(PlanningError, match="aplan"):
        planner.plan("weather forecast")


def test_the_embedding_example():
    policy = routebus.DecisionPolicy(enabled=True, endpoint_selection=True)
    planner = SchemaPlanner(
        registry(), decision_backend=run("embed_batch")["backend"], decision_policy=policy
    )
    assert routes(planner.plan("weather forecast")) == ["weather.get_alerts"]


@pytest.mark.parametrize("name", ["JevDecisionBackend", "LayaDecisionBackend", "OllamaDecisionBackend"])
def test_the_provider_examples_build_a_backend(name):
    backend = run(name)["backend"]
    assert type(backend).__name__ == name
    assert callable(backend.decide)


def test_every_name_in_the_reference_is_exported():
    names = re.findall(r"^routebus\.(\w+)", page("planning-and-registry.txt"), re.MULTILINE)
    assert len(names) == 17
    assert [name for name in names if name not in routebus.__all__] == []


@pytest.mark.parametrize("name", routebus.__all__)
def test_each_exported_name_loads(name):
    assert getattr(routebus, name).__name__ == name


def test_every_signature_in_the_reference_holds():
    found = re.findall(r"^(\w+)(\(\w+: .*\))(?: -> \w+)?$", page("planning-and-registry.txt"), re.MULTILINE)
    assert len(found) == 6
    for name, text in found:
        stub = {}
        exec(f"from __future__ import annotations\ndef specified{text}: ...", stub)
        specified = list(inspect.signature(stub["specified"]).parameters.values())
        ours = getattr(routebus, name, None) or getattr(SchemaPlanner(registry()), name)
        actual = list(inspect.signature(ours).parameters.values())
        shape = [
            [(p.name, p.kind, p.default) for p in each[: len(specified)]] for each in (actual, specified)
        ]
        assert shape[0] == shape[1], name
        assert all(p.kind is p.KEYWORD_ONLY and p.default is not p.empty for p in actual[len(specified) :])


def test_the_kinds_of_class_are_as_specified():
    assert all(
        dataclasses.is_dataclass(getattr(routebus, n))
        for n in ("ExecutionPolicy", "PolicyRule", "PolicyDecision")
    )
    assert isinstance(registry(), routebus.ToolRegistry)
    assert isinstance(routebus.KeywordAnalyzer(), routebus.QueryAnalyzer)
    assert isinstance(routebus.ModelQueryAnalyzer(dict), routebus.QueryAnalyzer)
    assert inspect.iscoroutinefunction(SchemaPlanner.aplan_with_additional_availability)


@pytest.mark.parametrize(
    ("model", "values"),
    [
        (routebus.ExecutionPlan, {"query": "q", "registry_version": 1}),
        (routebus.PlanCoverage, {}),
        (routebus.SemanticFieldRequirement, {"semantic_id": "band_gap"}),
    ],
)
def test_plan_models_are_strict_and_survive_json(model, values):
    assert model.model_validate_json(model(**values).model_dump_json()) == model(**values)
    with pytest.raises(TypeError, match="surplus"):
        model(**values, surplus=1)
    with pytest.raises(ValueError, match="surplus"):
        model.model_validate(values | {"surplus": 1})
