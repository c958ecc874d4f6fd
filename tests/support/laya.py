"""A tiny Laya checkpoint, and laya-serve on it. It memorises a few answers: it proves wiring, not quality."""

import fcntl
import json
import os
import re
import subprocess
import warnings
from contextlib import contextmanager

from routebus.models.backends.choices import questions_for, state_for
from routebus_contracts.base import digest
from tests.support import needs
from tests.support.decisions import ROUTES, ask

API_KEY = "test-key"
POSITIONS = 512
RAIN = ask("will it rain in Oslo")
MAIL = ask("write to my sister")
JOKE = ask("tell me a joke")
BOTH = ask("email me the forecast", max_selections=2)
NEITHER = ask("sing a song", max_selections=2)
LONE_RAIN, LONE_JOKE = (ask(known.query, dict(list(ROUTES.items())[:1])) for known in (RAIN, JOKE))
LESSONS = [
    (RAIN, ["candidate:0"]),
    (MAIL, ["candidate:1"]),
    (JOKE, ["none"]),
    (BOTH, ["candidate:0", "candidate:1", "none"]),
    (NEITHER, ["none", "none", "none"]),
    (LONE_RAIN, ["candidate:0"]),
    (LONE_JOKE, ["none"]),
]


def checkpoint():
    """Built once for each set of lessons, and kept under .tools."""
    laya = needs.module("laya")
    rows = [
        {"state": state_for(request), "questions": asked, "expected": dict(zip(asked, keys, strict=True))}
        for request, keys in LESSONS
        for asked in [questions_for(request)]
    ]
    folder = needs.ROOT / ".tools" / "laya-checkpoints" / digest([rows, laya.__version__])[:16]
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "build.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "done").exists():
            _untrained(folder / "base", sorted(set(re.findall(r"[a-z]+|[^\sa-z]", json.dumps(rows).lower()))))
            _train(folder, rows)
            (folder / "done").touch()
    return folder / "trained"


def _untrained(folder, words):
    import torch
    from laya.common import DecisionModel
    from laya.train import save_checkpoint
    from transformers import BertConfig, BertModel, BertTokenizer

    torch.manual_seed(0)
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    config = BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
        intermediate_size=128,
        max_position_embeddings=POSITIONS,
        hidden_dropout_prob=0,
        attention_probs_dropout_prob=0,
        initializer_range=0.1,
    )
    tokenizer = BertTokenizer(vocab={word: at for at, word in enumerate(vocabulary)})
    settings = {"encoder": "tiny", "head_layers": 0, "max_len": POSITIONS, "head_max_len": 192}
    save_checkpoint(
        DecisionModel(BertModel(config), head_layers=0, n_act=1), tokenizer, settings, str(folder)
    )


def _train(folder, rows):
    from laya.train_cli import main

    (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows * 12))
    places = [f"--data={folder / 'rows.jsonl'}", f"--base={folder / 'base'}", f"--out={folder / 'trained'}"]
    schedule = "--epochs 15 --micro-batch 8 --grad-accum 1 --encoder-lr 2e-3 --head-lr 2e-3 --loss soft-ce"
    with warnings.catch_warnings(action="ignore"):  # that so few rows calibrate nothing
        assert not main([*places, *schedule.split(), "--device=cpu"])
    # Softened, so that there is room for a threshold above its answers.
    path = folder / "trained" / "rl_agent_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"temperature": [3, 3, 3]}))


@contextmanager
def serving(folder, log):
    """Yield the loopback URL of a laya-serve whose every model is the checkpoint in `folder`."""
    port = needs.free_port()
    environment = os.environ | {
        "LAYA_HOST": "127.0.0.1",
        "LAYA_PORT": str(port),
        "LAYA_API_KEY": API_KEY,
        "LAYA_DEVICE": "cpu",
        "LAYA_THREADS": "1",
        "LAYA_EXTRA_MODELS": json.dumps(
            dict.fromkeys(["english", "multilingual", "typed-decisions"], str(folder))
        ),
        "HF_HUB_OFFLINE": "1",
    }
    with log.open("w") as output:
        process = subprocess.Popen(
            [needs.program("laya-serve")], env=environment, stdout=output, stderr=output
        )
    try:
        needs.wait_for_port(port, process, seconds=240)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()
