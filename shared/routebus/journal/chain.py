"""Records and their signed hash chain. Stored logs depend on the exact bytes that `digest_of` hashes."""

import hashlib
import secrets
import time
from collections.abc import Iterable, Sequence
from functools import lru_cache

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from routebus.base.errors import StorageFormatError
from routebus.journal.keys import public_key
from routebus_contracts.events import RECORD_FORMAT, AnyEvent, Link, Record, Seal
from routebus_contracts.jsontext import read_number

UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

_records = msgspec.json.Decoder(Record)
_events: msgspec.json.Decoder[AnyEvent] = msgspec.json.Decoder(AnyEvent, float_hook=read_number)


def decode_record(data: bytes) -> Record | None:
    try:
        return _records.decode(data)
    except UNREADABLE:
        return None


def check_format(found: int) -> None:
    if found > RECORD_FORMAT:
        raise StorageFormatError(
            f"the audit log has format {found}, and this release reads {RECORD_FORMAT}; upgrade Routebus"
        )


def decode_event(raw: msgspec.Raw) -> AnyEvent | None:
    """None for a damaged event, or a kind that a later release added."""
    try:
        return _events.decode(raw)
    except UNREADABLE:
        return None


def hashes_of(events: Iterable[msgspec.Raw]) -> list[str]:
    return [hashlib.sha256(memoryview(event)).hexdigest() for event in events]


def digest_of(seal: Seal, hashes: Sequence[str]) -> str:
    """Events count by their hashes, so that a filtered export can prove one without showing the others."""
    after = seal.after and [seal.after.writer, seal.after.sequence, seal.after.digest]
    signed = [
        "routebus.audit",
        seal.format,
        seal.writer,
        seal.sequence,
        seal.at,
        seal.previous,
        after,
        seal.key,
    ]
    return hashlib.sha256(msgspec.json.encode([*signed, hashes])).hexdigest()


def link_to(record: Record) -> Link:
    seal = record.seal
    return Link(writer=seal.writer, sequence=seal.sequence, digest=digest_of(seal, hashes_of(record.events)))


@lru_cache(maxsize=256)
def _verifier(key: str) -> Ed25519PublicKey:
    return Ed25519PublicKey.from_public_bytes(bytes.fromhex(key))


def is_signed(seal: Seal, digest: str) -> bool:
    try:
        _verifier(seal.key).verify(seal.signature, digest.encode())
    except (InvalidSignature, ValueError):
        return False
    return True


class Chain:
    """One writer's chain. It moves on only when `head` is set to a record that is known to be stored."""

    def __init__(self, key: Ed25519PrivateKey, role: str, after: Link | None) -> None:
        self._key, self._public, self._after = key, public_key(key), after
        self.writer = f"{role}-{secrets.token_hex(8)}"
        self.head: Link | None = None

    def seal(self, events: list[msgspec.Raw]) -> tuple[Record, Link]:
        seal = Seal(
            format=RECORD_FORMAT, writer=self.writer, sequence=0, at=time.time_ns() // 1000, key=self._public
        )
        if self.head:
            seal.sequence, seal.previous = self.head.sequence + 1, self.head.digest
        else:
            seal.after = self._after
        record = Record(seal=seal, events=events)
        link = link_to(record)
        seal.signature = self._key.sign(link.digest.encode())
        return record, link
