"""What a pass over a log of any length may keep in bounded memory: recent items, and percentiles."""

import math
from collections import Counter, OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

from routebus_contracts.base import Message

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Recent(Generic[K, V]):
    """Keeps the `size` entries that were used last."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._entries: OrderedDict[K, V] = OrderedDict()

    def __contains__(self, key: K) -> bool:
        return key in self._entries

    def get(self, key: K) -> V | None:
        if key in self._entries:
            self._entries.move_to_end(key)
        return self._entries.get(key)

    def put(self, key: K, value: V) -> V:
        self._entries[key] = value
        if len(self._entries) > self._size:
            self._entries.popitem(last=False)
        return value


_STEP = 1.02
_FLOOR = 1e-6


class Latency(Message, kw_only=True):
    """In seconds. Percentiles are at most 2% too high."""

    count: int = 0
    p50: float = 0.0
    p95: float = 0.0
    p99: float = 0.0
    max: float = 0.0


class Histogram:
    def __init__(self) -> None:
        self._buckets: Counter[int] = Counter()
        self._max = 0.0

    def add(self, seconds: float) -> None:
        self._buckets[math.ceil(math.log(max(seconds, _FLOOR), _STEP))] += 1
        self._max = max(self._max, seconds)

    def summary(self) -> Latency:
        p50, p95, p99 = map(self._percentile, (50, 95, 99))
        return Latency(count=self._buckets.total(), p50=p50, p95=p95, p99=p99, max=self._max)

    def _percentile(self, percent: int) -> float:
        left = self._buckets.total() * percent / 100
        for bucket, count in sorted(self._buckets.items()):
            if (left := left - count) <= 0:
                return min(_STEP**bucket, self._max)
        return 0.0
