"""Reading what an analyzer or a backend returned. Objects are rebuilt, since their makers can mutate them."""

from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any

import msgspec

from routebus.base.errors import InvalidDecisionError, ModelAnalysisError
from routebus_contracts.analysis import QueryIntent
from routebus_contracts.decisions import DecisionRequest, DecisionResult

MAX_METADATA_BYTES = 4_096

_MALFORMED = (msgspec.MsgspecError, TypeError, ValueError, OverflowError, RecursionError, AttributeError)


def read_intent(value: object) -> QueryIntent:
    try:
        return QueryIntent.model_validate(
            msgspec.to_builtins(value, builtin_types=(bytes, datetime, Decimal))
        )
    except _MALFORMED as error:
        raise ModelAnalysisError("the analyzer did not return a valid QueryIntent") from error


def read_result(value: object) -> DecisionResult:
    try:
        parts = msgspec.structs.asdict(value) if isinstance(value, DecisionResult) else value
        if not isinstance(parts, Mapping):
            raise TypeError(f"got {type(value).__name__}")
        if "selections" not in parts and not parts.get("abstained"):
            raise ValueError("neither a choice nor an abstention")
        # The hook admits numpy's and torch's scalars as scores.
        choice = msgspec.to_builtins({k: v for k, v in parts.items() if k != "metadata"}, enc_hook=float)
        return DecisionResult.model_validate(choice | {"metadata": _storable(parts.get("metadata"))})
    except _MALFORMED as error:
        raise InvalidDecisionError(
            "the answer is not a valid DecisionResult: selections with scores from 0 to 1, or an abstention"
        ) from error


def selected_ids(value: object, request: DecisionRequest) -> list[str]:
    """The ids that a valid answer selects; none when it abstains."""
    ids = [selection.option_id for selection in read_result(value).selections]
    if not set(ids) <= {option.id for option in request.options}:
        raise InvalidDecisionError("the answer has an unknown option id")
    if len(set(ids)) < len(ids):
        raise InvalidDecisionError("the answer has a duplicate option id")
    if len(ids) > request.max_selections:
        raise InvalidDecisionError(
            f"the answer has {len(ids)} selections; max_selections is {request.max_selections}"
        )
    return ids


def _storable(metadata: object) -> dict[str, Any]:
    """Metadata has no authority, so entries that the audit log cannot hold are simply left out."""
    kept, room = {}, MAX_METADATA_BYTES
    for key, value in metadata.items() if isinstance(metadata, Mapping) else ():
        try:
            encoded = msgspec.json.encode({str(key): value})
            msgspec.msgpack.encode(entry := msgspec.json.decode(encoded))
        except _MALFORMED:
            continue
        if len(encoded) <= room:
            kept.update(entry)
            room -= len(encoded)
    return kept
