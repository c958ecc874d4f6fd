"""An encoder's folder says how its tokens become one vector."""

import json

import numpy as np
import pytest

from routebus.base.errors import ConfigError
from routebus.models.encoders.load import ModelFiles, TransformerEncoder
from tests.support import needs

STATES = np.array([[0, 0], [4, 0], [-2, 1], [1, 3]], np.float32)


@pytest.fixture
def encoder(tmp_path):
    """A real tokenizer before a model whose state for token N is `STATES[N]`."""
    tokenizers = needs.module("tokenizers")
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0, "a": 1, "b": 2, "c": 3}, "?"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    words.save(str(weights := tmp_path / "tokenizer.json"))
    (tmp_path / "1_Pooling").mkdir()

    def load(settings):
        (tmp_path / "1_Pooling/config.json").write_text(json.dumps(settings))
        return TransformerEncoder(ModelFiles(str(tmp_path)), weights, lambda ids, _: STATES[ids], "cpu")

    return load


@pytest.mark.parametrize(
    ("settings", "direction"),
    [
        ({}, [3, 4]),
        ({"pooling_mode": "cls"}, [1, 0]),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, [1, 0]),
        ({"pooling_mode": ["lasttoken"]}, [1, 3]),
        ({"pooling_mode_lasttoken": True}, [1, 3]),
        ({"pooling_mode_max_tokens": True}, [4, 3]),
    ],
)
def test_the_declared_pooling_is_used(encoder, settings, direction):
    loaded = encoder(settings)
    assert np.allclose(loaded(["a b c", "a"])[0], direction / np.linalg.norm(direction))
    assert (loaded.revision == encoder({}).revision) == (not settings)


@pytest.mark.parametrize("mode", ["weightedmean", ["cls", "mean"]])
def test_another_pooling_is_refused_by_name(encoder, mode):
    with pytest.raises(ConfigError, match=r"pools by (weightedmean|cls and mean);"):
        encoder({"pooling_mode": mode})
