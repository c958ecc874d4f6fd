"""Hybrid retrieval: similarities are recorded, and vectors are not."""

import zlib

import numpy as np
import pytest

from routebus.models.encoders import load
from routebus.review.proposal import Proposal
from routebus.review.replay import replay
from routebus.review.what_if import what_if
from routebus_contracts.questions import Compare
from tests.journal import shop
from tests.support.bus import configured

HYBRID = '[planner]\nretrieval = "hybrid"\nencoder = "synonyms"\nthreshold = 0\n'


class Synonyms:
    """An encoder that knows one thing: drizzle is weather."""

    name = "synonyms"

    def __call__(self, texts):
        rows = np.zeros((len(texts), 512), np.float32)
        for row, text in zip(rows, texts, strict=True):
            for word in text.lower().replace("drizzle", "weather forecast").split():
                row[zlib.crc32(word.strip(".").encode()) % 512] += 1
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.fixture(autouse=True)
def _encoder(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(load, "load_encoder", lambda *_, **__: Synonyms())


async def test_a_hybrid_plan_replays_without_the_encoder(local, monkeypatch):
    async with local.client(HYBRID) as client:
        plan = await client.plan("drizzle")
        await client.plan("cancel order 7 and then look for drizzle", max_calls=2)
    monkeypatch.delattr(Synonyms, "__call__")
    assert plan.calls[0].route == "sky.forecast"
    (entry,) = await local.reader.find(plan.id)
    analysis, comparison = entry.event.exchanges
    assert analysis.answer.intent.vectors == [b""]
    assert isinstance(comparison.question, Compare) and comparison.question.vectors == [b""]
    assert (await replay(local.history())).identical == 2


async def test_what_if_tries_hybrid_retrieval_on_lexical_traffic(local, tmp_path):
    async with local.client() as client:
        await client.plan("drizzle")
    proposal = Proposal(await local.registry.log.snapshot(), configured(tmp_path, HYBRID + shop.POLICY))
    (change,) = (await what_if(local.history(), proposal)).changes
    assert (change.kind, change.after) == ("rerouted", "sky.forecast")
