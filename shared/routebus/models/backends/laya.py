"""Local Laya checkpoints as a backend."""

import asyncio
import re
import threading
from collections.abc import Awaitable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from routebus.base.errors import ConfigError, TooLargeError, UnavailableError
from routebus.models.backends.choices import Questions, questions_for, result_for, state_for
from routebus.models.backends.protocol import within
from routebus_contracts.decisions import DecisionRequest, DecisionResult

OPTION_TOKENS = 48  # Laya reads no more of one option, whatever the budget
MIN_INSTRUCTION_TOKENS = 16  # with less room than this, Laya trims the options
SEPARATORS = 4


@dataclass(frozen=True)
class Fitted:
    """`shortened` names the options whose description runs past what Laya reads."""

    state: str
    questions: Questions
    head_max_len: int
    max_len: int
    shortened: list[str]


def fit(agent: Any, request: DecisionRequest, state: str, questions: Questions) -> Fitted:
    """Size the input to hold the whole state and every option, or refuse."""
    from laya.common import encode_text

    special = re.compile("|".join(map(re.escape, agent.tok.all_special_tokens)))

    def plain(text: str) -> str:
        return special.sub(lambda found: f"{found[0][0]} {found[0][1:]}", text)

    def count(text: str) -> int:
        return len(encode_text(agent.tok, text, add_special_tokens=False, verbose=False)["input_ids"])

    head, long, fitted = 0, set(), {}
    for name, question in questions.items():
        criteria = {key: plain(text) for key, text in question["criteria"].items()}
        sizes = {key: count(f" {key}: {text}") for key, text in criteria.items()}
        long |= {key for key, size in sizes.items() if size > OPTION_TOKENS}
        instructions = max(MIN_INSTRUCTION_TOKENS, count(f"choice question: {question['instructions']}"))
        head = max(head, instructions + sum(1 + min(size, OPTION_TOKENS) for size in sizes.values()))
        fitted[name] = {**question, "criteria": criteria}
    shortened = [option for option in request.options if option.id in long]
    for option in shortened:
        if count(f" {option.id}: {plain(option.label)}") > OPTION_TOKENS:
            raise TooLargeError(
                f"Laya reads {OPTION_TOKENS} tokens of an option; shorten {option.label[:80]!r}"
            )
    state = plain(state)
    total, limit = head + count(state) + SEPARATORS, _positions(agent)
    if total > limit:
        raise TooLargeError(
            f"the request and its options take {total} tokens and the Laya checkpoint reads {limit}; "
            "lower max_options or shorten the request"
        )
    return Fitted(state, fitted, head, total, [option.id for option in shortened])


def _positions(agent: Any) -> int:
    return int(getattr(agent.model.encoder.config, "max_position_embeddings", agent.cfg.get("max_len", 512)))


MAX_OPTIONS = 100
LANGUAGES = ("english", "multilingual")
PINNED = "pinned-checkpoint"


class LayaDecisionBackend:
    """`model` pins one checkpoint: a Laya name, a hub repository or a folder.

    Otherwise the query's language picks "english" or "multilingual"; `checkpoints` gives their folders.
    """

    def __init__(
        self,
        *,
        min_confidence: float = 0.0,
        model: str | PathLike[str] | None = None,
        checkpoints: Mapping[str, str] | None = None,
        device: str | None = None,
        preload: bool = False,
        token: str | None = None,
        async_mode: bool = False,
    ) -> None:
        self.min_confidence = within("min_confidence", min_confidence, 0, 1)
        self._model = None if model is None else str(model)
        self._sources = {name: str(source) for name, source in (checkpoints or {}).items()}
        self._device, self._token, self._async_mode = device, token, async_mode
        self._router: Any = None
        self._pinned: str | None = None
        self._lock = threading.Lock()
        if preload:
            self.load()

    def decide(self, request: DecisionRequest) -> DecisionResult | Awaitable[DecisionResult]:
        return asyncio.to_thread(self._decide, request) if self._async_mode else self._decide(request)

    def load(self) -> None:
        """Load every checkpoint that a request could need, and no other."""
        self._open()
        for name in [self._pinned] if self._pinned else LANGUAGES:
            self._agent(name)

    def _decide(self, request: DecisionRequest) -> DecisionResult:
        if len(request.options) > MAX_OPTIONS:
            raise TooLargeError(f"Laya takes at most {MAX_OPTIONS} options; lower max_options")
        self._open()
        # The query alone: English context would send a Korean query to the English checkpoint.
        name = self._pinned or self._router.route(request.query).model
        agent = self._agent(name)
        fitted = fit(agent, request, state_for(request), questions_for(request))
        fallbacks = agent.cpu_fallback_count
        found = agent.predict(
            fitted.state, fitted.questions, max_len=fitted.max_len, head_max_len=fitted.head_max_len
        )
        if agent.cpu_fallback_count != fallbacks:
            raise UnavailableError("Laya ran out of device memory and fell back to the CPU; free some memory")
        facts: dict[str, object] = {"model": self._model or name, "device": str(agent.device)}
        if fitted.shortened:
            facts["shortened"] = fitted.shortened
        return result_for(request, fitted.questions, found["answers"], self.min_confidence, **facts)

    def _open(self) -> None:
        with self._lock:
            if self._router is not None:
                return
            try:
                import laya
            except ImportError as error:
                raise ConfigError(
                    "the Laya backend needs its package: pip install 'routebus[laya]'"
                ) from error
            sources, name = dict(self._sources), self._model
            if name and name not in sources and ("/" in name or Path(name).is_dir()):
                sources[PINNED], name = str(Path(name).expanduser()) if name[0] == "~" else name, PINNED
            try:
                router = laya.Router(models=sources, device=self._device, token=self._token, max_loaded=2)
                self._pinned = name and router.resolve(name)
            except ValueError as error:
                raise ConfigError(f"Laya's model is a checkpoint's name or folder: {error}") from error
            self._router = router

    def _agent(self, name: str) -> Any:
        try:
            agent = self._router.load(name)
        except Exception as error:  # the hub, safetensors and torch share no base class
            reason = str(error).replace(self._token or "\0", "***")[:300]
            raise ConfigError(f"cannot load the Laya checkpoint {self._model or name!r}: {reason}") from error
        wanted = self._device or _accelerator()
        if wanted and agent.device.type != wanted.partition(":")[0]:
            raise ConfigError(f"Laya cannot use the device {wanted!r}; set device to 'cpu' to run without it")
        return agent


def _accelerator() -> str | None:
    """What Laya picks when no device is named. It falls back to the CPU if the model does not fit there."""
    import torch

    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else None
