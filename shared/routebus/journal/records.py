"""Turning stored bytes back into records and events."""

import msgspec

from routebus.base.errors import StorageFormatError
from routebus_contracts.events import RECORD_FORMAT, AnyEvent, Record

UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

_records = msgspec.json.Decoder(Record)
_events: msgspec.json.Decoder[AnyEvent] = msgspec.json.Decoder(AnyEvent)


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
