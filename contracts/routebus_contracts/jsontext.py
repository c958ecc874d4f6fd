"""JSON text that keeps every digit. A number is read as a `Decimal` only where a float would change it."""

import math
from decimal import Decimal
from functools import cache
from typing import Any, TypeVar, overload

import msgspec

MAX_DIGITS = 4_300
"""Python's own limit for an integer in text."""

T = TypeVar("T")

_ALWAYS_EXACT = 15


def read_number(text: str) -> float | Decimal:
    rounded = float(text)
    if (len(text) <= _ALWAYS_EXACT and "e" not in text and "E" not in text) or repr(rounded) == text:
        return rounded
    if math.isinf(rounded) or len(text) > MAX_DIGITS:
        raise ValueError("Number out of range")
    if not rounded:
        return rounded
    exact = Decimal(text)
    return rounded if exact == Decimal(repr(rounded)) else exact


@cache
def _decoder(kind: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind, float_hook=read_number)


@overload
def from_json(text: bytes | str | msgspec.Raw) -> Any: ...
@overload
def from_json(text: bytes | str | msgspec.Raw, kind: type[T]) -> T: ...
def from_json(text: bytes | str | msgspec.Raw, kind: Any = Any) -> Any:
    return _decoder(kind).decode(text)


_encoder = msgspec.json.Encoder(decimal_format="number")
to_json, to_json_lines = _encoder.encode, _encoder.encode_lines
