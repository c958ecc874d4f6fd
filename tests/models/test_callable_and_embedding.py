import gc
import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from routebus.base.errors import ConfigError, InvalidDecisionError
from routebus.models.backends.callable import CallableDecisionBackend
from routebus.models.backends.embedding import EmbeddingDecisionBackend
from routebus.models.encoders.load import TransformerEncoder
from routebus.models.sync_or_async import settled
from routebus_contracts.decisions import DecisionOption, DecisionResult, DecisionSelection
from tests.support import needs
from tests.support.decisions import SECRET, answer, ask, chosen


@pytest.fixture(params=["sync", "async"])
def mode(request):
    """Makes a plain function sync or async."""

    def awaited(function):
        async def call(argument):
            return function(argument)

        return call

    return awaited if request.param == "async" else lambda function: function


def at_cosines(*cosines):
    return lambda _: [[2, 0], *([cosine, math.sqrt(1 - cosine**2)] for cosine in cosines)]


@pytest.mark.parametrize(
    ("given_", "expected"),
    [
        (answer("candidate:2", "candidate:0"), ["candidate:2", "candidate:0"]),
        (DecisionResult(selections=[DecisionSelection(option_id="candidate:1", score=1)]), ["candidate:1"]),
        ({"selections": [{"option_id": "candidate:1", "score": np.float32(0.5)}]}, ["candidate:1"]),
        ({"selections": [{"option_id": "candidate:1", "score": np.float64(0.5)}]}, ["candidate:1"]),
        ({"abstained": True}, []),
        (answer(), []),
    ],
)
async def test_a_callable_selects_or_abstains(mode, given_, expected):
    result = await settled(CallableDecisionBackend(mode(lambda _: given_)).decide(ask(max_selections=2)))
    assert (chosen(result), result.abstained) == (expected, not expected)


@pytest.mark.parametrize(
    "given_",
    [
        answer("candidate:9"),
        answer("candidate:0", "candidate:0"),
        answer("candidate:0", "candidate:1", "candidate:2"),
        answer("candidate:0") | {"abstained": True},
        answer("candidate:0") | {"arguments": {}},
        {"selections": [{"option_id": "candidate:0", "score": math.nan}]},
        {"selections": [object()]},
        {},
        None,
        "candidate:0",
    ],
)
async def test_a_callables_invalid_answer_fails_closed(mode, given_):
    with pytest.raises(InvalidDecisionError):
        await settled(CallableDecisionBackend(mode(lambda _: given_)).decide(ask(max_selections=2)))


def test_a_callable_sees_no_metadata_and_cannot_add_an_option():
    def widen(request):
        assert SECRET not in request.model_dump_json()
        request.options.append(DecisionOption(id="admin"))
        return answer("admin")

    with pytest.raises(InvalidDecisionError, match="unknown option"):
        CallableDecisionBackend(widen).decide(ask())


def test_an_abandoned_async_decision_leaves_no_warning(recwarn):
    async def decide(_):
        return answer()

    CallableDecisionBackend(decide).decide(ask()).close()
    gc.collect()
    assert not [warning for warning in recwarn if "never awaited" in str(warning.message)]


SELECTIONS = st.fixed_dictionaries(
    {"option_id": st.sampled_from(["candidate:0", "candidate:1", "candidate:2", "candidate:3", 1])},
    optional={"score": st.floats(0, 1) | st.floats() | st.none() | st.text()},
)


@given(st.lists(SELECTIONS, max_size=4))
def test_whatever_a_callable_says_only_offered_ids_and_bounded_scores_come_out(selections):
    try:
        result = CallableDecisionBackend(lambda _: {"selections": selections}).decide(ask(max_selections=2))
    except InvalidDecisionError:
        return
    assert len(set(chosen(result)) & {"candidate:0", "candidate:1", "candidate:2"}) == len(selections) <= 2
    assert all(selection.score is None or 0 <= selection.score <= 1 for selection in result.selections)


async def test_the_embedder_gets_the_query_then_each_options_text_every_time(mode):
    seen = []
    backend = EmbeddingDecisionBackend(mode(lambda texts: seen.append(texts) or at_cosines(0.2, 0.9)(texts)))
    request = ask("hello", {"a.x": "First", "b.y": ""})
    results = [await settled(backend.decide(request)) for _ in range(2)]
    assert seen == [["hello", "a.x: First", "b.y"]] * 2
    assert chosen(results[0]) == ["candidate:1"]
    assert results[0].selections[0].score == pytest.approx(0.95)


def test_similarity_neither_keeps_nor_vetoes_evidence():
    backend = EmbeddingDecisionBackend(at_cosines(0.1, 0.9, 0.2))
    assert backend.decide(ask(context={"surface": "evidence"})).abstained


