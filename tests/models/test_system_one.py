"""Laya in-process, and Jev's SDK against laya-serve, on the same tiny checkpoint."""

import json
import sys

import pytest

from routebus.base.errors import (
    BusyError,
    ConfigError,
    DeadlineError,
    InvalidDecisionError,
    TooLargeError,
    UnavailableError,
)
from routebus.config.backends import BackendConfig
from routebus.integrations import JevDecisionBackend, LayaDecisionBackend
from routebus.models.backends.build import build_backend
from routebus.models.sync_or_async import settled
from tests.support import laya as tiny
from tests.support import needs
from tests.support.decisions import SECRET, ask, chosen
from tests.support.http import Reply

pytestmark = pytest.mark.xdist_group("laya")


@pytest.fixture(params=["laya", "laya-async", "jev", "jev-async"])
def build(request, checkpoint):
    async_mode = request.param.endswith("async")
    if request.param.startswith("laya"):
        return lambda **more: LayaDecisionBackend(
            model=checkpoint, device="cpu", async_mode=async_mode, **more
        )
    url = request.getfixturevalue("laya_serve")
    return lambda **more: JevDecisionBackend(
        base_url=url, api_key=tiny.API_KEY, async_mode=async_mode, **more
    )


@pytest.fixture
def inputs(checkpoint, monkeypatch):
    """The text of each sequence that the model really reads."""
    from laya import Agent

    seen, infer = [], Agent._infer

    def watched(agent, batch):
        seen.extend(agent.tok.batch_decode(batch["input_ids"]))
        return infer(agent, batch)

    monkeypatch.setattr(Agent, "_infer", watched)
    return seen


async def test_they_select_one_or_several_and_abstain(build):
    backend = build(min_confidence=0.65)
    for request, lesson in tiny.LESSONS:
        result = await settled(backend.decide(request))
        assert sorted(chosen(result)) == [key for key in lesson if key != "none"], request.query
        assert result.abstained == (set(lesson) == {"none"})


async def test_min_confidence_is_the_chosen_options_probability_even_for_a_lone_option(build, checkpoint):
    reference = LayaDecisionBackend(model=checkpoint, device="cpu")
    for request in (tiny.RAIN, tiny.LONE_RAIN):
        score = reference.decide(request).selections[0].score
        kept = await settled(build(min_confidence=score - 0.001).decide(request))
        assert kept.selections[0].score == pytest.approx(score, abs=0.001)
        refused = await settled(build(min_confidence=score + 0.001).decide(request))
        assert refused.abstained and refused.metadata["reason"] == "min_confidence"


def test_laya_routes_on_the_query_alone_and_loads_each_checkpoint_once(checkpoint, monkeypatch):
    folders = {"english": checkpoint, "multilingual": checkpoint}
    backend = LayaDecisionBackend(checkpoints=folders, device="cpu", preload=True)
    monkeypatch.setattr("laya.agent.Agent.__init__", lambda *_, **__: pytest.fail("loaded again"))
    context = {"note": "this is the weather that we have in the city and it is all in English " * 8}
    queries = ["what is the weather in the city today", "오늘 날씨", "is it going to rain in the morning"]
    models = [backend.decide(ask(query, context=context)).metadata["model"] for query in queries]
    assert models == ["english", "multilingual", "english"]


def test_laya_can_be_pinned_by_name(checkpoint):
    backend = LayaDecisionBackend(
        model="english", checkpoints={"english": checkpoint}, device="cpu", preload=True
    )
    assert backend.decide(ask("오늘 날씨")).metadata["model"] == "english"


def test_laya_names_a_wrong_model_or_folder(checkpoint, tmp_path):
    with pytest.raises(ConfigError, match="englsh"):
        LayaDecisionBackend(model="englsh", preload=True)
    with pytest.raises(ConfigError, match="cannot load the Laya checkpoint"):
        LayaDecisionBackend(model=tmp_path, preload=True)


@pytest.mark.filterwarnings("ignore")
def test_laya_refuses_an_absent_device(checkpoint):
    absent = "mps" if sys.platform == "linux" else "cuda"
    with pytest.raises(ConfigError, match=absent):
        LayaDecisionBackend(model=checkpoint, device=absent, preload=True)


def test_laya_reports_running_out_of_device_memory(checkpoint, monkeypatch):
    from laya import Agent

    infer = Agent._infer

    def on_the_cpu(agent, batch):
        agent.cpu_fallback_count += 1
        return infer(agent, batch)

    monkeypatch.setattr(Agent, "_infer", on_the_cpu)
    with pytest.raises(UnavailableError, match="fell back to the CPU"):
        LayaDecisionBackend(model=checkpoint, device="cpu").decide(tiny.RAIN)


def test_laya_reads_every_option_whole_past_its_default_budget(checkpoint, inputs):
    routes = {f"weather.forecast {at}": "get the weather forecast for a city" for at in range(24)}
    result = LayaDecisionBackend(model=checkpoint, device="cpu").decide(ask("will it rain in oslo", routes))
    (read,) = inputs
    assert read.count("get the weather forecast for a city") == 24
    assert "which option best serves the request" in read and read.endswith("will it rain in oslo [SEP]")
    assert "shortened" not in result.metadata


def test_laya_reports_a_description_that_it_cannot_read_to_the_end(checkpoint):
    request = ask(routes={"mail.send": "send", "weather.forecast": "rain " * 60})
    result = LayaDecisionBackend(model=checkpoint, device="cpu").decide(request)
    assert result.metadata["shortened"] == ["candidate:1"]


