"""Checking a store or an export against its signatures, its chains and a checkpoint."""

import time
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import aclosing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import msgspec

from routebus.base.errors import InputError, StorageFormatError
from routebus.journal.chain import UNREADABLE, check_format, decode_record, digest_of, hashes_of, is_signed
from routebus.journal.export import groups, not_an_export
from routebus.journal.reader import time_of
from routebus.journal.store import Source
from routebus.review.unfinished import Stories, UnfinishedCall
from routebus_contracts.base import Message
from routebus_contracts.events import Link, Record, Seal

CHECKPOINT_FORMAT = 1


class Head(Link, kw_only=True):
    """A writer's newest record. `at` is in microseconds since the Unix epoch."""

    at: int
    key: str


class Checkpoint(Message, kw_only=True):
    """`max_age` is the retention that was in force, in seconds."""

    format: int
    at: datetime
    max_age: float | None
    heads: list[Head]


def read_checkpoint(path: Path) -> Checkpoint:
    try:
        checkpoint = msgspec.json.decode(path.read_text("utf-8-sig"), type=Checkpoint)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UNREADABLE as error:
        raise InputError(f"{path} is not a checkpoint in UTF-8 JSON: {error}") from None
    if checkpoint.format > CHECKPOINT_FORMAT:
        raise StorageFormatError(f"{path} has format {checkpoint.format}; upgrade Routebus to read it")
    return checkpoint


MAX_LISTED = 100

Kind = Literal["edited", "removed", "reordered", "unreadable", "untrusted", "cut"]


@dataclass(frozen=True)
class Expectations:
    """With no `keys`, any signer is accepted. `max_age` is the configured retention, in seconds.

    `expired` accepts a missing start of any age. `partial` accepts every gap, for a filtered export.
    """

    keys: Collection[str] = ()
    checkpoint: Checkpoint | None = None
    max_age: float | None = None
    expired: bool = False
    partial: bool = False


class Damage(Message, kw_only=True):
    kind: Kind
    where: str
    message: str


class Verification(Message, kw_only=True):
    """`damage` lists the first of `damaged` findings. `keys` counts the records that each key signed.

    `unfinished` counts calls that were allowed and have no outcome on record. Some may still be running.
    """

    intact: bool
    events: int
    records: int
    writers: int
    first_at: datetime | None
    last_at: datetime | None
    keys: dict[str, int]
    keys_pinned: bool
    start_missing: bool
    partial: bool
    checkpoint_at: datetime | None
    damaged: int
    damage: list[Damage]
    unfinished: int = 0
    unfinished_calls: list[UnfinishedCall] = []


