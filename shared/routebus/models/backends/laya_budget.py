"""Fits questions into a Laya checkpoint's input. Left alone, Laya trims every option without saying so."""

import re
from dataclasses import dataclass
from typing import Any

from routebus.base.errors import TooLargeError
from routebus.models.backends.choices import Questions
from routebus_contracts.decisions import DecisionRequest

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
