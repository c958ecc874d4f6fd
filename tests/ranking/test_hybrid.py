"""Hybrid retrieval with the real encoders."""

import threading

import numpy as np
import pytest

from routebus.base.errors import ConfigError
from routebus.models.encoders import load
from routebus.models.encoders.dense import FILE_NAME
from routebus.models.encoders.load import ModelFiles, load_encoder
from tests.ranking.household import ENGLISH, MULTILINGUAL, loaded, planner, routed, tool, tools
from tests.support import needs
from tests.support.bus import Bus, configured, eventually

UMBRELLA = "will I need an umbrella tomorrow?"


class Watched:
    """The real encoder. It notes the passages that it embeds, and holds them while `free` is clear."""

    def __init__(self, model):
        self._encoder = loaded(model)
        self.name, self.revision = model, self._encoder.revision
        self.passages = []
        self.free = threading.Event()
        self.free.set()

    def __call__(self, texts):
        # A passage is a name, a full stop and a description; no request here has that shape.
        if passages := [text for text in texts if ". " in text]:
            self.passages += passages
            assert self.free.wait(60)
        return self._encoder(texts)


@pytest.fixture
def encoder(monkeypatch):
    watched = Watched(ENGLISH)
    monkeypatch.setattr(load, "load_encoder", lambda *_, **__: watched)
    yield watched
    watched.free.set()


@pytest.mark.parametrize(
    ("query", "route"),
    [(UMBRELLA, "sky.get_forecast"), ("has my parcel arrived?", "post.get_shipment")],
)
def test_meaning_finds_what_words_miss(encoder, query, route):
    assert planner().plan(query).candidates == []
    assert planner(retrieval="hybrid").plan(query).candidates[0].route == route


def test_an_off_topic_request_is_still_turned_away(encoder):
    assert planner(retrieval="hybrid").plan("who painted the Mona Lisa?").no_route == "low_confidence"


def test_meaning_does_not_bring_a_delete_to_a_read(encoder):
    plan = planner(retrieval="hybrid").plan("show the recipe that I removed")
    assert "kitchen.delete_recipe" not in [each.route for each in plan.candidates]


def test_an_example_is_matched_by_its_meaning(encoder):
    routes = {"bank.get_balance": {"examples": ["am I broke"]}}
    plain, taught = (
        planner(routes=given, retrieval="hybrid").plan("am I bankrupt") for given in ({}, routes)
    )
    assert routed(taught) == "bank.get_balance"
    assert taught.confidence > plain.confidence


def test_a_restart_embeds_nothing_and_plans_the_same(encoder):
    first = planner(retrieval="hybrid").plan(UMBRELLA)
    assert len(encoder.passages) == 6
    second = planner(retrieval="hybrid").plan(UMBRELLA)
    assert len(encoder.passages) == 6
    assert (second.candidates, second.confidence) == (first.candidates, first.confidence)


def test_other_weights_do_not_reuse_the_vectors(encoder):
    planner(retrieval="hybrid").plan(UMBRELLA)
    encoder.revision = "retrained"
    planner(retrieval="hybrid").plan(UMBRELLA)
    assert len(encoder.passages) == 12


@pytest.mark.parametrize("damaged", [False, True])
def test_a_change_embeds_only_what_changed_even_with_a_damaged_cache(encoder, tmp_path, damaged):
    if damaged:
        (tmp_path / "vectors").mkdir()
        (tmp_path / "vectors" / FILE_NAME).write_text("not a database, " * 100)
    live = planner(retrieval="hybrid")
    live.plan(UMBRELLA)
    encoder.passages.clear()
    changed = tool("bank", get_balance="Get the balance of a bank account", get_loan="Get a mortgage offer")
    live.registry.register(changed, replace=True)
    routes = [each.route for each in live.plan("borrow to buy a flat").candidates]
    assert encoder.passages == ["bank get loan. Get a mortgage offer"]
    assert routes[0] == "bank.get_loan"
    assert "bank.send_money" not in routes


async def test_planning_goes_on_while_a_new_tool_is_embedded(encoder, nats_server, tmp_path):
    async with Bus(nats_server.url, configured(tmp_path, '[planner]\nretrieval = "hybrid"\n')) as bus:
        await bus.register(*tools())
        await bus.start("analyzer", "planner")
        encoder.free.clear()
        await bus.register(tool("vet", get_appointment="Get a veterinary appointment"))
        await eventually(lambda: len(encoder.passages) == 7)

        assert (await bus.client.plan(UMBRELLA)).candidates[0].route == "sky.get_forecast"
        by_words = await bus.client.plan("get a veterinary appointment")
        assert routed(by_words) == "vet.get_appointment"
        assert any("still being embedded" in warning for warning in by_words.warnings)
        encoder.free.set()

        async def found_by_meaning():
            return (await bus.client.plan("my puppy is unwell")).candidates[0].route == "vet.get_appointment"

        await eventually(found_by_meaning)


def test_a_folder_serves_as_the_encoder(tmp_path):
    from_hub, files = loaded(ENGLISH), ModelFiles(ENGLISH)
    (tmp_path / "model.onnx").symlink_to(files.local("onnx/model.onnx"))
    (tmp_path / "tokenizer.json").symlink_to(files.local("tokenizer.json"))
    plan = planner(retrieval="hybrid", encoder=str(tmp_path)).plan(UMBRELLA)
    assert plan.candidates[0].route == "sky.get_forecast"
    assert load_encoder(str(tmp_path)).revision == from_hub.revision


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (None, "is not a folder"),
        ([], "found no onnx/model.onnx"),
        (["model.onnx"], "cannot load the encoder"),
    ],
)
def test_a_folder_without_a_model_is_refused_with_the_cause(tmp_path, files, said):
    needs.module("onnxruntime")
    for name in files or ():
        (tmp_path / name).write_text("cut short")
    with pytest.raises(ConfigError, match=said):
        load_encoder(str(tmp_path / "absent" if files is None else tmp_path))


def test_a_vector_does_not_depend_on_its_batch():
    texts = ["rain", "a much longer sentence about the rain in Spain", "snow", "\ud800", "x " * 5_000]
    together = loaded(ENGLISH)(texts)
    np.testing.assert_allclose(together, [loaded(ENGLISH)([text])[0] for text in texts], atol=1e-5)
    np.testing.assert_allclose(np.linalg.norm(together, axis=1), 1, atol=1e-5)


def test_the_multilingual_encoder_routes_other_languages_to_an_english_catalog(monkeypatch):
    needs.module("torch")  # It runs the model wherever the ONNX file cannot be had.
    watched = Watched(MULTILINGUAL)
    monkeypatch.setattr(load, "load_encoder", lambda *_, **__: watched)
    many = planner(retrieval="hybrid", encoder=MULTILINGUAL)
    expected = {
        "東京の天気予報を教えて": "sky.get_forecast",
        "Muestra el saldo de mi cuenta bancaria": "bank.get_balance",
        "Lösche das Rezept": "kitchen.delete_recipe",
        "내 은행 계좌 잔액을 보여줘": "bank.get_balance",
    }
    assert {query: many.plan(query).candidates[0].route for query in expected} == expected
    assert routed(many.plan("東京の天気予報を教えて")) == "sky.get_forecast"
    assert routed(many.plan("¿Quién pintó la Mona Lisa?")) is None
