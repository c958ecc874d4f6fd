"""What this process stored a moment ago, so that reading it back costs no round trip."""

import time
from collections import OrderedDict

RECENT_SECONDS = 1.0
_MAX_BYTES = 16 * 1024


class Recent:
    """Only for values that are never replaced or erased, and that outlive `RECENT_SECONDS` in their store."""

    def __init__(self) -> None:
        self._values: OrderedDict[str, tuple[float, bytes]] = OrderedDict()

    def put(self, key: str, value: bytes) -> None:
        now = time.monotonic()
        while self._values and next(iter(self._values.values()))[0] < now:
            self._values.popitem(last=False)
        if len(value) <= _MAX_BYTES:
            self._values[key] = now + RECENT_SECONDS, value

    def get(self, key: str) -> bytes | None:
        until, value = self._values.get(key, (0.0, None))
        return value if time.monotonic() < until else None
