"""What a decision backend is, and the check that every answer passes."""

from collections.abc import Awaitable, Mapping
from typing import Protocol

import msgspec

from routebus.errors import ConfigError, InvalidDecisionError
from routebus_contracts.decisions import DecisionOption, DecisionRequest, DecisionResult, DecisionSelection


class DecisionBackend(Protocol):
    """Chooses among a request's options, or abstains. A failure is an exception, never an abstention.

    A worker also uses these where they exist: `load()` before it takes work, `decide_many(requests)`
    for a batch, and `aclose()` when it stops.
    """

    def decide(self, request: DecisionRequest) -> DecisionResult | Awaitable[DecisionResult]: ...


def option_text(option: DecisionOption) -> str:
    """All that a model reads of an option."""
    return ": ".join(part for part in (option.label, option.description) if part.strip()) or option.id


def without_metadata(request: DecisionRequest) -> DecisionRequest:
    options = [DecisionOption(id=o.id, label=o.label, description=o.description) for o in request.options]
    return msgspec.structs.replace(request, options=options)


def result_of(selections: list[DecisionSelection], **metadata: object) -> DecisionResult:
    return DecisionResult(selections=selections, abstained=not selections, metadata=metadata)


def checked(request: DecisionRequest, answer: object) -> DecisionResult:
    """Rebuild an untrusted answer (a result or its mapping), refusing any that the request does not allow."""
    if isinstance(answer, DecisionResult):
        answer = msgspec.structs.asdict(answer)
    if not isinstance(answer, Mapping):
        raise InvalidDecisionError(f"a decision is a DecisionResult or a dict, not {type(answer).__name__}")
    if "selections" not in answer and not answer.get("abstained"):
        raise InvalidDecisionError('a decision needs "selections", or "abstained": true')
    try:
        selections = msgspec.to_builtins(answer.get("selections", []), enc_hook=_number)
        result = DecisionResult.model_validate({**answer, "selections": selections})
    except (msgspec.ValidationError, TypeError, RecursionError) as error:
        raise InvalidDecisionError(f"the decision is malformed: {str(error)[:200]}") from error
    chosen = [selection.option_id for selection in result.selections]
    if unknown := set(chosen) - {option.id for option in request.options}:
        raise InvalidDecisionError(f"the decision names an unknown option id, {min(unknown)[:80]!r}")
    if len(set(chosen)) < len(chosen):
        raise InvalidDecisionError("the decision has a duplicate option id")
    if len(chosen) > request.max_selections:
        raise InvalidDecisionError(
            f"the decision has {len(chosen)} selections; max_selections is {request.max_selections}"
        )
    result.abstained = not chosen
    return result


def within(name: str, value: float, low: float, high: float) -> float:
    """Check a constructor's argument."""
    if not low <= value <= high:
        raise ConfigError(f"{name} must be from {low:g} to {high:g}, not {value!r}")
    return value


def _number(value: object) -> float:
    """numpy and torch scalars are scores too."""
    if not hasattr(value, "__float__"):
        raise TypeError(f"{type(value).__name__} is not a selection")
    return float(value)
