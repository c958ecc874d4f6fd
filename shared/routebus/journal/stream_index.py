"""Finding records by id in the stream, without a subject for each id.

Every record lists its ids' hashes in a header. Now and then a writer gathers the newest headers and files
them, as (hash, position) pairs, under a fixed set of bucket subjects in a second stream. A lookup reads one
bucket and the headers not yet filed. It is a view: if it is lost, lookups scan and writers rebuild it.
"""

import struct
from collections import defaultdict
from collections.abc import Collection
from contextlib import aclosing

from nats.aio.client import Client

from routebus.journal import jetstream
from routebus.journal.jetstream import Delivered
from routebus_contracts.subjects import AUDIT, AUDIT_INDEX_STREAM, AUDIT_STREAM

KEYS_HEADER = "Routebus-Keys"
ID_HEADER = "Nats-Msg-Id"
SUBJECTS = f"{AUDIT}.*.index.*"
BUCKETS = 32
SEGMENT_KEYS = 2048

_PAIR = struct.Struct(">IQ")


def header_for(keys: Collection[int]) -> str:
    return struct.pack(f">{len(keys)}I", *keys).hex()


def _keys_in(message: Delivered) -> tuple[int, ...]:
    try:
        packed = bytes.fromhex(message.headers.get(KEYS_HEADER, ""))
        return struct.unpack(f">{len(packed) // 4}I", packed)
    except (ValueError, struct.error):
        return ()


async def _filed_through(nc: Client, first: int) -> int:
    mark = await jetstream.get(nc, AUDIT_INDEX_STREAM, last_by_subj=f"{AUDIT}.*.index.mark")
    position, _, id = (mark.data if mark else b"").decode(errors="replace").partition(" ")
    if not position.isdecimal() or int(position) < first:
        return 0
    # The mark names its record, so an index that outlived a deleted log is not believed.
    marked = await jetstream.get(nc, AUDIT_STREAM, seq=int(position))
    return int(position) if marked and marked.headers.get(ID_HEADER, "") == id else 0


async def positions(nc: Client, key: int, first: int, last: int) -> list[int]:
    found = set()
    if filed := await _filed_through(nc, first):
        needle, bucket = key.to_bytes(4), f"{AUDIT}.*.index.{key % BUCKETS}"
        async for message in jetstream.scan(nc, AUDIT_INDEX_STREAM, filter_subject=bucket):
            if needle in message.data and len(message.data) % _PAIR.size == 0:
                found |= {position for other, position in _PAIR.iter_unpack(message.data) if other == key}
    async for message in jetstream.scan(nc, AUDIT_STREAM, max(first, filed + 1), last, headers_only=True):
        if key in _keys_in(message):
            found.add(message.position)
    return sorted(position for position in found if first <= position <= last)


async def catch_up(nc: Client, role: str, first: int, last: int) -> None:
    """File whole segments. Two writers that race only file some pairs twice."""
    start = max(first, await _filed_through(nc, first) + 1)
    buckets: defaultdict[int, bytearray] = defaultdict(bytearray)
    count = 0
    async with aclosing(jetstream.scan(nc, AUDIT_STREAM, start, last, headers_only=True)) as messages:
        async for message in messages:
            for key in _keys_in(message):
                buckets[key % BUCKETS] += _PAIR.pack(key, message.position)
                count += 1
            if count >= SEGMENT_KEYS:
                for bucket, pairs in buckets.items():
                    await jetstream.ask(nc, f"{AUDIT}.{role}.index.{bucket}", bytes(pairs))
                mark = f"{message.position} {message.headers.get(ID_HEADER, '')}"
                await jetstream.ask(nc, f"{AUDIT}.{role}.index.mark", mark.encode())
                buckets.clear()
                count = 0
