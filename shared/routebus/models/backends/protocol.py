"""What a decision backend is, and the check that every answer passes."""

from collections.abc import Awaitable
from typing import Protocol

import msgspec

from routebus.base.errors import ConfigError
from routebus.planning.answers import read_result, selected_ids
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


def judges_evidence(request: DecisionRequest) -> bool:
    return request.context.get("surface") == "evidence"


def without_metadata(request: DecisionRequest) -> DecisionRequest:
    options = [msgspec.structs.replace(option, metadata={}) for option in request.options]
    return msgspec.structs.replace(request, options=options)


def result_of(selections: list[DecisionSelection], **metadata: object) -> DecisionResult:
    return DecisionResult(selections=selections, abstained=not selections, metadata=metadata)


def checked(request: DecisionRequest, answer: object) -> DecisionResult:
    """Rebuild an untrusted answer (a result or its mapping), refusing any that the request does not allow."""
    result = read_result(answer)
    result.abstained = not selected_ids(result, request)
    return result


def within(name: str, value: float, low: float, high: float) -> float:
    """Check a constructor's argument."""
    if not low <= value <= high:
        raise ConfigError(f"{name} must be from {low:g} to {high:g}, not {value!r}")
    return value
