"""A decision as System One `choice` questions. Laya and Jev share it, so `min_confidence` has one meaning.

A question also offers "none of these": a lone option would otherwise always have probability 1.
A choice has one winner, so a request for several selections becomes one question for each option.
"""

from collections.abc import Mapping
from typing import Any

import msgspec

from routebus.base.errors import InvalidDecisionError
from routebus.models.backends.protocol import judges_evidence, option_text, result_of
from routebus_contracts.decisions import DecisionRequest, DecisionResult, DecisionSelection

BEST = "Which option best serves the request?"
SUFFICIENT = "Is the available evidence sufficient for the request?"
NEEDED = "Is this option needed to serve the request?"

Questions = dict[str, dict[str, Any]]


class _Answer(msgspec.Struct):
    choice: str
    probabilities: dict[str, float]


def state_for(request: DecisionRequest) -> str:
    context = {key: value for key, value in request.context.items() if key != "surface"}
    if not context:
        return request.query
    return f"{request.query}\ncontext: {msgspec.json.encode(context, enc_hook=str).decode()}"


def questions_for(request: DecisionRequest) -> Questions:
    texts = {option.id: option_text(option) for option in request.options}
    if judges_evidence(request):  # its two verdicts leave no third case
        return {"q0": _question(SUFFICIENT, texts)}
    none = "none"
    while none in texts:
        none += "_"
    if request.max_selections == 1:
        return {"q0": _question(BEST, {**texts, none: "none of these serves the request"})}
    return {
        f"q{at}": _question(NEEDED, {key: text, none: "not needed"})
        for at, (key, text) in enumerate(texts.items())
    }


def result_for(
    request: DecisionRequest,
    questions: Questions,
    answers: Mapping[str, object],
    min_confidence: float,
    **metadata: object,
) -> DecisionResult:
    """Confidence is the probability of the chosen option. The providers' own `confidence` scales differ."""
    found = [_valid(answers.get(name), question["criteria"]) for name, question in questions.items()]
    offered = {option.id for option in request.options}
    chosen = {a.choice: a.probabilities[a.choice] for a in found if a.choice in offered}
    confident = sorted((key for key in chosen if chosen[key] >= min_confidence), key=lambda key: -chosen[key])
    if not confident:
        metadata["reason"] = "min_confidence" if chosen else "none_fits"
    selections = [DecisionSelection(option_id=key, score=chosen[key]) for key in confident]
    return result_of(selections[: request.max_selections], **metadata)


def _question(instructions: str, criteria: dict[str, str]) -> dict[str, Any]:
    return {"type": "choice", "instructions": instructions, "criteria": criteria}


def _valid(raw: object, criteria: Mapping[str, str]) -> _Answer:
    try:
        answer = msgspec.convert(raw, _Answer, from_attributes=True)
    except msgspec.ValidationError as error:
        raise InvalidDecisionError(f"the model's answer is missing or malformed: {error}") from error
    if unknown := {answer.choice, *answer.probabilities} - set(criteria):
        raise InvalidDecisionError(f"the model named an unknown option id, {min(unknown)[:80]!r}")
    if answer.choice not in answer.probabilities or not all(
        0 <= p <= 1 for p in answer.probabilities.values()
    ):
        raise InvalidDecisionError("the model's probabilities must be from 0 to 1, and include its choice")
    return answer
