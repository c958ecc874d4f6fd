"""`ModelQueryAnalyzer`: what a model is shown, what is kept of its answer, and real servers."""

import json

import pytest

from routebus import (
    LocalClient,
    ModelAnalysisError,
    ModelQueryAnalyzer,
    PlanningError,
    PlanRequest,
    SchemaPlanner,
    ToolSpec,
)
from routebus.base.errors import ConfigError
from routebus.config.backends import AnalyzerConfig
from routebus.models.analyzer.build import build_analyzer
from tests.planning.catalog import endpoint, registry, routes, tools
from tests.support import needs
from tests.support.bus import Bus, configured
from tests.support.http import HttpServer, Reply

FORECAST = "weather.get_forecast"
UMBRELLA = "do I need an umbrella up north"


class Model:
    def __init__(self, answer=None, **proposal):
        self.answer, self.briefs = proposal if answer is None else answer, []

    def __call__(self, brief):
        self.briefs.append(brief)
        return self.answer


def planned(model, request, specs=None, **options):
    return SchemaPlanner(registry(specs), ModelQueryAnalyzer(model), **options).plan(request)


def test_a_model_routes_and_fills_what_words_cannot():
    model = Model(preferred_endpoints=[FORECAST], arguments={"city": "Tromsø"}, fields=["humidity"])
    [call] = planned(model, UMBRELLA).calls
    assert (call.route, call.arguments, call.fields) == (
        FORECAST,
        {"city": "Tromsø"},
        ["station_id", "humidity"],
    )
    assert call.explanation.argument_sources["city"].origin == "analyzer"


async def test_an_async_model_needs_the_async_path():
    async def model(brief):
        return json.dumps({"preferred_endpoints": [FORECAST]})

    planner = SchemaPlanner(registry(), ModelQueryAnalyzer(model))
    assert routes(await planner.aplan(UMBRELLA)) == [FORECAST]
    with pytest.raises(PlanningError, match="aplan"):
        planner.plan(UMBRELLA)


def test_the_model_gets_plain_data_without_values_metadata_or_hidden_routes():
    specs = tools()
    specs[0].metadata = specs[0].execution_metadata = specs[0].endpoints[0].metadata = {
        "note": "internal-note"
    }
    request = PlanRequest(query="salary and weather", arguments={"city": "private-value"})
    planned(model := Model(), request, specs, availability_predicate=lambda tool, _: tool.name != "payroll")
    [brief] = model.briefs
    text = json.dumps(brief)
    assert json.loads(text) == brief
    assert (brief["query"], brief["supplied_arguments"]) == (request.query, ["city"])
    assert FORECAST in text
    assert [secret for secret in ("internal-note", "private-value", "payroll") if secret in text] == []


def test_the_answer_is_projected_onto_the_registry():
    model = Model(
        preferred_tools=["shell", "weather"],
        preferred_endpoints=["shell.run", "weather.drop_tables", FORECAST],
        arguments={"city": 7, "command": "ls", "recipient": "ana@example.org"},
        fields=["password", "humidity"],
    )
    intent = ModelQueryAnalyzer(model).analyze(PlanRequest(query="weather forecast"), registry())
    assert (intent.preferred_tools, intent.preferred_endpoints) == (["weather"], [FORECAST])
    assert (intent.arguments, intent.concepts) == ({}, ["humidity"])


def test_the_caller_wins_and_a_model_can_only_ask_for_more_evidence():
    model = Model(
        arguments={"formula": "Ge"}, evidence={"units": True, "license": False, "source_type": "other"}
    )
    wanted = {"license": True, "source_type": "calculated"}
    [call] = planned(model, PlanRequest(query="band gap", arguments={"formula": "Si"}, evidence=wanted)).calls
    assert call.arguments == {"formula": "Si"}
    assert call.required_evidence.model_dump() == wanted | {"units": True, "provenance": False}


