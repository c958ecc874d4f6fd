"""What the library needs from storage: write-once keys, a shelf for a short while, and slots."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol


class Store(Protocol):
    """A key is written once and never changes. Creation is the only arbiter between racing writers."""

    async def create(self, key: str, value: bytes) -> bytes:
        """Return the value that stands: `value` if this write won."""

    async def create_many(self, values: Mapping[str, bytes]) -> None: ...
    async def get(self, key: str) -> bytes | None: ...
    async def get_many(self, keys: Sequence[str]) -> list[bytes | None]: ...
    async def keys(self, prefix: str) -> list[str]: ...


class MemoryStore:
    def __init__(self) -> None:
        self._values: dict[str, bytes] = {}

    async def create(self, key: str, value: bytes) -> bytes:
        return self._values.setdefault(key, value)

    async def create_many(self, values: Mapping[str, bytes]) -> None:
        for key, value in values.items():
            self._values.setdefault(key, value)

    async def get(self, key: str) -> bytes | None:
        return self._values.get(key)

    async def get_many(self, keys: Sequence[str]) -> list[bytes | None]:
        return [self._values.get(key) for key in keys]

    async def keys(self, prefix: str) -> list[str]:
        return [key for key in list(self._values) if key.startswith(f"{prefix}.")]


class Shelf(Protocol):
    """A value is gone after its `seconds`, and may be replaced or erased before."""

    max_bytes: int

    async def put(self, key: str, value: bytes, seconds: float) -> None: ...
    async def get(self, key: str) -> bytes | None: ...
    async def swap(self, key: str, old: bytes | None, new: bytes, seconds: float) -> bytes:
        """Put `new` if the key is absent or holds `old`. Return the value that stands."""

    async def erase(self, key: str) -> None:
        """Overwrite it on disk too."""


class Hold(NamedTuple):
    """`ticket` is set if the asker got the slot; either way it is held until `until`."""

    ticket: int | None
    until: float


class Slots(Protocol):
    async def take(self, key: str, until: float) -> Hold: ...
    async def release(self, ticket: int) -> None: ...
