"""The changes that a sync held back, kept beside the commit log so that they can be reviewed from anywhere.

`held.<N>` is the whole list after its Nth change.
"""

from collections.abc import Collection
from datetime import datetime

import msgspec

from routebus.base.errors import StorageFormatError
from routebus.registry.log import CommitLog
from routebus_contracts.base import Json, Message

FORMAT = 1


class HeldChange(Message, kw_only=True):
    """`registered` is the digest of the spec that it would replace, and `report` the difference."""

    tool: str
    registered: str
    fingerprint: str
    reason: str
    at: datetime
    report: Json


class _Held(Message, kw_only=True):
    format: int = FORMAT
    changes: list[HeldChange] = []


async def _newest(log: CommitLog) -> tuple[int, list[HeldChange]]:
    number = max((int(key.partition(".")[2]) for key in await log.store.keys("held")), default=0)
    stored = await log.store.get(f"held.{number}") if number else None
    held = msgspec.json.decode(stored, type=_Held) if stored else _Held()
    if held.format > FORMAT:
        raise StorageFormatError(f"the list of held changes is in format {held.format}; upgrade Routebus")
    return number, held.changes


async def held_changes(log: CommitLog) -> list[HeldChange]:
    """A change is out of date once its tool has been replaced or removed in any other way."""
    manifest = (await log.head()).manifest
    return [change for change in (await _newest(log))[1] if manifest.get(change.tool) == change.registered]


async def note_held(log: CommitLog, checked: Collection[str], found: list[HeldChange]) -> None:
    """Make `found` all that is held of the `checked` tools."""
    while True:
        number, before = await _newest(log)
        known = {(c.tool, c.registered, c.fingerprint): c for c in before}
        after = [change for change in before if change.tool not in checked]
        after += [known.get((c.tool, c.registered, c.fingerprint), c) for c in found]
        if (after := sorted(after, key=lambda change: change.tool)) == before:
            return
        mine = msgspec.json.encode(_Held(changes=after))
        if await log.store.create(f"held.{number + 1}", mine) == mine:
            return
