"""Calls that were allowed and have no outcome on record."""

from datetime import UTC, datetime

import msgspec

from routebus_contracts.base import Message
from routebus_contracts.events import Record


class UnfinishedCall(Message, kw_only=True):
    id: str
    route: str
    since: datetime


class _Step(msgspec.Struct):
    """As much of any event as tells how far a call has come."""

    type: str = ""
    id: str = ""
    index: int = 0
    route: str | None = None
    effect: str = ""
    state: str = ""
    purpose: str | None = None

    @property
    def lets_it_run(self) -> bool:
        return (self.effect == "allow" and not self.purpose) or self.state == "approved"


_decode = msgspec.json.Decoder(_Step).decode
_REMEMBERED = 100_000


class Stories:
    def __init__(self) -> None:
        self.open: dict[str, UnfinishedCall] = {}
        # An executor that lost the race for a call can log its check after the winner's outcome.
        self._ended: dict[str, None] = {}

    def follow(self, record: Record) -> None:
        for event in record.events:
            try:
                step = _decode(event)
            except (msgspec.DecodeError, UnicodeDecodeError):
                continue
            call = f"{step.id}-{step.index}"
            if step.type == "finished":
                self.open.pop(call, None)
                self._ended[call] = None
                if len(self._ended) > 2 * _REMEMBERED:
                    self._ended = dict.fromkeys(list(self._ended)[_REMEMBERED:])
            elif step.lets_it_run and call not in self._ended:
                since = datetime.fromtimestamp(min(max(record.seal.at / 1e6, 0), 2**32), UTC)
                self.open.setdefault(call, UnfinishedCall(id=call, route=step.route or "", since=since))