def test_a_route_removed_while_the_model_thought_is_dropped():
    catalog = registry()

    def model(brief):
        catalog.unregister("weather")
        return {"preferred_endpoints": [FORECAST]}

    assert ModelQueryAnalyzer(model).analyze(PlanRequest(query="weather"), catalog).preferred_endpoints == []


@pytest.mark.parametrize(
    "answer", ["sure!", [], {"calls": []}, {"arguments": []}, {"concepts": ["x" * 200_000]}], ids=range(5)
)
def test_a_malformed_answer_is_an_error(answer):
    with pytest.raises(ModelAnalysisError, match="response_schema"):
        planned(Model(answer), "weather")


def test_a_providers_error_is_not_quoted():
    def model(brief):
        raise OSError("bad key sk-123")

    with pytest.raises(ModelAnalysisError, match="OSError") as caught:
        planned(model, "weather")
    assert "sk-123" not in str(caught.value)


def test_with_ten_thousand_endpoints_the_model_sees_a_shortlist():
    filler = [endpoint(f"get_report{n}", f"Get sales report {n} for a city", ["city"]) for n in range(100)]
    specs = [ToolSpec(name=f"shop{n}", endpoints=filler) for n in range(100)] + tools()
    model = Model(preferred_endpoints=["shop99.get_report3", FORECAST], arguments={"city": "Oslo"})
    [call] = planned(model, "the forecast for the capital city", specs).calls
    assert (call.route, call.arguments) == (FORECAST, {"city": "Oslo"})
    assert len(model.briefs[0]["catalog"]) == 8
    assert len(json.dumps(model.briefs[0])) < 8_000


def section(ollama, kind):
    url = ollama.url + ("/v1" if kind == "openai" else "")
    settings = {"kind": kind, "model": ollama.model, "url": url, "shortlist": 1, "timeout": 240}
    return "[analyzer]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())


def assert_a_model_was_consulted(plan, exchanges):
    """A model this small is often wrong, so only the form of its advice is certain."""
    [analysis] = exchanges
    assert (
        [card["route"] for card in analysis.question.shortlist] == routes(plan) == ["films.get_movie_reviews"]
    )
    assert analysis.answer.intent.preferred_endpoints == routes(plan)
    assert all(name == "movie_id" and type(value) is int for name, value in plan.calls[0].arguments.items())


@pytest.mark.parametrize("kind", ["ollama", "openai"])
async def test_the_analyzer_service_runs_a_real_model_from_configuration(kind, ollama, nats_server, tmp_path):
    async with Bus(nats_server.url, configured(tmp_path, section(ollama, kind))) as bus:
        await bus.register(*tools())
        await bus.start("analyzer", "planner")
        bus.client.timeout = 250
        plan = await bus.client.plan("get the reviews of the movie with id 7")
        [event] = await bus.events(plan.id)
    assert_a_model_was_consulted(plan, event.exchanges)


@pytest.mark.parametrize("kind", ["ollama", "openai"])
async def test_a_missing_model_is_named_in_process_too(kind, ollama, tmp_path):
    config = configured(tmp_path, section(ollama, kind).replace(ollama.model, "absent"))
    async with LocalClient(registry(), config) as client:
        with pytest.raises(ModelAnalysisError, match="absent"):
            await client.plan("weather")


@pytest.fixture
def stub():
    with HttpServer() as server:
        yield server


async def through_openai(url, **settings):
    analyzer = build_analyzer(AnalyzerConfig(kind="openai", model="m", url=url, **settings))
    try:
        return await SchemaPlanner(registry(), analyzer).aplan(UMBRELLA)
    finally:
        await analyzer.aclose()


def completion(content, finish_reason="stop"):
    return {"choices": [{"message": {"content": content}, "finish_reason": finish_reason}]}