class Verifier:
    def __init__(self, expected: Expectations, max_age: float | None = None) -> None:
        """`max_age` is the store's own retention. A checkpoint's word counts for more."""
        self._expected, self._max_age = expected, max_age or expected.max_age
        age = expected.max_age or (expected.checkpoint.max_age if expected.checkpoint else max_age)
        self._may_expire = expected.expired or bool(age)
        self._expired_before = (time.time() - (0 if expected.expired else age or 0)) * 1e6
        self._awaited = (
            {head.writer: head for head in expected.checkpoint.heads} if expected.checkpoint else {}
        )
        self._heads: dict[str, Head] = {}
        self._keys: Counter[str] = Counter()
        self._damage: list[Damage] = []
        self._damaged = self._events = self._records = 0
        self._first: Seal | None = None
        self._last: Seal | None = None
        self._start_missing = False
        self._stories = Stories()
        self.position = 0

    def report(self, kind: Kind, where: str, message: str) -> None:
        if self._expected.partial and kind in ("removed", "cut"):
            return
        self._damaged += 1
        if len(self._damage) < MAX_LISTED:
            self._damage.append(Damage(kind=kind, where=where, message=message))

    def start_at(self, position: int) -> None:
        """Positions before this one are gone."""
        if position > 1 and not (self._may_expire or self._start_missing):
            advice = "if retention expired them, pass --expired"
            self.report("removed", "the start", f"the records before {position} are missing; {advice}")
        self._start_missing |= position > 1
        self.position, self._first = position - 1, None
        self._heads.clear()

    def move_to(self, position: int, where: str, skipped: int = 0) -> None:
        """Positions are not signed. They catch what is done without care, and say where."""
        if position <= self.position:
            self.report("reordered", where, f"record {position} comes after record {self.position}")
        elif position - skipped > self.position + 1:
            self.report("removed", where, f"{_range(self.position + 1, position - skipped - 1)} missing")
        self.position = max(self.position, position)

    def check(self, record: Record, where: str, omitted: Mapping[int, str] | None = None) -> None:
        seal, hashes = record.seal, hashes_of(record.events)
        check_format(seal.format)
        for place, left_out in sorted(omitted.items()) if omitted else ():
            hashes.insert(min(max(place, 0), len(hashes)), left_out)
        if omitted:
            self.report("removed", where, f"{len(omitted)} of the record's events are left out")
        digest = digest_of(seal, hashes)
        if not is_signed(seal, digest):
            self.report("edited", where, "bad signature: an event was edited, reformatted, removed or moved")
            digest = ""  # or the next record would be blamed as well
        elif self._expected.keys and seal.key not in self._expected.keys and not self._keys[seal.key]:
            self.report("untrusted", where, f"it is signed by {seal.key}, which is not a trusted key")
        self._follow(seal, digest, where)
        self._keys[seal.key] += bool(digest)
        self._events += len(record.events)
        self._stories.follow(record)
        self._records += 1
        self._first, self._last = self._first or seal, seal

    def _follow(self, seal: Seal, digest: str, where: str) -> None:
        head, name = self._heads.get(seal.writer), seal.writer[:80]
        due = head.sequence + 1 if head else seal.sequence if self._start_missing else 0
        if seal.sequence < due:
            self.report("reordered", where, f"{name}'s record {seal.sequence} is repeated or out of order")
            return
        if seal.sequence > due:
            self.report("removed", where, f"of {name}'s chain, {_range(due, seal.sequence - 1)} missing")
        elif head and head.digest and digest and (seal.previous, seal.key) != (head.digest, head.key):
            self.report("edited", where, f"it does not continue {name}'s chain: a record was replaced")
        if digest and (after := seal.after):
            other = self._heads.get(after.writer)
            if other.sequence < after.sequence if other else not self._start_missing:
                self.report("removed", where, f"it follows a record of {after.writer[:80]} that is missing")
            elif other and other.sequence == after.sequence and other.digest not in ("", after.digest):
                self.report("edited", where, f"the record of {after.writer[:80]} before it was replaced")
        awaited = self._awaited.get(seal.writer)
        if awaited and awaited.sequence == seal.sequence:
            del self._awaited[seal.writer]
            if digest not in ("", awaited.digest):
                self.report("edited", where, f"{name}'s chain is not the one that the checkpoint names")
        self._heads[seal.writer] = Head(
            writer=seal.writer, sequence=seal.sequence, digest=digest, at=seal.at, key=seal.key
        )

    def finish(self) -> tuple[Verification, Checkpoint]:
        expected, first, last = self._expected, self._first, self._last
        for head in self._awaited.values():
            if not self._has_expired(head):
                message = f"the checkpoint has {head.writer}'s record {head.sequence}, and the log does not"
                self.report("cut", "the end", message)
        unfinished = [] if expected.partial else list(self._stories.open.values())
        verification = Verification(
            intact=not self._damaged,
            events=self._events,
            records=self._records,
            writers=len(self._heads),
            first_at=time_of(first) if first else None,
            last_at=time_of(last) if last else None,
            keys=dict(+self._keys),
            keys_pinned=bool(expected.keys),
            start_missing=self._start_missing,
            partial=expected.partial,
            checkpoint_at=expected.checkpoint.at if expected.checkpoint else None,
            damaged=self._damaged,
            damage=self._damage,
            unfinished=len(unfinished),
            unfinished_calls=unfinished[:MAX_LISTED],
        )
        now, heads = datetime.now(UTC), list(self._heads.values())
        return verification, Checkpoint(format=CHECKPOINT_FORMAT, at=now, max_age=self._max_age, heads=heads)

    def _has_expired(self, head: Head) -> bool:
        """Retention takes the oldest records first, and none before its time."""
        # Writers' clocks differ, and a record is sealed a little before it is stored.
        slack = 0 if self._expected.expired else 60e6
        older = self._first is None or head.at <= self._first.at + slack
        newest = self._heads.get(head.writer)
        gone = self._start_missing and self._may_expire and (not newest or newest.sequence > head.sequence)
        return gone and older and head.at < self._expired_before


def _range(first: int, last: int) -> str:
    return f"record {first} is" if first == last else f"records {first} to {last} are"


async def verify_store(store: Source, expected: Expectations) -> tuple[Verification, Checkpoint]:
    """The findings, and a checkpoint of what was read. Keep the checkpoint only if the log is intact."""
    extent = await store.extent()
    verifier = Verifier(expected, extent.retention.max_age)
    verifier.start_at(extent.first)

    async def move_to(position: int, where: str) -> None:
        # Retention may overtake the reading.
        if position > verifier.position + 1 and (await store.extent()).first >= position:
            verifier.start_at(position)
        verifier.move_to(position, where)

    async with aclosing(store.read(extent.first, extent.last)) as records:
        async for position, data in records:
            await move_to(position, where := f"record {position}")
            if record := decode_record(data):
                verifier.check(record, where)
            elif data:
                verifier.report("unreadable", where, "it is not an audit record")
    await move_to(extent.last + 1, "the end")
    return verifier.finish()


def verify_export(path: Path, expected: Expectations) -> tuple[Verification, Checkpoint]:
    verifier = Verifier(expected)
    ended = readable = False
    number = 0
    for group in groups(path):
        number, where = group.number, f"line {group.number}"
        if not group.lines:
            verifier.report("unreadable", where, "it is not an exported event")
            continue
        first = group.lines[0]
        if not readable:
            verifier.start_at(first.position - first.skipped)
        readable, ended = True, group.lines[-1].end
        if not (seal := first.seal):
            verifier.report(
                "edited", where, "the event has no seal: its record's first line is gone or moved"
            )
            continue
        verifier.move_to(first.position, where, first.skipped)
        if any((line.at, line.writer) != (time_of(seal), seal.writer) for line in group.lines):
            verifier.report("edited", where, "an event's time or writer is not the one that was signed")
        verifier.check(Record(seal=seal, events=[line.event for line in group.lines]), where, first.omitted)
    if number and not readable:
        raise not_an_export(path)
    if not ended:
        verifier.report("cut", "the end", "the export's last line is missing")
    return verifier.finish()
