"""A note of where every chain stood. Kept away from the log, it exposes a tail that is cut off later."""

from datetime import datetime
from pathlib import Path

import msgspec

from routebus.base.errors import InputError, StorageFormatError
from routebus.journal.records import UNREADABLE
from routebus_contracts.base import Message
from routebus_contracts.events import Link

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
