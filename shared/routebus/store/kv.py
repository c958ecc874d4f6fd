"""A write-once store in a JetStream KV bucket."""

import asyncio
import hashlib
import itertools
import json
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Self, TypeVar

from nats.aio.client import Client
from nats.js import api
from nats.js.errors import APIError, NotFoundError

from routebus.base.errors import StorageFormatError, StoreFullError
from routebus.store.recent import Recent
from routebus.store.streams import ATTEMPT_SECONDS, ensure_stream, last_message, persistently, publish

T = TypeVar("T")
R = TypeVar("R")

_CHUNKED = b"\x00chunks "
_CHUNK_BYTES = 512 * 1024
_HEADROOM = 4096
_AT_ONCE = 32
IF_ABSENT = {"Nats-Expected-Last-Subject-Sequence": "0"}
_NOT_STORED = 10077


def bucket_config(bucket: str, replicas: int, max_age: float | None = None) -> api.StreamConfig:
    """A bucket in which the server itself refuses a second value for a key, a delete and a purge."""
    return api.StreamConfig(
        name=f"KV_{bucket}",
        subjects=[f"$KV.{bucket}.>"],
        max_msgs_per_subject=1,
        discard=api.DiscardPolicy.NEW,
        discard_new_per_subject=True,
        deny_delete=True,
        deny_purge=True,
        allow_direct=False,  # a follower's direct read can be stale
        max_age=max_age,
        num_replicas=replicas,
    )


async def bucket_retention(nc: Client, bucket: str, seconds: float | None = None) -> float | None:
    """The age at which the bucket drops a value, after setting it to `seconds`."""
    js = nc.jetstream()
    try:
        config = (await persistently(js.stream_info, f"KV_{bucket}")).config
    except NotFoundError:
        return None
    if seconds:
        config = (await persistently(js.update_stream, config.evolve(max_age=seconds))).config
    return config.max_age


async def _each(function: Callable[[T], Awaitable[R]], items: Iterable[T]) -> list[R]:
    results: list[R] = []
    remaining = iter(items)
    while batch := list(itertools.islice(remaining, _AT_ONCE)):
        results += await asyncio.gather(*map(function, batch))
    return results


class KVStore:
    def __init__(self, nc: Client, bucket: str) -> None:
        self._nc, self._js = nc, nc.jetstream(timeout=ATTEMPT_SECONDS)
        self._stream = f"KV_{bucket}"
        self._prefix = f"$KV.{bucket}."
        self._recent = Recent()
        self._chunk_bytes = min(_CHUNK_BYTES, nc.max_payload - _HEADROOM)

    @classmethod
    async def open(cls, nc: Client, bucket: str, replicas: int = 1, max_age: float | None = None) -> Self:
        await ensure_stream(nc.jetstream(), bucket_config(bucket, replicas, max_age))
        return cls(nc, bucket)

    async def create(self, key: str, value: bytes) -> bytes:
        stored = await self._store_chunks(key, value) if len(value) > self._chunk_bytes else value
        standing = await self._create(key, stored)
        return value if standing == stored else await self._assemble(standing)

    async def create_many(self, values: Mapping[str, bytes]) -> None:
        await _each(lambda item: self.create(*item), values.items())

    async def get(self, key: str) -> bytes | None:
        stored = self._recent.get(key) or await self._read(key)
        return stored and await self._assemble(stored)

    async def get_many(self, keys: Sequence[str]) -> list[bytes | None]:
        return await _each(self.get, keys)

    async def keys(self, prefix: str) -> list[str]:
        found: list[str] = []
        while True:
            page = json.dumps({"subjects_filter": f"{self._prefix}{prefix}.>", "offset": len(found)}).encode()
            info = await persistently(self._js._api_request, f"$JS.API.STREAM.INFO.{self._stream}", page)
            subjects = info["state"].get("subjects") or {}
            found += [subject.removeprefix(self._prefix) for subject in subjects]
            if not subjects or len(found) >= info.get("total", 0):
                return found

    async def _create(self, key: str, value: bytes) -> bytes:
        # Trying again after a timeout is safe: if the first try was stored, it is read back.
        async def attempt() -> bytes:
            try:
                await publish(self._nc, self._prefix + key, value, IF_ABSENT)
            except APIError as error:
                if (standing := await self._read(key)) is not None:
                    return standing
                if error.err_code == _NOT_STORED and "per subject" not in (error.description or ""):
                    raise StoreFullError(f"{self._stream} is full: {error.description}") from None
                raise TimeoutError from error  # the winner's write is still in flight
            self._recent.put(key, value)
            return value

        return await persistently(attempt)

    async def _read(self, key: str) -> bytes | None:
        message = await last_message(self._nc, self._stream, self._prefix + key)
        return message.data if message else None

    async def _store_chunks(self, key: str, value: bytes) -> bytes:
        # The key is hashed in so that values never share a chunk, which could expire before one of them.
        name = hashlib.sha256(f"{key} {self._chunk_bytes} ".encode() + value).hexdigest()
        starts = range(0, len(value), self._chunk_bytes)
        for number, start in enumerate(starts):
            await self._create(f"chunk.{name}.{number}", value[start : start + self._chunk_bytes])
        return _CHUNKED + f"{name} {len(starts)}".encode()

    async def _assemble(self, stored: bytes) -> bytes:
        if not stored.startswith(_CHUNKED):
            return stored
        name, count = stored.removeprefix(_CHUNKED).decode().split()
        chunks = [await self._read(f"chunk.{name}.{number}") for number in range(int(count))]
        if None in chunks:
            raise StorageFormatError(f"{self._stream} has lost part of a value; restore it from a backup")
        return b"".join(chunk or b"" for chunk in chunks)