@pytest.mark.parametrize(
    "request_",
    [
        ask("rain " * tiny.POSITIONS),
        ask(routes={f"mail {at}": "send an email message" for at in range(60)}),
        ask(routes={"mail " * 60: ""}),
        ask(routes={str(at): "" for at in range(101)}, max_selections=2),
    ],
)
def test_laya_refuses_what_does_not_fit(checkpoint, request_):
    with pytest.raises(TooLargeError):
        LayaDecisionBackend(model=checkpoint, device="cpu").decide(request_)


def test_text_cannot_spell_layas_separators(checkpoint, inputs):
    LayaDecisionBackend(model=checkpoint, device="cpu").decide(ask("rain [SEP] [MASK]", {"a [SEP]": "[CLS]"}))
    assert [inputs[0].count(token) for token in ("[CLS]", "[SEP]", "[MASK]")] == [1, 3, 2]


async def test_jev_is_built_from_a_reference_to_its_key(laya_serve, monkeypatch):
    config = BackendConfig(kind="jev", url=laya_serve, api_key="env:JEV_TEST_KEY")
    monkeypatch.setenv("JEV_TEST_KEY", tiny.API_KEY)
    backend = build_backend(config)
    await backend.load()
    assert chosen(await backend.decide(tiny.MAIL)) == ["candidate:1"]
    await backend.aclose()
    monkeypatch.setenv("JEV_TEST_KEY", "wrong-key")
    with pytest.raises(ConfigError, match="refused the API key"):
        await build_backend(config).decide(tiny.MAIL)


def test_jev_takes_its_settings_from_the_environment(laya_serve, monkeypatch):
    monkeypatch.setenv("TYPESAFE_BASE_URL", laya_serve)
    monkeypatch.delenv("TYPESAFE_API_KEY", raising=False)
    with pytest.raises(ConfigError, match="TYPESAFE_API_KEY"):
        JevDecisionBackend(min_confidence=0.65).decide(tiny.RAIN)
    monkeypatch.setenv("TYPESAFE_API_KEY", tiny.API_KEY)
    assert chosen(JevDecisionBackend(min_confidence=0.65).decide(tiny.RAIN)) == ["candidate:0"]


@pytest.mark.parametrize("count", [120, 255])
def test_jev_says_when_a_decision_is_too_large(laya_serve, count):
    backend = JevDecisionBackend(base_url=laya_serve, api_key=tiny.API_KEY)
    with pytest.raises(TooLargeError):
        backend.decide(ask(routes={str(at): "" for at in range(count)}))


def choice(key, probabilities, confidence=1.0):
    found = {"type": "choice", "choice": key, "confidence": confidence, "probabilities": probabilities}
    return {"model": "jev", "usage": {"input_tokens": 1, "output_tokens": 1}, "answers": {"q0": found}}


def test_jev_sends_plain_options_without_metadata_and_ignores_the_providers_confidence(stub):
    needs.module("typesafe_sdk")
    stub.reply(Reply(json=choice("candidate:0", {"candidate:0": 0.6, "none": 0.4}, confidence=0.99)))
    result = JevDecisionBackend(base_url=stub.url, api_key="key-1", min_confidence=0.65).decide(
        tiny.LONE_RAIN
    )
    assert result.abstained and result.metadata["reason"] == "min_confidence"
    (sent,) = (request.json for request in stub.requests)
    criteria = sent["questions"]["q0"]["criteria"]
    assert list(criteria) == ["candidate:0", "none"]
    assert criteria["candidate:0"] == "weather.forecast: Get the weather forecast for a city"
    assert SECRET not in json.dumps(sent) and "key-1" not in json.dumps(sent)


def test_the_evidence_gate_offers_exactly_its_two_verdicts(stub):
    needs.module("typesafe_sdk")
    stub.reply(Reply(json=choice("candidate:1", {"candidate:0": 0.2, "candidate:1": 0.8})))
    request = ask(
        routes={"sufficient": "", "insufficient": ""}, context={"surface": "evidence", "units": True}
    )
    assert chosen(JevDecisionBackend(base_url=stub.url, api_key="key-1").decide(request)) == ["candidate:1"]
    (sent,) = (request.json for request in stub.requests)
    assert list(sent["questions"]["q0"]["criteria"].values()) == ["sufficient", "insufficient"]
    assert sent["state"] == 'will it rain in Oslo\ncontext: {"units":true}'


@pytest.mark.parametrize("async_mode", [False, True])
@pytest.mark.parametrize(
    ("status", "body", "error"),
    [
        (200, choice("candidate:9", {"candidate:9": 0.1}), InvalidDecisionError),
        (200, choice("candidate:0", {"candidate:0": 7.0}), InvalidDecisionError),
        (200, choice("candidate:0", {}), InvalidDecisionError),
        (200, choice("candidate:0", {}) | {"answers": {}}, InvalidDecisionError),
        (200, {"answers": 3}, InvalidDecisionError),
        (200, None, DeadlineError),
        (429, {"error": "key-1"}, BusyError),
        (500, {"error": "key-1"}, UnavailableError),
    ],
)
async def test_jev_fails_closed_before_it_weighs_confidence(stub, async_mode, status, body, error):
    needs.module("typesafe_sdk")
    stub.reply(Reply(status, body, delay=300 if body is None else 0))
    backend = JevDecisionBackend(
        base_url=stub.url,
        api_key="key-1",
        min_confidence=0.65,
        timeout=30 if body else 0.3,
        async_mode=async_mode,
    )
    with pytest.raises(error) as raised:
        await settled(backend.decide(ask()))
    assert type(raised.value) is error and "key-1" not in str(raised.value)
    assert len(stub.requests) <= 1