def test_a_custom_formatter_may_read_metadata():
    seen = []
    backend = EmbeddingDecisionBackend(
        lambda texts: seen.extend(texts) or np.eye(4), option_text=lambda option: option.metadata["note"]
    )
    backend.decide(ask())
    assert seen[1:] == [SECRET] * 3


@pytest.mark.parametrize(
    ("cosines", "wanted", "expected"),
    [
        ((0.5, 0.1, 0.9), 2, [2, 0]),
        ((0.5, 0.1, 0.9), 3, [2, 0]),
        ((0.3, 0.1, 0.2), 1, []),
        ((0.88, 0.1, 0.9), 1, []),
        ((0.88, 0.1, 0.9), 2, [2, 0]),
        ((0.5, 0.48, 0.9), 2, []),
        ((0.36, 0.34, 0.0), 1, [0]),
    ],
)
def test_weak_matches_and_an_unclear_boundary_abstain(cosines, wanted, expected):
    backend = EmbeddingDecisionBackend(at_cosines(*cosines), min_similarity=0.35, min_margin=0.05)
    result = backend.decide(ask(max_selections=wanted))
    assert (chosen(result), result.abstained) == ([f"candidate:{at}" for at in expected], not expected)


@pytest.mark.parametrize(
    "vectors",
    [
        [[1, 0], [0, 0]],
        [[1, 0], [math.nan, 1]],
        [[math.inf, 0], [1, 0]],
        [[1, 0], [1, 0, 0]],
        [[1, 0]],
        [[1, 0]] * 3,
        [[1, 0], ["1", "0"]],
        [[1, 0], None],
        [[], []],
        [1, 0],
        np.array(1.0),
        None,
    ],
)
async def test_malformed_vectors_fail_closed(mode, vectors):
    with pytest.raises(InvalidDecisionError):
        await settled(EmbeddingDecisionBackend(mode(lambda _: vectors)).decide(ask(routes={"a": ""})))


@pytest.mark.parametrize("scale", [1e-300, 1, 1e300])
def test_a_vectors_length_does_not_matter_and_a_generator_will_do(scale):
    backend = EmbeddingDecisionBackend(lambda _: (row * scale for row in np.array([[1, 1], [1, 0], [1, 1]])))
    assert chosen(backend.decide(ask(routes={"a": "", "b": ""}))) == ["candidate:1"]


def test_the_cache_forgets_the_least_recently_used_text():
    seen = []
    backend = EmbeddingDecisionBackend(
        lambda texts: seen.extend(texts[1:]) or np.ones((len(texts), 2)), cache_size=2
    )
    for label in "abacab":
        backend.decide(ask(routes={label: ""}))
    assert seen == list("abcb")


@pytest.mark.parametrize("setting", [{"min_similarity": 35}, {"min_margin": -1}, {"min_margin": math.nan}])
def test_a_threshold_out_of_range_is_named(setting):
    with pytest.raises(ConfigError, match=next(iter(setting))):
        EmbeddingDecisionBackend(np.eye, **setting)


@pytest.mark.parametrize(("device", "runtime"), [(None, "onnxruntime"), ("cpu", "transformers")])
def test_a_ready_encoder_routes_by_meaning_and_embeds_each_option_once(device, runtime, monkeypatch):
    needs.module(runtime)
    backend = EmbeddingDecisionBackend.from_model(device=device, min_similarity=0.2)
    seen, encode = [], TransformerEncoder.__call__
    monkeypatch.setattr(
        TransformerEncoder, "__call__", lambda self, texts: seen.extend(texts) or encode(self, texts)
    )
    requests = [ask("is it going to rain tomorrow"), ask("erase that document"), ask("who won the match")]
    alone = [chosen(backend.decide(request)) for request in requests]
    assert alone == [["candidate:0"], ["candidate:2"], []]
    assert [chosen(result) for result in backend.decide_many(requests)] == alone
    assert len(seen) == 3 + 2 * len(requests)


def test_a_ready_encoder_refuses_an_absent_device():
    needs.module("transformers")
    absent = "mps" if sys.platform == "linux" else "cuda"
    with pytest.raises(ConfigError, match=f"'{absent}' is not available"):
        EmbeddingDecisionBackend.from_model(device=absent)


def test_the_specified_constructors_import_no_provider():
    program = """
import sys
from routebus.integrations import JevDecisionBackend, LayaDecisionBackend, OllamaDecisionBackend
JevDecisionBackend(min_confidence=0.65)
LayaDecisionBackend(min_confidence=0.65)
OllamaDecisionBackend("your-installed-model", async_mode=True)
print(sorted({"torch", "laya", "typesafe_sdk", "httpx2", "openai"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
