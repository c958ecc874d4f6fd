"""Loading a sentence encoder from a hub name or a folder."""

import hashlib
import importlib.util
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from routebus.base.errors import ConfigError, RoutebusError, UnavailableError
from routebus.models.encoders.runtimes import Forward, onnx_forward, torch_forward

_SAMPLE = 1 << 20
_ABSENT = (401, 403, 404)


class ModelFiles:
    """Files that were downloaded once are used with no network."""

    def __init__(self, model: str) -> None:
        self.model = model
        self._online = False
        folder = Path(model).expanduser()
        self.folder = folder if folder.is_dir() else None
        if not self.folder and (model.startswith((".", "/", "~")) or model.count("/") > 1 or not model):
            raise ConfigError(f"the encoder {model!r} is not a folder; give a folder or a hub name")

    def local(self, *names: str) -> Path | None:
        """The first of `names` that is on this machine."""
        if self.folder:
            return next((path for name in names if (path := self.folder / name).is_file()), None)
        from huggingface_hub import try_to_load_from_cache

        found = (try_to_load_from_cache(self.model, name) for name in names)
        return next((Path(path) for path in found if isinstance(path, str)), None)

    def find(self, *names: str) -> Path | None:
        """The first of `names` that the model has, downloaded if need be."""
        if (path := self.local(*names)) or self.folder:
            return path
        return next((path for name in names if (path := self._download(name))), None)

    def _download(self, name: str) -> Path | None:
        from huggingface_hub import hf_hub_download

        try:
            path = Path(hf_hub_download(self.model, name))
        except Exception as error:  # the hub client lets its HTTP library's errors through
            # A mirror's refusal arrives as the cause of a general error.
            responses = (getattr(e, "response", None) for e in (error, error.__cause__))
            if any(response is not None and response.status_code in _ABSENT for response in responses):
                return None
            raise UnavailableError(
                f"cannot download {name} of the encoder {self.model!r} ({type(error).__name__}); "
                "check the name and the network, or give a folder that holds the model"
            ) from error
        self._online = True
        return path

    def settings(self, name: str) -> dict[str, Any]:
        """An optional JSON file. The hub is asked for it only along with other files."""
        path = self.find(name) if self._online else self.local(name)
        try:
            return dict(json.loads(path.read_text(encoding="utf-8-sig"))) if path else {}
        except (ValueError, TypeError) as error:
            raise ConfigError(f"{path} is not a JSON object: {error}") from error


