"""The base class of what services send, with digests and ids."""

import copy
import hashlib
import json
import os
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, Self

import msgspec

from routebus_contracts.jsontext import from_json, to_json

FORMAT = 1
"""The message format. It rises only for a change that ignoring unknown keys cannot absorb."""

Json = dict[str, Any]


class Message(msgspec.Struct, kw_only=True):
    """A wire type, with pydantic's method names so that plans and specs are handled alike.

    The codec ignores keys from newer services; the constructor and `model_validate` refuse them.
    """

    def model_dump(self, *, mode: str = "python") -> Json:
        dumped: Json = msgspec.to_builtins(self, str_keys=mode == "json", builtin_types=(Decimal,))
        return dumped

    def model_dump_json(self, *, indent: int | None = None) -> str:
        return msgspec.json.format(to_json(self), indent=indent or -1).decode()

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        return msgspec.structs.replace(copy.deepcopy(self) if deep else self, **(update or {}))

    @classmethod
    def model_validate(cls, value: object) -> Self:
        if isinstance(value, Mapping) and (unknown := set(value) - set(cls.__struct_fields__)):
            raise msgspec.ValidationError(f"{cls.__name__} has no key {min(map(str, unknown))!r}")
        return msgspec.convert(value, cls)

    @classmethod
    def model_validate_json(cls, data: str | bytes) -> Self:
        return cls.model_validate(from_json(data))


def digest(value: object) -> str:
    """SHA-256 of compact, key-sorted, ASCII JSON. Stored data depends on this exact form."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), default=Decimal.__repr__)
    return hashlib.sha256(text.encode()).hexdigest()


def new_id(prefix: str) -> str:
    """An unguessable id that is safe as a subject token and a KV key."""
    return f"{prefix}-{os.urandom(12).hex()}"
