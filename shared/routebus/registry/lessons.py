"""How lessons are stored: `lessons.<sha256>` is zlib-compressed JSON, which commits name by its digest."""

import hashlib
import zlib

import msgspec

from routebus.base.errors import StorageFormatError
from routebus.catalog.lessons import NO_LESSONS, Lessons
from routebus.store.protocol import Store

FORMAT = 1


class _StoredLessons(msgspec.Struct):
    format: int
    lessons: msgspec.Raw


async def store_lessons(store: Store, lessons: Lessons) -> str:
    """Returns their digest, which is empty when nothing is learned."""
    if not lessons:
        return ""
    stored = zlib.compress(msgspec.json.encode({"format": FORMAT, "lessons": lessons}))
    digest = hashlib.sha256(stored).hexdigest()
    await store.create(f"lessons.{digest}", stored)
    return digest


async def load_lessons(store: Store, digest: str) -> Lessons:
    if not digest:
        return NO_LESSONS
    stored = await store.get(f"lessons.{digest}")
    if stored is None or hashlib.sha256(stored).hexdigest() != digest:
        raise StorageFormatError(
            f"the learned examples {digest[:12]} are missing or damaged; "
            "restore a backup, or go back with `routebus tools rollback`"
        )
    found = msgspec.json.decode(zlib.decompress(stored), type=_StoredLessons)
    if found.format != FORMAT:
        raise StorageFormatError(f"the learned examples are in format {found.format}; upgrade Routebus")
    return msgspec.json.decode(found.lessons, type=Lessons)