def fingerprint(weights: Path) -> str:
    """Tells models apart by content, from samples of the file, so a retrained folder gets new vectors."""
    size = weights.stat().st_size
    found = hashlib.sha256(str(size).encode())
    with weights.open("rb") as file:
        for part in range(8):
            file.seek(max(0, size - _SAMPLE) * part // 7)
            found.update(file.read(_SAMPLE))
    return found.hexdigest()[:16]


MAX_TOKENS = 128
_MAX_CHARS = MAX_TOKENS * 16
_BATCH = 16
_EXTRAS = {
    "embed": ("onnxruntime", "tokenizers", "huggingface_hub"),
    "torch": ("torch", "transformers", "tokenizers", "huggingface_hub"),
}


# No batch is padded. Vectors are made unit length, so every multiple of the mean is as good as the mean.
_POOLING: dict[str, Callable[[NDArray[np.float32]], NDArray[np.float32]]] = {
    "mean": lambda states: states.mean(axis=1),
    "mean_sqrt_len": lambda states: states.mean(axis=1),
    "cls": lambda states: states[:, 0],
    "lasttoken": lambda states: states[:, -1],
    "max": lambda states: states.max(axis=1),
}


def _pooling(files: ModelFiles) -> str:
    """sentence-transformers has written it as one switch for each mode, and as `pooling_mode`."""
    found = sorted(files.folder.glob("*_Pooling")) if files.folder else []
    settings = files.settings(f"{found[0].name if found else '1_Pooling'}/config.json")
    switches = [key.removeprefix("pooling_mode_") for key, on in settings.items() if on and "mode_" in key]
    named = settings.get("pooling_mode") or switches or "mean"
    mode = " and ".join(map(str, named)) if isinstance(named, list) else str(named)
    if (known := re.sub("_tokens?$", "", mode.lower().replace("last_token", "lasttoken"))) not in _POOLING:
        raise ConfigError(
            f"the encoder {files.model!r} pools by {mode}; choose one that pools by {' or '.join(_POOLING)}"
        )
    return known


class TransformerEncoder:
    """Texts to unit vectors. `revision` changes with weights and pooling; `name` is the user's for it."""

    def __init__(self, files: ModelFiles, weights: Path, forward: Forward, device: str) -> None:
        from tokenizers import Tokenizer

        self.name = files.model
        self.device = device
        pooling = _pooling(files)
        self.revision = fingerprint(weights) + ("" if pooling == "mean" else f"-{pooling}")
        self._forward = forward
        self._pool = _POOLING[pooling]
        self._tokenizer = Tokenizer.from_file(str(_required(files, "tokenizer.json")))
        self._tokenizer.enable_truncation(MAX_TOKENS)
        self._tokenizer.no_padding()

    def __call__(self, texts: Sequence[str], /) -> NDArray[np.float32]:
        # A lone surrogate is valid in a JSON string, but not for the tokenizer.
        cleaned = (text[:_MAX_CHARS].encode(errors="replace").decode() for text in texts)
        tokens = [self._tokenizer.encode(text).ids for text in cleaned]
        if not tokens:
            return np.zeros((0, 0), np.float32)
        # Texts of one length share a batch, so nothing is padded and no vector depends on its neighbours.
        by_length: dict[int, list[int]] = {}
        for row, ids in enumerate(tokens):
            by_length.setdefault(len(ids), []).append(row)
        vectors: dict[int, NDArray[np.float32]] = {}
        for rows in by_length.values():
            for start in range(0, len(rows), _BATCH):
                batch = rows[start : start + _BATCH]
                vectors.update(zip(batch, self._embed([tokens[row] for row in batch]), strict=True))
        return np.stack([vectors[row] for row in range(len(tokens))])

    def _embed(self, tokens: list[list[int]]) -> NDArray[np.float32]:
        ids = np.array(tokens, np.int64)
        states = self._forward(ids, np.ones_like(ids))
        if states.ndim == 3:
            states = self._pool(states)
        return np.asarray(states / np.linalg.norm(states, axis=1, keepdims=True).clip(1e-12), np.float32)


def load_encoder(model: str, *, device: str | None = None) -> TransformerEncoder:
    """ONNX Runtime on the CPU; torch when `device` is given or the model has no ONNX file."""
    files = ModelFiles(model)
    if device or not _installed("torch"):
        _require("torch" if device else "embed", model)
    try:
        if not device and _installed("embed") and (weights := _onnx_file(files)):
            return TransformerEncoder(files, weights, onnx_forward(weights), "cpu")
        if not device and not files.find("model.safetensors"):
            _require("embed", model)
            raise ConfigError(
                f"found no onnx/model.onnx or model.safetensors for the encoder {model!r}; "
                "check the hub name or the folder"
            )
        return _with_torch(files, device or "cpu")
    except RoutebusError:
        raise
    except Exception as error:  # each runtime has exception classes of its own for a damaged file
        raise ConfigError(f"cannot load the encoder {model!r}: {str(error)[:300]}") from error


def _onnx_file(files: ModelFiles) -> Path | None:
    try:
        return files.find("onnx/model.onnx", "model.onnx")
    except UnavailableError:
        if files.local("model.safetensors"):
            return None
        raise


def _with_torch(files: ModelFiles, device: str) -> TransformerEncoder:
    weights = files.find("model.safetensors")
    if not weights:
        raise ConfigError(
            f"the encoder {files.model!r} has no model.safetensors for torch; give a model that has one, "
            "such as sentence-transformers/all-MiniLM-L6-v2, or one with onnx/model.onnx and no device"
        )
    _require("torch", files.model)
    return TransformerEncoder(
        files, weights, torch_forward(_required(files, "config.json").parent, device), device
    )


def _required(files: ModelFiles, name: str) -> Path:
    if path := files.find(name):
        return path
    raise ConfigError(f"the encoder {files.model!r} has no {name}")


def _installed(extra: str) -> bool:
    return all(importlib.util.find_spec(module) for module in _EXTRAS[extra])


def _require(extra: str, model: str) -> None:
    if not _installed(extra):
        raise ConfigError(f"the encoder {model!r} needs an extra: pip install 'routebus[{extra}]'")