async def test_the_key_goes_in_the_header_alone(stub, monkeypatch):
    monkeypatch.setenv("MODEL_KEY", "sk-123")
    stub.reply(Reply(json=completion(json.dumps({"preferred_endpoints": [FORECAST]}))))
    assert routes(await through_openai(stub.url, api_key="env:MODEL_KEY")) == [FORECAST]
    assert stub.requests[0].headers["Authorization"] == "Bearer sk-123"
    assert b"sk-123" not in stub.requests[0].body


@pytest.mark.parametrize(
    ("status", "body", "said"),
    [
        (401, {"error": "bad key sk-123"}, "refused the credentials"),
        (429, {}, "rate-limited"),
        (500, {}, "answered 500"),
        (403, {"error": {"message": "Not in your region"}}, "it said: Not in your region$"),
        (422, {"message": "No such format"}, "it said: No such format$"),
        (200, {"error": {"message": "Out of credit"}}, "it said: Out of credit$"),
        (200, completion("{", "length"), "output limit"),
        (200, completion(None), "declined"),
        (200, completion("sure!"), "not the JSON"),
        (200, {"choices": []}, "not the JSON"),
    ],
)
async def test_a_providers_fault_is_named(stub, status, body, said):
    stub.reply(Reply(status, body))
    with pytest.raises(ModelAnalysisError, match=said):
        await through_openai(stub.url)


@pytest.mark.parametrize("quoted", ["sk-Vq81Lm20Xc77", "sk-Vq8***Xc77", "'...Xc77'."])
async def test_a_quoted_key_is_not_repeated(stub, monkeypatch, quoted):
    monkeypatch.setenv("MODEL_KEY", "sk-Vq81Lm20Xc77")
    stub.reply(Reply(401, {"error": {"message": f"Wrong key: {quoted}"}}))
    with pytest.raises(ModelAnalysisError, match=r"Wrong key: \[redacted\]$"):
        await through_openai(stub.url, api_key="env:MODEL_KEY")


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ({}, {"temperature": 0, "max_tokens": 1024}),
        ({"reasoning": True, "max_tokens": 9000}, {"max_completion_tokens": 9000}),
    ],
)
async def test_only_settings_choose_the_options_and_no_error_changes_them(stub, settings, options):
    analyzer = build_analyzer(AnalyzerConfig(kind="openai", model="m", url=stub.url, **settings))
    planner = SchemaPlanner(registry(), analyzer)
    answers = iter(
        [
            Reply(400, {"error": {"message": "'max_tokens' is too large for this context"}}),
            Reply(json=completion(json.dumps({"preferred_endpoints": [FORECAST]}))),
        ]
    )
    stub.reply(lambda _: next(answers))
    with pytest.raises(ModelAnalysisError, match="too large for this context"):
        await planner.aplan(UMBRELLA)
    assert routes(await planner.aplan(UMBRELLA)) == [FORECAST]
    await analyzer.aclose()
    fixed = ("model", "messages", "response_format", "stream")
    assert [{k: v for k, v in r.json.items() if k not in fixed} for r in stub.requests] == [options] * 2


async def test_a_provider_that_is_down_or_silent_is_named(stub):
    with pytest.raises(ModelAnalysisError, match="cannot reach"):
        await through_openai(f"http://127.0.0.1:{needs.free_port()}")
    stub.reply(Reply(delay=300))
    with pytest.raises(ModelAnalysisError, match="did not answer"):
        await through_openai(stub.url, timeout=0.05)


@pytest.mark.parametrize(
    ("settings", "key"), [({"kind": "ollama"}, "model"), ({"kind": "openai", "model": "m"}, "url")]
)
def test_an_incomplete_section_names_its_missing_key(settings, key):
    with pytest.raises(ConfigError, match=f"needs {key}"):
        build_analyzer(AnalyzerConfig(**settings))


def test_the_model_sees_no_route_when_all_are_unavailable():
    shown = []

    def model(brief):
        shown.extend(brief["catalog"])
        return {}

    planner = SchemaPlanner(registry(), ModelQueryAnalyzer(model), availability_predicate=lambda *_: False)
    assert (planner.plan("weather forecast").calls, shown) == ([], [])
