"""A circuit breaker for one tool."""

import time
from collections.abc import Callable


class Breaker:
    """Opens after `failures` faults in a row. After `seconds`, one call at a time may try the tool again."""

    def __init__(self, failures: int, seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._limit, self._seconds, self._clock = failures, seconds, clock
        self._failures = 0
        self._until = 0.0
        self._probe: object = None

    @property
    def open(self) -> bool:
        return self._failures >= self._limit and self._clock() < self._until

    def admit(self, call: object) -> bool:
        if self._failures < self._limit:
            return True
        if self.open or self._probe is not None:
            return False
        self._probe = call
        return True

    def record(self, call: object, healthy: bool | None) -> None:
        """End an admitted call. None means that it showed nothing about the tool."""
        if self._probe is call:
            self._probe = None
        if healthy:
            self._failures = 0
        elif healthy is not None:
            self._failures += 1
            self._until = self._clock() + self._seconds
