"""One codec for JSON and MessagePack."""

import math
from collections.abc import Mapping
from decimal import Decimal
from typing import TypeVar

import msgspec

from routebus_contracts.base import FORMAT
from routebus_contracts.jsontext import from_json, to_json

JSON = "application/json"
MSGPACK = "application/msgpack"
MAX_NESTING = 64

T = TypeVar("T")


class CodecError(ValueError):
    """The bytes are not the message that was expected."""


def content_type(headers: Mapping[str, str] | None) -> str:
    for name, value in (headers or {}).items():
        if name.lower() == "content-type" and value.partition(";")[0].strip().lower() == MSGPACK:
            return MSGPACK
    return JSON


def encode(message: object, encoding: str = JSON) -> bytes:
    return msgspec.msgpack.encode(message) if encoding == MSGPACK else to_json(message)


def decode(data: bytes, kind: type[T], encoding: str = JSON) -> T:
    try:
        message = msgspec.msgpack.decode(data, type=kind) if encoding == MSGPACK else from_json(data, kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise CodecError(str(error)) from error
    except RecursionError:
        raise CodecError("the message is nested too deeply") from None
    if (found := getattr(message, "format", FORMAT)) > FORMAT:
        raise CodecError(f"format {found} is newer than this release reads ({FORMAT}); upgrade Routebus")
    return message


def check_text(text: str, what: str) -> None:
    """A command line that is not UTF-8 reaches Python as lone surrogates, which nothing can encode."""
    try:
        text.encode()
    except UnicodeEncodeError:
        raise CodecError(f"{what} must be valid Unicode; give the text as UTF-8") from None


def check_json(value: object, depth: int = MAX_NESTING) -> None:
    """Refuse what JSON cannot carry unchanged: MessagePack and Python callers can both send it."""
    if depth < 0:
        raise CodecError(f"arguments are nested more than {MAX_NESTING} levels deep")
    if isinstance(value, dict):
        if not all(isinstance(key, str) for key in value):
            raise CodecError("object keys in arguments must be strings")
        check_text("".join(value), "arguments")
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            check_json(item, depth - 1)
    elif isinstance(value, float | Decimal):
        if not math.isfinite(value):
            raise CodecError("numbers in arguments must be finite")
    elif isinstance(value, str):
        check_text(value, "arguments")
    elif value is not None and not isinstance(value, int):
        raise CodecError(f"arguments must be JSON values, not {type(value).__name__}")
